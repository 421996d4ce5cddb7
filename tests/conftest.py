import os

import pytest

from modelgate import cli
from modelgate.analysis.run import running, worker
from tests.support import Run, git

# On some processors TensorFlow picks oneDNN's kernels, which give other shapes for unused outputs than its own do.
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
os.environ |= dict.fromkeys(("ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY", "DVC_NO_ANALYTICS"), "1")
# Compiling every module of NumPy and onnx is most of the time of a test that installs them.
os.environ["PIP_COMPILE"] = "0"


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="a test that skips itself fails")


def _without_skips(report, config):
    if report.skipped and config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"it skipped itself: {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _without_skips((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _without_skips((yield), collector.config)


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


class InProcess:
    def __init__(self, module, name):
        self._service = worker.Worker()

    def call(self, method, *arguments, seconds):
        return getattr(self._service, method)(*arguments)

    def close(self):
        pass


@pytest.fixture
def in_process(monkeypatch):
    """Spares a test the start of a process. analysis/run/test_worker.py covers that part."""
    monkeypatch.setattr(running, "Child", InProcess)


@pytest.fixture
def repo(project):
    git("init", "--initial-branch=main")
    return project


@pytest.fixture
def check(run):
    """Gives the run, with the models' results by path."""

    def invoke(*arguments, command="check"):
        done = run(command, "--format", "json", *arguments)
        assert done.out, done.err
        return Checked(done)

    return invoke


class Checked:
    def __init__(self, done):
        self.code, self.json, self.findings = done.code, done.json, done.findings
        self.models = {model["path"]: model for model in self.json["models"]}
        self.changes = {path: model["change"] for path, model in self.models.items()}
        self.rules = [(finding["rule"], finding["severity"], finding["kind"]) for finding in self.findings]
        self.loosened = [change["message"] for change in self.json["limit_changes"]]


@pytest.fixture
def summarize(run, in_process):
    """The JSON, with the summaries by name."""

    def invoke(*arguments):
        done = run("summarize", *arguments, "--format", "json")
        assert done.code == 0, done.err
        return done.json | {"named": {summary["name"]: summary for summary in done.json["summaries"]}}

    return invoke
