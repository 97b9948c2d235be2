"""The lock files and the workflow keep in step with what they repeat."""

import os
import re

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from support import ROOT, require

import dev


@pytest.mark.parametrize("name", dev.requirements())
def test_a_lock_file_pins_every_requirement(name):
    pins = {}
    for line in (dev.LOCKS / f"{name}.txt").read_text().splitlines():
        package, version = re.fullmatch(r"([\w.-]+)==(\S+)(?: ; .*)?", line).groups()
        pins.setdefault(canonicalize_name(package), []).append(version)
    for wanted in map(Requirement, dev.requirements()[name][1]):
        assert all(pin in wanted.specifier for pin in pins[canonicalize_name(wanted.name)]), wanted


def test_the_zips_bundle_the_numba_that_is_tested():
    bundled = {wheel for wheel in dev.WHEELS if wheel.startswith(("numba", "llvmlite"))}
    for blender in dev.PYTHONS:
        assert bundled <= set((dev.LOCKS / f"blender-{blender}.txt").read_text().split())


def test_the_workflow_and_the_full_run_check_every_version():
    """The workflow has more time, and so repeats more tests on each."""
    workflow, full = (
        re.findall(r"dev\.py (?!install)(.*)", (ROOT / name).read_text())
        for name in (".github/workflows/checks.yml", ".ci/run")
    )
    for commands in (workflow, full):
        assert commands[:2] == ["lint", "test"]
        assert re.findall(r"--blender (\S+)", " ".join(commands)) == ["5.2", "4.5"]
    assert workflow[-1] == "zips" and full[-1].startswith('test -m "application')


@pytest.mark.parametrize(
    ("variable", "outcome"),
    [("CI", pytest.skip.Exception), ("GS_REQUIRE_ALL", pytest.fail.Exception)],
)
def test_what_is_missing_fails_only_on_request(monkeypatch, variable, outcome):
    monkeypatch.setattr(os, "environ", os.environ | {"GS_REQUIRE_ALL": "", variable: "true"})
    with pytest.raises((pytest.skip.Exception, pytest.fail.Exception)) as raised:
        require(False, "needs something")
    assert raised.type is outcome
