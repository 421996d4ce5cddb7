"""The Action's check: it writes the log, the annotations, the summary and the reports. A later step fails the job."""

import base64
import hashlib
import os
import posixpath
import re
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

from modelgate.cli import output
from modelgate.core.errors import ModelgateError
from modelgate.core.results.check import CheckResult
from modelgate.gate.ci import github_event
from modelgate.report import render, saved
from modelgate.report.check import markdown
from modelgate.sources import git
from modelgate.sources.atomic import write_text

FILES = {"json": "report.json", "sarif": "report.sarif", "junit": "junit.xml"}
FLAGS = ("fetch", "strict", "comment", "upload-json", "upload-html")


def text(name: str) -> str:
    return os.environ.get(f"INPUT_{name.upper().replace('-', '_')}", "").strip()


def lines(name: str) -> list[str]:
    return [line.strip() for line in text(name).splitlines() if line.strip()]


def flag(name: str) -> bool:
    return text(name).lower() == "true"


def produce(scratch: Path) -> CheckResult:
    for name in FLAGS:
        if text(name).lower() not in ("true", "false", ""):
            raise ModelgateError(f"the input `{name}` is {text(name)}. Set it to true or false.")
    try:
        os.chdir(text("working-directory") or ".")
    except OSError as error:
        cause = f"cannot enter the working directory {text('working-directory')} ({error.strerror})"
        raise ModelgateError(f"{cause}. Check the input, and that `actions/checkout` runs first.") from error
    return saved.load(saved_reports()) if lines("reports") else check(scratch / "check.json")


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


def check(report: Path) -> CheckResult:
    options = ["--format=json", f"--output={report}", *(["--strict"] if flag("strict") else [])]
    options += [f"--{name}={text(name)}" for name in ("config", "baseline") if text(name)]
    base = text("base") or "auto"
    if base != "none" and not (base == "auto" and text("baseline")):
        options.append(f"--base={base}")
    options += ["--fetch"] if flag("fetch") else []
    command = [sys.executable, "-I", "-m", "modelgate", "check", *options, "--", *lines("paths")]
    done = subprocess.run(command, env=git_environment(), stderr=subprocess.PIPE, encoding="utf-8", errors="replace")
    if report.exists() and done.returncode in (0, 1, 2):
        sys.stderr.write(done.stderr)
        return saved.load([str(report)])
    said = [re.sub(r"^modelgate: (error: )?", "", line) for line in done.stderr.splitlines()]
    silent = f"modelgate stopped with the status {done.returncode} and no report. The runner may be out of memory."
    raise ModelgateError("\n".join(said) or silent)


def git_environment() -> dict[str, str]:
    """After `persist-credentials: false`, git needs the token to fetch a private base. Only this server is sent it."""
    environment = {name: value for name, value in os.environ.items() if name != "INPUT_TOKEN"}
    server = os.environ.get("GITHUB_SERVER_URL", "").rstrip("/") + "/"
    if text("token") and server != "/" and not git.ask("config", "--get-urlmatch", "http.extraheader", server):
        secret = base64.b64encode(f"x-access-token:{text('token')}".encode()).decode()
        count = int(environment.get("GIT_CONFIG_COUNT") or 0)
        environment[f"GIT_CONFIG_KEY_{count}"] = f"http.{server}.extraheader"
        environment[f"GIT_CONFIG_VALUE_{count}"] = f"Authorization: basic {secret}"
        environment["GIT_CONFIG_COUNT"] = str(count + 1)
    return environment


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


def append(variable: str, content: str) -> None:
    with open(os.environ[variable], "a", encoding="utf-8", newline="\n") as stream:
        stream.write(content)


def main() -> None:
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
    append("GITHUB_STEP_SUMMARY", page)
    outputs = write_reports(result, page, folder) | {
        "status": result.status,
        "exit-code": 0 if relays and not stopped else result.exit_code,
        "key": key,
        "artifact": artifact_suffix(key),
        **{name: str(flag(name)).lower() for name in ("comment", "upload-json")},
    }
    end = secrets.token_hex(16)
    append("GITHUB_OUTPUT", "".join(f"{name}<<{end}\n{value}\n{end}\n" for name, value in outputs.items()))


if __name__ == "__main__":
    with output.session():
        main()
