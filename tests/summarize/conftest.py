import pytest

from modelgate.analysis.run import running, worker


class InProcess:
    def __init__(self, module, name):
        self._service = worker.Worker()

    def call(self, method, *arguments, seconds):
        return getattr(self._service, method)(*arguments)

    def close(self):
        pass


@pytest.fixture
def in_process(monkeypatch):
    """Spares a test the start of a process. test_worker.py covers that part."""
    monkeypatch.setattr(running, "Child", InProcess)


@pytest.fixture
def summarize(run, in_process):
    """The JSON, with the summaries by name."""

    def invoke(*arguments):
        done = run("summarize", *arguments, "--format", "json")
        assert done.code == 0, done.err
        return done.json | {"named": {summary["name"]: summary for summary in done.json["summaries"]}}

    return invoke
