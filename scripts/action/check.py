"""The Action's check: it writes the log, the annotations, the summary and the reports. A later step fails the job."""

import hashlib
import os
import posixpath
import re
import tempfile
from pathlib import Path

import command
import workflow
from inputs import flag, lines, text

from modelgate.cli import output
from modelgate.core.errors import ModelgateError
from modelgate.core.results.check import CheckResult
from modelgate.gate.ci import github_event
from modelgate.report import render, saved
from modelgate.report.check import markdown
from modelgate.sources.atomic import write_text

FILES = {"json": "report.json", "sarif": "report.sarif", "junit": "junit.xml"}
FLAGS = (*command.SWITCHES, "comment", "upload-json", "upload-html")


def produce(scratch: Path) -> CheckResult:
    for name in FLAGS:
        if text(name).lower() not in ("true", "false", ""):
            raise ModelgateError(f"the input `{name}` is {text(name)}. Set it to true or false.")
    try:
        os.chdir(text("working-directory") or ".")
    except OSError as error:
        cause = f"cannot enter the working directory {text('working-directory')} ({error.strerror})"
        raise ModelgateError(f"{cause}. Check the input, and that `actions/checkout` runs first.") from error
    return saved.load(saved_reports()) if lines("reports") else command.check(scratch)


def saved_reports() -> list[str]:
    found = []
    for path in map(Path, lines("reports")):
        # An artifact may be a fork's: only plain files count.
        inside = [file for file in sorted(path.rglob("*.json")) if file.is_file() and not file.is_symlink()]
        if not inside and not path.is_file():
            remedy = "See that the job that checks ran to its end, with `upload-json: true`."
            raise ModelgateError(f"no report was found in {path}. {remedy}")
        found += inside or [path]
    return list(map(str, found))


def write_reports(result: CheckResult, page: str, folder: Path) -> dict[str, str]:
    files = FILES | ({"html": "report.html"} if flag("upload-html") else {})
    paths = {name: str(folder / file) for name, file in files.items()}
    for name, path in paths.items():
        write_text(path, render(result, name))
    write_text(str(folder / "report.md"), page)
    return paths | {"markdown": str(folder / "report.md")}


def artifact_suffix(key: str) -> str:
    """An artifact's name cannot hold every character, and two keys must not share one."""
    plain = re.sub(r"[^A-Za-z0-9._-]+", "-", key)[:80]
    return (plain if plain == key else f"{plain}-{hashlib.sha256(key.encode()).hexdigest()[:8]}") or "default"


def publish() -> None:
    folder = Path(tempfile.mkdtemp(prefix="modelgate-reports-", dir=os.environ["RUNNER_TEMP"]))
    directory = posixpath.normpath(text("working-directory"))
    key = text("key") or ("" if directory == "." else directory)
    # Such a run only passes on another's verdict.
    relays = os.environ.get("GITHUB_EVENT_NAME") == "workflow_run" and bool(lines("reports"))
    try:
        result, stopped = produce(folder), False
    except ModelgateError as error:
        # A report all the same: the summary must say why, and an old comment must not go on saying "passed".
        result, stopped = CheckResult("error", (), error=str(error)), True
    if not stopped:
        output.write(render(result, "text"), None)
    # Saved reports were annotated by the jobs that made them.
    if stopped or not lines("reports"):
        output.write(render(result, "github"), None)
    from_fork = relays and github_event.follows_a_fork(github_event.current())
    page = markdown.render(result, key, markdown.SELF_REPORTED if from_fork else None)
    workflow.add_summary(page)
    outputs = write_reports(result, page, folder) | {
        "status": result.status,
        "exit-code": 0 if relays and not stopped else result.exit_code,
        "key": key,
        "artifact": artifact_suffix(key),
        **{name: str(flag(name)).lower() for name in ("comment", "upload-json")},
    }
    workflow.set_outputs(outputs)


def main() -> None:
    with output.session():
        publish()
