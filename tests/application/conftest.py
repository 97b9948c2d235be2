"""`app` is the real application on OpenGL; `each_app` repeats a test on Vulkan."""

import os
import shutil
import subprocess
import sys

import pytest
from application_driver import LAUNCHER, Application
from support import require

import dev


@pytest.fixture(scope="session")
def launch(tmp_path_factory):
    """Starts an application of the test's own."""
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    require(
        LAUNCHER.exists() and is_root and shutil.which("Xvfb") and shutil.which("xdotool"),
        "needs the Blender application from ../shared/tools/gui-blender, Xvfb, xdotool and root",
    )
    # The wheels that users get. Debian's numba has an assertion that two threads can trip.
    wheels, (python,) = tmp_path_factory.mktemp("wheels"), dev.DISTRIBUTION_PYTHONS["linux-x64"]
    options = ["--no-deps", "--no-compile", "--only-binary=:all:", f"--python-version={python}"]
    command = [sys.executable, *dev.PIP, "install", *options, "--target", wheels / python]
    subprocess.run([*command, *dev.WHEELS], check=True)
    started = []

    def start(*arguments):
        started.append(Application(wheels, *arguments))
        return started[-1]

    yield start
    for application in started:
        application.close()


@pytest.fixture(scope="session")
def running():
    return {}


def _borrow(launch, running, backend):
    if backend not in running or running[backend].process.poll() is not None:
        running[backend] = launch(backend)
    application = running[backend]
    application.start_afresh()
    already = len(application.console)
    yield application
    assert "Traceback" not in application.console[already:], application.console[already:]


@pytest.fixture
def app(launch, running):
    """An empty scene in a black viewport that fills the 960×540 screen."""
    yield from _borrow(launch, running, "opengl")


@pytest.fixture(params=["opengl", "vulkan"])
def each_app(request, launch, running):
    yield from _borrow(launch, running, request.param)
