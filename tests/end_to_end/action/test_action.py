import base64
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.end_to_end.action.pull_request import CONFIG
from tests.end_to_end.action.runner import ACTION
from tests.report.comment.github_server import TOKEN
from tests.report.reports import check, finding, model, save
from tests.support import ROOT, git, write

WORKFLOWS = sorted((ROOT / "examples/workflows").glob("*.yml"))


@pytest.mark.parametrize("install", [False, pytest.param(True, marks=pytest.mark.slow)], ids=["steps", "installed"])
def test_posts_and_then_updates_one_comment(pull, install):
    traps = dict.fromkeys(["pip.py", "venv.py", "modelgate/__init__.py", "yaml.py"], "raise SystemExit('imported')")
    pull.push({"speech/kws.tflite": "core/kws_wider.tflite", **traps})
    job = pull.run(install=install)
    assert (job.code, job.failed_step, job.outputs["status"]) == (1, "Pass or fail", "fail"), job.log
    (comment,) = pull.github.comments
    assert comment["body"] == f"<!-- modelgate: default -->\n{job.summary}"
    assert "failed: 1 of 2 models changed" in job.summary and pull.base[:12] in job.summary
    assert job.commands[0].startswith("::error file=modelgate.yaml,line=3,title=modelgate max-growth::speech/kws")
    assert json.loads(Path(job.outputs["json"]).read_bytes())["base_commit"] == pull.base
    assert all(Path(job.outputs[name]).stat().st_size for name in ("markdown", "sarif", "junit"))
    assert (job.artifacts, git("status", "--porcelain", "--ignored", cwd=pull.workspace)) == ({}, "")

    accept = job.summary.partition("```yaml\n")[2].partition("```")[0]
    pull.push({"modelgate.yaml": CONFIG + accept})
    job = pull.run(install=install)
    assert (job.code, job.outputs["status"]) == (0, "pass"), job.log
    assert pull.github.writes == ["POST", "PATCH"]
    assert "modelgate passed" in comment["body"] and "#### Accepted" in comment["body"]


@pytest.mark.parametrize(
    ("config", "inputs", "said"),
    [
        ("version: 1\nrules: {max-parms: 1}\n", {}, "max-params"),
        (CONFIG + "\n", {"base": "origin/absent"}, "no such commit"),
        (CONFIG + "\n", {"strict": "yes"}, "Set it to true or false"),
        (CONFIG + "\n", {"working-directory": "absent"}, "cannot enter"),
        (CONFIG + "\n", {"reports": "absent"}, "no report was found"),
    ],
    ids=["config", "base", "flag", "folder", "reports"],
)
def test_a_check_that_stops_early_says_why_and_fails(pull, config, inputs, said):
    pull.push({"modelgate.yaml": config})
    job = pull.run(inputs)
    assert (job.code, job.failed_step, job.outputs["status"]) == (2, "Pass or fail", "error")
    assert "modelgate" in job.summary and "could not check" in job.summary
    assert all(said in text for text in (job.summary, job.commands[0], pull.github.comments[0]["body"]))


def test_a_failed_install_says_so(pull, tmp_path):
    shutil.copytree(ROOT / "scripts/action", tmp_path / "partial/scripts/action")
    job = pull.run(install=True, environment={"GITHUB_ACTION_PATH": tmp_path / "partial"})
    assert (job.code, job.failed_step) == (2, "Install modelgate")
    assert "could not be installed" in job.summary


def test_inputs_are_data(pull):
    name = "-a $(touch ran) b.onnx"
    pull.push({f"speech/{name}": "core/mlp.onnx", "speech/own.yaml": "rules: {max-ops: {limit: 1, severity: warning}}"})
    inputs = {"working-directory": "speech/", "paths": f"{name}\n\n", "config": "own.yaml", "base": "none"}
    job = pull.run(inputs | {"strict": "true", "upload-json": "true", "upload-html": "true"})
    report = json.loads(job.artifacts["modelgate-json-speech"])
    assert (job.code, report["base_commit"], [each["path"] for each in report["models"]]) == (1, None, [name])
    assert job.commands[0].startswith("::error file=speech/own.yaml,")
    assert pull.github.comments[0]["body"].startswith("<!-- modelgate: speech -->")
    assert b"own.yaml" in job.artifacts["modelgate-html-speech"]
    assert not list(pull.workspace.rglob("ran"))


