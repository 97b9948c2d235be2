"""Shows progress, warnings and errors in a terminal."""

import io
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from ..core import feedback

_WIDTH = 30
_QUIET_SECONDS = 0.3  # quick work gets no bar


def accept_any_text() -> None:
    """Names in any script must not stop a command whose output has a narrow encoding."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def plain(text: str) -> str:
    """Text from a file, without the characters that a terminal would take as commands."""
    return re.sub(r"[\0-\t\v-\x1f\x7f-\x9f]", "?", text)


def complain(message: str) -> None:
    print(f"gs-addon: {plain(message)}", file=sys.stderr)


@contextmanager
def reporting() -> Iterator[None]:
    """On standard error. The bar appears only in a terminal, and is gone afterwards."""
    started, shown = time.monotonic(), ""

    def show(line: str) -> None:
        nonlocal shown
        if line != shown:
            print(f"\r{line:{len(shown)}}\r", end="", file=sys.stderr, flush=True)
            shown = line

    def progress(done: float) -> None:
        if sys.stderr.isatty() and time.monotonic() > started + _QUIET_SECONDS:
            show(f"[{'#' * round(done * _WIDTH):{_WIDTH}}] {done:4.0%}")

    def warn(message: str) -> None:
        show("")
        complain(f"warning: {message}")

    try:
        with feedback.listening(warn, progress):
            yield
    finally:
        show("")
