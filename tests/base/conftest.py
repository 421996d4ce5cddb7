import pytest

from tests.support import git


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
