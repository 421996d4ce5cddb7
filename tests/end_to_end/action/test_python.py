"""Which Python the Action takes."""

import os
import platform
import shlex
import shutil
import sys

import pytest

from tests.support import write

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the runner's programs are shell scripts and links here")
OWN_VERSION = "{}.{}".format(*sys.version_info)
SETUP = "actions/setup-python"
OLD = "sys.version_info = (3, 9, 0)"
TOO_NEW = "sys.version_info = (3, 15, 0)"
DEBIANS = "sys.modules['ensurepip'] = sys.modules['pip'] = None"


@pytest.fixture
def runner(pull, tmp_path):
    """Runs the Action with only these Pythons on the PATH. Each is ours, after a statement that disguises it."""
    pull.push({"notes.txt": "text"})
    folder = tmp_path / "a bin"
    folder.mkdir()
    for name in ("bash", "git", "dirname"):
        (folder / name).symlink_to(shutil.which(name))

    def run(pythons, wanted="", **options):
        for name, disguise in pythons.items():
            code = f"import runpy, sys; {disguise}; sys.executable = {str(folder / name)!r}; del sys.argv[:4]; "
            code += "runpy.run_path(sys.argv[0], run_name='__main__')"
            write(folder / name, f'#!/bin/sh\nexec {shlex.join([sys.executable, "-c", code])} "$@"\n').chmod(0o755)
        inputs = {"python": wanted, "comment": "false", "base": "none"}
        return pull.run(inputs, environment={"PATH": folder}, **options)

    return run


@pytest.mark.parametrize(
    ("pythons", "wanted", "taken"),
    [
        ({"python3": "pass"}, "", "python3"),
        ({"python3": "pass", "python3.12": "pass"}, "", "python3.12"),
        ({"python3.12": DEBIANS, "python3.13": "sys.exit(127)", "python3": OLD, "python": "pass"}, "", "python"),
        ({"python3": "pass"}, OWN_VERSION, "python3"),
        ({"python3": "pass"}, platform.python_version(), "python3"),
        ({"python3": "pass", "mine": TOO_NEW}, "mine", "mine"),
        ({"python3": "pass", "mine": "pass"}, "../a bin/mine", "mine"),
    ],
)
def test_one_that_is_there_needs_no_setup(runner, tmp_path, pythons, wanted, taken):
    job = runner(pythons, wanted)
    assert (job.code, job.set_up_python) == (0, None), job.log
    assert f"Using {tmp_path / 'a bin' / taken}\n" in job.log


@pytest.mark.parametrize(
    ("pythons", "wanted", "version"),
    [
        ({}, "", "3.12"),
        ({"python3": OLD, "python": TOO_NEW}, "", "3.12"),
        ({"python3": "pass"}, "3.99", "3.99"),
        ({}, 3.10, "3.10"),
    ],
)
def test_otherwise_one_is_set_up(runner, pythons, wanted, version):
    job = runner(pythons, wanted)
    assert (job.code, job.set_up_python) == (0, version), job.log


@pytest.mark.parametrize(("wanted", "failing"), [("", [SETUP]), ("absent", []), ("./absent", []), ("3.9", [])])
def test_with_none_the_remedy_is_given(runner, wanted, failing):
    job = runner({"python3": DEBIANS}, wanted, install=True, failing=failing)
    assert (job.code, job.failed_step, job.set_up_python) == (2, "Install modelgate", None)
    assert all("python3-venv" in text and "the input `python`" in text for text in (job.summary, job.commands[0]))
