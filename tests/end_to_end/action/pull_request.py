import json

from tests.end_to_end.action.runner import Job
from tests.support import copy, git, write

CONFIG = "version: 1\nrules:\n  max-growth: {file-bytes: 5%}\n"


class PullRequest:
    """A repository whose main branch moved on after the pull request began."""

    def __init__(self, folder, github):
        self.github, self.origin, self.workspace = github, folder / "origin", folder / "workspace"
        self.temp = folder / "runner temp"
        self.temp.mkdir()
        git("init", "-q", "-b", "main", self.origin)
        self.commit({"speech/kws.tflite": "core/kws.tflite", "modelgate.yaml": CONFIG})
        self.stale_base = self.git("rev-parse", "HEAD")
        self.git("branch", "change")
        self.commit({"other/mlp.onnx": "core/mlp.onnx"})
        self.base = self.git("rev-parse", "HEAD")

    def git(self, *arguments):
        return git(*arguments, cwd=self.origin)

    def commit(self, files):
        for path, content in files.items():
            copy(content, self.origin / path) if content.startswith("core/") else write(self.origin / path, content)
        self.git("add", ".")
        self.git("commit", "-qm", "A change")

    def push(self, files):
        """Then make the trial merge, and check it out as actions/checkout does."""
        self.git("checkout", "-q", "change")
        self.commit(files)
        self.git("checkout", "-q", "--detach", "main")
        self.git("merge", "-q", "--no-ff", "-m", "Merge", "change")
        self.git("update-ref", "refs/pull/7/merge", "HEAD")
        self.workspace = self.workspace.with_name(self.workspace.name + "+")
        git("init", "-q", self.workspace)
        git("remote", "add", "origin", self.origin.as_uri(), cwd=self.workspace)
        git("fetch", "-q", "--no-tags", "--depth=1", "origin", "refs/pull/7/merge", cwd=self.workspace)
        git("checkout", "-q", "FETCH_HEAD", cwd=self.workspace)

    def run(self, inputs=None, *, event=None, install=False, environment=None, failing=()):
        head, base = {"sha": self.git("rev-parse", "change")}, {"sha": self.stale_base, "ref": "main"}
        event = event or {"pull_request": {"number": 7, "head": head, "base": base}}
        variables = self.github.environment | {
            "GITHUB_EVENT_NAME": next(iter(event)),
            "GITHUB_EVENT_PATH": write(self.temp / "event.json", json.dumps(event)),
            "GITHUB_SHA": self.git("rev-parse", "HEAD"),
        }
        self.workspace.mkdir(exist_ok=True)
        return Job(self.workspace, self.temp, variables | (environment or {}), inputs or {}, install, failing)