def test_a_baseline_takes_the_place_of_the_base(pull, run, monkeypatch):
    pull.push({"speech/kws.tflite": "core/kws_wider.tflite"})
    monkeypatch.chdir(pull.workspace)
    run("check", "--save-baseline", "baseline.json")
    job = pull.run({"baseline": "baseline.json", "comment": "false"})
    assert (job.code, pull.github.requests) == (0, []), job.log
    assert "the baseline `baseline.json`" in job.summary


def test_a_fork_gets_the_summary_and_then_the_comment(pull):
    pull.push({"speech/kws.tflite": "core/kws_wider.tflite"})
    pull.github.can_write = False
    job = pull.run({"upload-json": "true"})
    assert (job.code, pull.github.comments) == (1, [])
    assert "modelgate failed" in job.summary and job.commands[-1].startswith("::warning title=modelgate comment::")

    write(pull.temp / "reports/modelgate-json-default/report.json", job.artifacts["modelgate-json-default"])
    pull.github.can_write, pull.workspace = True, pull.temp / "no checkout"
    pull.github.pulls = [{"number": 7, "head": {"sha": "a" * 40, "repo": {"full_name": "fork/speech"}}}]
    other = {"event": "pull_request", "head_sha": "a" * 40, "head_repository": {"full_name": "fork/speech"}}
    job = pull.run({"reports": pull.temp / "reports"}, event={"workflow_run": other})
    assert (job.code, job.outputs["status"], job.commands) == (0, "fail", []), job.log
    assert all(words in pull.github.comments[0]["body"] for words in ("modelgate failed", "fork's own report"))


def test_a_last_job_merges_a_matrix_and_a_broken_api_changes_no_verdict(pull):
    save(check(model("a.onnx")), pull.temp / "reports/a/report.json")
    save(check(model("b.onnx", finding(severity="warning"))), pull.temp / "reports/b/report.json")
    pull.github.fail("GET", 401)
    job = pull.run({"reports": pull.temp / "reports"})
    assert job.code == 0 and "2 models checked" in job.summary
    assert [command.partition("::GitHub")[0] for command in job.commands] == ["::warning title=modelgate comment"]


@pytest.mark.parametrize("kept", [None, "basic kept-by-checkout"])
def test_git_has_one_credential_for_the_base(pull, kept):
    pull.push({"notes.txt": "text"})
    git("remote", "set-url", "origin", f"{pull.github.origin}/acme/speech", cwd=pull.workspace)
    if kept:
        git("config", f"http.{pull.github.origin}/.extraheader", f"AUTHORIZATION: {kept}", cwd=pull.workspace)
    job = pull.run({"comment": "false"})
    secret = base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode()
    assert pull.github.requests[0].headers.get_all("Authorization") == [kept or f"basic {secret}"]
    assert job.code == 2 and secret not in job.log + job.summary


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [
        ({}, ["--fetch", "--base=auto"]),
        (
            {"policy": "a b.yaml", "fail-on-loosened": "true", "plugins": "one.py\n\n-two.py\n", "fetch": "false"},
            ["--fail-on-loosened", "--policy=a b.yaml", "--plugin=one.py", "--plugin=-two.py", "--base=auto"],
        ),
        (
            {"against": "hf://a/b@v1", "allow-urls": "hf://a/\ns3://b/", "max-download": "2 GB"},
            ["--fetch", "--against=hf://a/b@v1", "--max-download=2 GB", "--allow-url=hf://a/", "--allow-url=s3://b/"],
        ),
    ],
    ids=["defaults", "policy", "urls"],
)
def test_inputs_become_flags(pull, tmp_path, inputs, expected):
    scripts = shutil.copytree(ROOT / "scripts/action", tmp_path / "action/scripts/action")
    noted = tmp_path / "arguments.json"
    write(scripts / "watch_imports.py", f"import json, sys; json.dump(sys.argv[2:], open({str(noted)!r}, 'w'))")
    pull.run(inputs | {"comment": "false"}, environment={"GITHUB_ACTION_PATH": tmp_path / "action"})
    command, _format, _output, *flags = json.loads(noted.read_bytes())
    assert (command, flags) == ("check", [*expected, "--"])


