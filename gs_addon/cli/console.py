"""Shows the progress and the warnings of long work in a terminal."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from ..core import feedback

_WIDTH = 30
_QUIET_SECONDS = 0.3  # quick work gets no bar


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
        print(f"gs-addon: warning: {message}", file=sys.stderr)

    try:
        with feedback.listening(warn, progress):
            yield
    finally:
        show("")
