"""Runs a script in a process of its own, which can be stopped at once and may crash alone."""

import json
import os
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from ..core.errors import SplatError


def run(
    command: Sequence[str],
    folder: Path,
    request: object,
    task: str,
    watch: Callable[[str], object],
    **variables: str,
) -> None:
    """Give a script the folder with its `request.json`, and wait for it.

    `watch` is called often, with the script's new lines of output. An exception there ends both.
    `variables` are added to its environment.
    """
    (folder / "request.json").write_text(json.dumps(request))
    log = folder / "log.txt"
    with log.open("wb") as output, log.open(errors="replace") as lines:
        process = subprocess.Popen(
            [*command, "--", str(folder)],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=os.environ | variables,
        )
        try:
            while process.poll() is None:
                watch(lines.read())
                time.sleep(0.1)
        finally:
            process.kill()
            process.wait()
    if process.returncode:
        causes = [line for line in log.read_text(errors="replace").splitlines() if "Error" in line]
        raise SplatError(f"{task} failed: {causes[-1] if causes else 'its process stopped early'}")
