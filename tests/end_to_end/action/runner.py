"""Runs the real steps of action.yml as GitHub's runner would. Only the `uses:` steps are played by hand."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

from tests.report.comment.github_server import TOKEN
from tests.support import ROOT

ACTION = yaml.safe_load((ROOT / "action.yml").read_text(encoding="utf-8"))


class Job:
    """One use of the Action. Without `install`, the tests' own environment stands in for the one that it makes.

    The actions named in `failing` fail.
    """

    def __init__(self, workspace, temp, environment, inputs, install=False, failing=()):
        self.set_up_python = None
        self.log, self.summary, self.artifacts, self.code, self.failed_step = "", "", {}, 0, None
        self._workspace, self._temp = workspace, temp
        self._environment = {"GITHUB_WORKSPACE": workspace, "RUNNER_TEMP": temp, "GITHUB_ACTION_PATH": ROOT}
        self._environment |= environment
        self._context = {"github.token": TOKEN}
        assert set(inputs) <= set(ACTION["inputs"])
        for name, declared in ACTION["inputs"].items():
            self._context[f"inputs.{name}"] = str(inputs.get(name, self._expand(declared["default"])))
        for step in ACTION["runs"]["steps"]:
            if self.code or not self._holds(step.get("if")):
                continue
            if step.get("uses", "").partition("@")[0] in failing:
                self._context[f"steps.{step.get('id')}.outcome"] = "failure"
                if not step.get("continue-on-error"):
                    self.code, self.failed_step = 1, step["name"]
                continue
            if step.get("id") == "install" and not install:
                outputs = {"python": sys.executable}
            else:
                outputs = self._use(step) if "uses" in step else self._run(step)
            self._context |= {f"steps.{step.get('id')}.outputs.{name}": value for name, value in outputs.items()}
        self.outputs = {name: self._expand(output["value"]) for name, output in ACTION["outputs"].items()}

    @property
    def commands(self):
        return re.findall(r"^\s*(::.*)", self.log, re.MULTILINE)

    def _expand(self, text):
        return re.sub(r"\$\{\{ (.*?) \}\}", lambda match: self._context.get(match[1], ""), str(text))

    def _holds(self, condition):
        if condition is None:
            return True
        if " || " in condition:
            return any(map(self._holds, condition.split(" || ")))
        name, operator, value = re.fullmatch(r"(\S+) ([=!]=) '(.*)'", condition).groups()
        return (self._context.get(name, "") == value) == (operator == "==")

    def _use(self, step):
        if step["uses"].startswith("actions/setup-python@"):
            assert step["with"]["update-environment"] is False
            self.set_up_python = self._expand(step["with"]["python-version"])
            return {"python-path": sys.executable}
        assert step["uses"].startswith("actions/upload-artifact@")
        self.artifacts[self._expand(step["with"]["name"])] = Path(self._expand(step["with"]["path"])).read_bytes()
        return {}

    def _run(self, step):
        assert step["shell"] == "bash" and "${{" not in step["run"]
        folder = Path(tempfile.mkdtemp(dir=self._temp))
        files = {f"GITHUB_{name}": folder / name for name in ("OUTPUT", "STEP_SUMMARY", "ENV", "PATH")}
        for file in files.values():
            file.touch()
        own = {name: self._expand(value) for name, value in step.get("env", {}).items()}
        done = subprocess.run(
            [shutil.which("bash"), "--noprofile", "--norc", "-e", "-o", "pipefail", "-c", step["run"]],
            cwd=self._workspace,
            env={name: str(value) for name, value in {**os.environ, **self._environment, **files, **own}.items()},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        written = {name: file.read_text(encoding="utf-8") for name, file in files.items()}
        assert not written["GITHUB_ENV"] and not written["GITHUB_PATH"], "the job's environment was changed"
        assert TOKEN not in done.stdout + "".join(written.values())
        self.log += done.stdout
        self.summary += written["GITHUB_STEP_SUMMARY"]
        if done.returncode:
            self.code, self.failed_step = done.returncode, step["name"]
        found = re.findall(r"^([\w-]+)(?:=([^\n]*)|<<(\w+)\n(.*?)\n\3)$", written["GITHUB_OUTPUT"], re.M | re.S)
        return {name: line or lines for name, line, _, lines in found}
