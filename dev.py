"""Runs this checkout's demo, tests, checks and builds. Needs only Python 3.11 or 3.13 with pip.

Each command installs what it needs in the checkout, at the versions in locks/. demo, test, bench
and lock pass further arguments on.
"""

import argparse
import ctypes
import os
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

# The Python that each supported Blender is built for. The last one for a Python is its default.
PYTHONS = {"4.5": "3.11", "5.2": "3.13", "5.3": "3.13"}
RUNNING = "{}.{}".format(*sys.version_info)
WRONG_PYTHON = f"This is Python {RUNNING}. Run this with Python " + ", ".join(
    f"{python} for Blender {blender}" for blender, python in PYTHONS.items()
)

# macOS comes with Python 3.9, so this file keeps to syntax that gets as far as the message.
if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit(WRONG_PYTHON)

import tomllib  # noqa: E402

ROOT = Path(__file__).resolve().parent
LOCKS = ROOT / "locks"
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))

# What bpy loads on Linux, and its Debian or Ubuntu package.
LIBRARIES = {
    "libX11.so.6": "libx11-6",
    "libXext.so.6": "libxext6",
    "libXfixes.so.3": "libxfixes3",
    "libXi.so.6": "libxi6",
    "libXrender.so.1": "libxrender1",
    "libXxf86vm.so.1": "libxxf86vm1",
    "libxkbcommon.so.0": "libxkbcommon0",
    "libSM.so.6": "libsm6",
    "libICE.so.6": "libice6",
    "libGL.so.1": "libgl1",
}
DRAWING_LIBRARIES = {"libEGL.so.1": "libegl1 libegl-mesa0 libgl1-mesa-dri"}

# numpy is never bundled: extensions share one folder of wheels, ahead of Blender's own packages.
# plyfile 1.1.3 is the last that takes the numpy of Blender 4.5.
WHEELS = [
    "numba==0.68.1",
    "llvmlite==0.50.0",
    "plyfile==1.1.3",
    "PyOpenGL==4.0.0",
    "pycolmap==4.2.1",
]
PLATFORMS = {
    "linux-x64": ["manylinux_2_28_x86_64", "manylinux2014_x86_64"],
    "windows-x64": ["win_amd64"],
    "macos-arm64": ["macosx_14_0_arm64"],  # for pycolmap; the other wheels need less
}
# Linux distributions build Blender on their own Python. It refuses a zip with no wheels for that.
DISTRIBUTION_PYTHONS = {"linux-x64": ["3.14"]}
# The wheels of all their Pythons would make these systems' zips larger than 200 MB.
ZIP_FOR_EACH_PYTHON = {"linux-x64"}
SHIPPED = ["__init__.py", "LICENSE", "gs_addon/**/*.py", "shaders/**/*.glsl"]
# Each worker starts on its own half of the tests, so few kernels and shaders are compiled by both.
WORKERS = ["-n2", "--dist=worksteal"]
PIP = ["-m", "pip", "--quiet", "--disable-pip-version-check"]


def run(*command: object) -> None:
    if status := subprocess.run(list(map(str, command)), cwd=ROOT, check=False).returncode:
        sys.exit(status)


def environment(name: str, lock: Path) -> Path:
    """The Python of a virtual environment that has the packages of a lock file."""
    folder = ROOT / ".venvs" / name
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    record, wanted = folder / "installed.txt", lock.read_text()
    if not record.exists() or record.read_text() != wanted:
        print(f"Installing {lock.relative_to(ROOT)} in {folder}", flush=True)
        venv.create(folder, with_pip=True, symlinks=os.name != "nt")
        run(python, *PIP, "install", "--no-deps", "--no-compile", "--requirement", lock)
        record.write_text(wanted)
    return python


def blender_environment(version: str | None, libraries: dict[str, str]) -> Path:
    matching = [blender for blender, python in PYTHONS.items() if python == RUNNING]
    if not matching or version not in (None, *matching):
        sys.exit(WRONG_PYTHON)
    if missing := [name for name in libraries if sys.platform == "linux" and not can_load(name)]:
        sys.exit(
            f"Blender needs {', '.join(missing)}. On Debian or Ubuntu, run:\n"
            f"  sudo apt-get install {' '.join(libraries[name] for name in missing)}"
        )
    name = f"blender-{version or matching[-1]}"
    return environment(name, LOCKS / f"{name}.txt")


