"""Runs `modelgate check` as the inputs say, with the runtimes that it turns out to need."""

import os
import re
import subprocess
import sys
from pathlib import Path

import git_access
import inputs
import packages
import workflow
from environment import Environment

from modelgate.core.errors import ModelgateError
from modelgate.core.results.check import CheckResult
from modelgate.report import saved

# Inputs that have their flag's name.
SWITCHES = ("strict", "fetch", "fail-on-loosened")
_VALUES = ("config", "policy", "baseline", "against", "max-download")
_REPEATED = {"plugins": "plugin", "allow-urls": "allow-url"}


def arguments() -> list[str]:
    options = [f"--{name}" for name in SWITCHES if inputs.flag(name)]
    options += [f"--{name}={inputs.text(name)}" for name in _VALUES if inputs.text(name)]
    options += [f"--{flag}={line}" for name, flag in _REPEATED.items() for line in inputs.lines(name)]
    base = inputs.text("base") or "auto"
    if base != "none" and not (base == "auto" and (inputs.text("baseline") or inputs.text("against"))):
        options.append(f"--base={base}")
    return [*options, "--", *inputs.lines("paths")]


def check(scratch: Path) -> CheckResult:
    git_access.trust_workspace(scratch)
    report, tried = scratch / "check.json", set[str]()
    done, missing = _run(report)
    # A twin's runtime is asked for only once the model's own is there.
    while needed := packages.extras_for(missing) - tried:
        tried |= needed
        if not [extra for extra in sorted(needed) if _add(extra)]:
            break
        done, missing = _run(report)
    if report.exists() and done.returncode in (0, 1, 2):
        sys.stderr.write(done.stderr)
        return saved.load([str(report)])
    said = [re.sub(r"^modelgate: (error: )?", "", line) for line in done.stderr.splitlines()]
    silent = f"modelgate stopped with the status {done.returncode} and no report. The runner may be out of memory."
    raise ModelgateError("\n".join(said) or silent)


def _run(report: Path) -> tuple[subprocess.CompletedProcess[str], list[str]]:
    """Returns the finished check, and the modules that it looked for in vain."""
    report.unlink(missing_ok=True)
    missing = report.with_name("missing-modules.txt")
    missing.write_bytes(b"")
    modelgate = [sys.executable, "-I", str(Path(__file__).with_name("watch_imports.py")), str(missing)]
    done = subprocess.run(
        [*modelgate, "check", "--format=json", f"--output={report}", *arguments()],
        env=inputs.other_variables() | git_access.credentials(),
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
    )
    return done, missing.read_text(encoding="utf-8").split()


def _add(extra: str) -> bool:
    """Installs an extra. Without it the check still stands, and says which rules it could not answer."""
    print(f"A rule runs a model, so the extra {extra} is installed.", flush=True)
    try:
        Environment(os.environ["PYTHON"], packages.named()).install([extra])
    except (OSError, packages.InstallError) as error:
        workflow.annotate("warning", f"The extra {extra} could not be installed. {error}")
        return False
    return True