@pytest.mark.parametrize(("fixture", "code"), [("core/mlp.onnx", 0), ("core/kws_wider.tflite", 1)])
def test_a_failed_upload_changes_no_verdict(pull, fixture, code):
    pull.push({"speech/kws.tflite" if code else "new.onnx": fixture})
    job = pull.run({"upload-json": "true", "upload-html": "true"}, failing=["actions/upload-artifact"])
    assert (job.code, job.failed_step) == (code, "Pass or fail" if code else None)
    assert job.commands[-1].startswith("::warning title=modelgate::A report could not be uploaded")


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid() != 0, reason="only root can give files away")
@pytest.mark.parametrize("folder", [".", "checkout"])
def test_a_workspace_that_belongs_to_another_user(pull, tmp_path, folder):
    pull.push({"speech/kws.tflite": "core/kws_wider.tflite"})
    git("remote", "set-url", "origin", "alias:", cwd=pull.workspace)
    (tmp_path / "work").mkdir()
    pull.workspace.rename(tmp_path / "work" / folder)
    pull.workspace = tmp_path / "work"
    subprocess.run(["chown", "-R", "1001", pull.workspace], check=True)
    # The base can be fetched only while the job's own settings still apply.
    settings = f'[url "{pull.origin.as_uri()}"]\ninsteadOf = alias:\n'
    config = write(tmp_path / "home/.gitconfig", settings)
    variables = {"HOME": config.parent, "GIT_CONFIG_GLOBAL": "", "GIT_CONFIG_NOSYSTEM": "1"}
    job = pull.run({"working-directory": f"{folder}/speech"}, environment=variables)
    assert (job.code, pull.base[:12] in job.summary) == (1, True), job.log
    assert config.read_text() == settings


def test_nested_actions_are_pinned_to_commits():
    uses = [step["uses"] for step in ACTION["runs"]["steps"] if "uses" in step]
    assert uses and all(re.fullmatch(r"actions/[\w-]+@[0-9a-f]{40}", each) for each in uses)


@pytest.mark.parametrize("workflow", WORKFLOWS, ids=lambda path: path.name)
def test_examples_use_only_inputs_that_exist(workflow):
    jobs = yaml.safe_load(workflow.read_text())["jobs"].values()
    uses = [step for job in jobs for step in job["steps"] if "/modelgate@" in step.get("uses", "")]
    assert uses and all(set(step.get("with", ())) <= set(ACTION["inputs"]) for step in uses)


def test_the_docs_list_every_input_and_output():
    page = (ROOT / "docs/pull-requests.md").read_text(encoding="utf-8")
    assert [name for name in (*ACTION["inputs"], *ACTION["outputs"]) if f"`{name}`" not in page] == []


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
def test_actionlint(tmp_path):
    """It reads an action's metadata only through a workflow that uses it by path."""
    git("init", "-q", tmp_path)
    shutil.copy(ROOT / "action.yml", tmp_path)
    for workflow in (*WORKFLOWS, ROOT / ".github/workflows/ci.yml"):
        lines = workflow.read_text().split("\n")
        local = [line.partition("OWNER/")[0] + "./" if "OWNER/" in line else line for line in lines]
        write(tmp_path / ".github/workflows" / workflow.name, "\n".join(local))
    done = subprocess.run(["actionlint"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


@pytest.mark.skipif(not shutil.which("zizmor"), reason="zizmor is not installed")
def test_zizmor(tmp_path):
    # The examples name actions by release tag, as people write them.
    config = write(tmp_path / "zizmor.yml", 'rules: {unpinned-uses: {config: {policies: {"*": ref-pin}}}}')
    options = ["--offline", "--pedantic", "--strict-collection", "--config", config]
    done = subprocess.run(["zizmor", *options, ROOT / "action.yml", *WORKFLOWS], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
