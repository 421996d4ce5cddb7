import pytest


@pytest.fixture
def summarize(run, in_process):
    """The JSON, with the summaries by name."""

    def invoke(*arguments):
        done = run("summarize", *arguments, "--format", "json")
        assert done.code == 0, done.err
        return done.json | {"named": {summary["name"]: summary for summary in done.json["summaries"]}}

    return invoke
