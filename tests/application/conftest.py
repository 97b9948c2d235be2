"""`app` is the real application on OpenGL; `each_app` repeats a test on Vulkan."""

import re
import shutil
import subprocess
import sys

import pytest
from application_driver import BLENDER, Application, clean_environment
from support import ROOT, require

import dev

# Blender's anti-aliasing draws each picture eight times, which is most of a test's time on a
# software driver. It is on for these, which look at meshes, and in applications of a test's own.
ANTIALIASED = {"test_viewport_meshes.py"}


def python_of_the_application():
    """Such as "3.13". A Linux distribution's Blender has another than blender.org's."""
    code = "import sys; print('Python is {}.{}'.format(*sys.version_info))"
    command = [*BLENDER, "--background", "--factory-startup", "--python-expr", code]
    output = subprocess.check_output(command, cwd=ROOT, env=clean_environment(), text=True)
    return re.search(r"Python is (\d+\.\d+)", output)[1]


@pytest.fixture(scope="session")
def launch(tmp_path_factory):
    """Starts an application of the test's own."""
    require(shutil.which(BLENDER[0]), "needs `blender` on the PATH, or its command in GS_BLENDER")
    require(shutil.which("Xvfb") and shutil.which("xdotool"), "needs Xvfb and xdotool")
    # The wheels that users get. Debian's numba has an assertion that two threads can trip.
    wheels, python = tmp_path_factory.mktemp("wheels"), python_of_the_application()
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


def _borrow(request, launch, running, backend):
    if backend not in running or running[backend].process.poll() is not None:
        running[backend] = launch(backend)
    application = running[backend]
    mode = "8" if request.path.name in ANTIALIASED else "OFF"
    application.run("bpy.context.preferences.system.viewport_aa = mode", mode=mode)
    application.start_afresh()
    already = len(application.console)
    yield application
    assert "Traceback" not in application.console[already:], application.console[already:]


@pytest.fixture
def app(request, launch, running):
    """An empty scene in a black viewport that fills the 960×540 screen."""
    yield from _borrow(request, launch, running, "opengl")


@pytest.fixture(params=["opengl", "vulkan"])
def each_app(request, launch, running):
    yield from _borrow(request, launch, running, request.param)
