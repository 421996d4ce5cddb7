import os

import pytest

from modelgate import cli
from tests.support import Run


@pytest.fixture(autouse=True)
def _isolated_environment(monkeypatch):
    """The suite may itself run inside a git hook or a CI job."""
    for name in list(os.environ):
        if name.startswith(("GIT_", "GITHUB_", "GITLAB_", "CI_", "PRE_COMMIT")) or name.endswith("_COLOR"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("MODELGATE_DEBUG", "1")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "tests")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "tests@example.invalid")


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty current folder."""
    folder = tmp_path / "project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def run(capsys):
    """Runs the command line in this process."""

    def invoke(*arguments):
        try:
            code = cli.main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code
        return Run(code, *capsys.readouterr())

    return invoke
