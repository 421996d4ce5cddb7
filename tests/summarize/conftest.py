import pytest

from modelgate import runtimes
from modelgate.runtimes import worker


@pytest.fixture
def in_process(monkeypatch):
    """Spares a test the start of a process. test_worker.py covers that part."""
    monkeypatch.setattr(runtimes, "_in_own_process", lambda job: worker.work(job, lambda done: None))


@pytest.fixture
def summarize(run, in_process):
    """The JSON, with the summaries by name."""

    def invoke(*arguments):
        done = run("summarize", *arguments, "--format", "json")
        assert done.code == 0, done.err
        return done.json | {"named": {summary["name"]: summary for summary in done.json["summaries"]}}

    return invoke