def requirements() -> dict[str, tuple[str, list[str]]]:
    """For each lock file, the oldest Python that it serves and what it must provide."""
    runtime, groups = PROJECT["project"]["dependencies"], PROJECT["dependency-groups"]
    wanted = {
        f"blender-{blender}": (python, [f"bpy=={blender}.*", *runtime, *groups["test"]])
        for blender, python in PYTHONS.items()
    }
    numba = [each for each in runtime if each.startswith("numba")]  # it brings its own types
    return wanted | {"lint": (min(PYTHONS.values()), [*groups["lint"], *numba])}


def lock(options: list[str]) -> None:
    """Bring the lock files in line with pyproject.toml. Pins that still fit stay as they are."""
    python = environment(f"lint-{RUNNING}", LOCKS / "lint.txt")
    for name, (oldest, wanted) in requirements().items():
        source = ROOT / ".venvs" / f"{name}.in"
        source.write_text("\n".join(wanted))
        form = ["--quiet", "--universal", "--no-header", "--no-annotate"]
        files = [source, "--output-file", LOCKS / f"{name}.txt"]
        run(
            python,
            "-m",
            "uv",
            "pip",
            "compile",
            *form,
            "--python-version",
            oldest,
            *files,
            *options,
        )


def can_load(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def download_wheels(platform: str, python: str) -> list[Path]:
    folder = ROOT / "wheels" / "_".join([platform, python, *WHEELS]).replace("==", "-")
    options = ["--no-deps", "--only-binary=:all:", f"--python-version={python}"]
    tags = [f"--platform={tag}" for tag in PLATFORMS[platform]]
    run(sys.executable, *PIP, "download", *options, *tags, "--dest", folder, *WHEELS)
    return sorted(folder.glob("*.whl"))


def build_zips(platform: str, blender: str | None) -> None:
    """The extension for one system: for every supported Blender, or only the zip that one needs."""
    pythons = sorted({*PYTHONS.values(), *DISTRIBUTION_PYTHONS.get(platform, [])})
    if platform not in ZIP_FOR_EACH_PYTHON:
        build_zip(platform, pythons, platform)
        return
    for python in [PYTHONS[blender]] if blender else pythons:
        build_zip(platform, [python], f"{platform}-python{python}")


def build_zip(platform: str, pythons: list[str], label: str) -> None:
    wheels = {
        f"wheels/{wheel.name}": wheel
        for python in pythons
        for wheel in download_wheels(platform, python)
    }
    manifest = (ROOT / "blender_manifest.toml").read_text(encoding="utf-8")
    target = ROOT / "dist" / f"gs_addon-{tomllib.loads(manifest)['version']}-{label}.zip"
    target.parent.mkdir(exist_ok=True)
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
        built_for = f"platforms = {[platform]}\nwheels = {[f'./{name}' for name in wheels]}\n"
        archive.writestr("blender_manifest.toml", built_for + manifest)
        for path in sorted(path for pattern in SHIPPED for path in ROOT.glob(pattern)):
            archive.write(path, path.relative_to(ROOT))
        for name, wheel in wheels.items():
            archive.write(wheel, name, zipfile.ZIP_STORED)
    print(target)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    commands = ["demo", "test", "lint", "bench", "zips", "lock", "install"]
    parser.add_argument("command", choices=commands)
    parser.add_argument("--blender", choices=PYTHONS, help="default: the newest for this Python")
    parser.add_argument("--platform", choices=PLATFORMS, help="for zips; default: all")
    arguments, rest = parser.parse_known_args()
    if arguments.command == "demo":
        run(blender_environment(arguments.blender, LIBRARIES), "-m", "gs_addon", "demo", *rest)
    elif arguments.command == "test":
        python = blender_environment(arguments.blender, LIBRARIES | DRAWING_LIBRARIES)
        run(python, "-m", "pytest", "-q", *WORKERS, "-m", "not slow and not application", *rest)
    elif arguments.command == "bench":
        python = blender_environment(arguments.blender, LIBRARIES | DRAWING_LIBRARIES)
        run(python, "-m", "benchmarks", *rest)
    elif arguments.command == "lock":
        lock(rest)
    elif rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    elif arguments.command == "install":
        blender_environment(arguments.blender, LIBRARIES)
    elif arguments.command == "lint":
        python = environment(f"lint-{RUNNING}", LOCKS / "lint.txt")
        run(python, "-m", "ruff", "check")
        run(python, "-m", "ruff", "format", "--check")
        run(python, "stubs/build.py", ".venvs/stubs")
        run(python, "-m", "mypy")
    else:
        for platform in [arguments.platform] if arguments.platform else PLATFORMS:
            build_zips(platform, arguments.blender)


if __name__ == "__main__":
    main()
