import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
import yaml

from modelgate.core.results.check import CheckResult
from modelgate.report.check import markdown
from modelgate.report.comment import api
from tests.analysis.compare.models import network
from tests.gate.repos import STRICT, WIDER, commit
from tests.report.comment import github_server
from tests.report.comment.gitlab_server import PROJECT_PATH, TOKEN, serve
from tests.report.reports import HOSTILE, check, finding, model, save
from tests.support import ROOT

MARKER = "<!-- modelgate: default -->"
FAILED = check(model("kws.tflite", finding(), change="modified"))
QUIET = check(model(change="unchanged"))


@pytest.fixture(autouse=True)
def gitlab(project, monkeypatch):
    with serve() as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def comment(run):
    def invoke(result=FAILED, *options):
        done = run("comment", save(result), *options)
        assert TOKEN not in done.out + done.err
        return done

    return invoke


def test_posts_only_news_then_updates_then_leaves_alone(gitlab, comment):
    assert "!7 gets no comment" in comment(QUIET).err
    assert comment(FAILED).code == 0
    assert gitlab.notes[0]["body"].startswith(f"{MARKER}\n### ❌ modelgate failed")
    assert "updated the comment on !7" in comment(QUIET).err
    assert "up to date" in comment(QUIET).err
    assert gitlab.writes == ["POST", "PUT"]
    assert ["modelgate passed" in note["body"] for note in gitlab.notes] == [True]


def test_keeps_its_oldest_note_and_touches_no_other(gitlab, comment):
    gitlab.add(f"{MARKER}\npasted", author=2)
    gitlab.add(f"{MARKER}\nGitLab's own", system=True)
    gitlab.add("<!-- modelgate: other -->\nanother key's")
    for _ in range(230):
        gitlab.add("chat", author=2)
    others = [note.copy() for note in gitlab.notes]
    first, _ = gitlab.add(f"{MARKER}\nold"), gitlab.add(f"{MARKER}\nby a parallel run")
    comment()
    assert (gitlab.writes, gitlab.notes) == (["PUT", "DELETE"], [*others, first])
    assert "modelgate failed" in first["body"]


def test_no_text_becomes_a_quick_action(gitlab, comment, monkeypatch):
    text = f"/merge\n/approve\r/close {HOSTILE}"
    comment(check(model(text, finding(message=text), change="added")))
    comment(CheckResult("error", (), error=text))
    monkeypatch.setattr(markdown, "render", lambda *_: "/merge\n/close\n")
    comment()
    assert (gitlab.writes, gitlab.quick_actions) == (["POST", "PUT", "PUT"], [])


@pytest.mark.parametrize(
    ("status", "body", "headers", "expected"),
    [
        (429, b"Retry later\n", {"Retry-After": "7", "RateLimit-Remaining": "0", "RateLimit-Reset": "1"}, [7, 7]),
        (429, b"Retry later\n", {"RateLimit-Remaining": "0", "RateLimit-Reset": "1020"}, [21, 21]),
        (429, {"message": {"error": "Too many"}}, {"RateLimit-Remaining": "595", "RateLimit-Reset": "1"}, [60, 120]),
        (502, b"<html>", {}, [1, 2]),
        (0, None, {}, [1, 2]),
    ],
)
@pytest.mark.parametrize("method", ["GET", "POST", "PUT"])
def test_waits_and_retries(gitlab, comment, waits, monkeypatch, method, status, body, headers, expected):
    monkeypatch.setattr(time, "time", lambda: 1000.0)
    if method == "PUT":
        gitlab.add(f"{MARKER}\nold")
    gitlab.fail(method, status, body, headers, times=2)
    assert comment().code == 0
    assert (waits, ["modelgate failed" in note["body"] for note in gitlab.notes]) == (expected, [True])


def test_a_post_that_took_effect_is_not_repeated(gitlab, comment):
    gitlab.fail("POST", 502, takes_effect=True)
    assert (comment().code, gitlab.writes) == (0, ["POST"])


def test_a_token_that_only_reads_is_a_warning(gitlab, comment):
    gitlab.scope = "read_api"
    done = comment()
    assert (done.code, gitlab.notes) == (0, [])
    assert all(words in done.err for words in ("warning", "insufficient_scope", "the scope `api`"))


@pytest.mark.parametrize(
    ("status", "body", "headers", "requests", "said"),
    [
        (503, None, {}, 4, "GitLab answered GET /api/v4/projects/5/merge_requests/7/notes with 503"),
        (429, None, {"Retry-After": "3600"}, 1, "3,600 s"),
        (401, {"message": f"Bad header: {TOKEN}"}, {}, 1, "GITLAB_TOKEN is valid"),
        (404, None, {}, 1, "can see the project"),
        (200, b"<html>", {}, 1, "not JSON. Check CI_API_V4_URL"),
        (200, [{"id": 1, "body": MARKER}], {}, 2, "names no user"),
    ],
)
def test_gives_up_with_the_cause(gitlab, comment, status, body, headers, requests, said):
    gitlab.fail("GET", status, body, headers, times=20)
    done = comment()
    assert (done.code, len(gitlab.requests)) == (2, requests)
    assert said in done.err and "GITHUB" not in done.err.upper()


def test_a_reply_that_trickles_ends_at_the_deadline(gitlab, comment, monkeypatch):
    monkeypatch.setattr(api, "_EXCHANGE_SECONDS", 0.3)
    gitlab.trickles = True
    done = comment()
    assert (done.code, "with GitLab did not end" in done.err) == (2, True)


@pytest.mark.parametrize(("status", "header", "form"), [(301, "Location", "{}"), (200, "Link", '<{}>; rel="next"')])
def test_the_token_stays_on_its_origin(gitlab, comment, status, header, form):
    with serve() as other:
        gitlab.fail("GET", status, [{}], {header: form.format(f"{other.url}/user")})
        done = comment()
    assert (done.code, other.requests, "another origin" in done.err) == (2, [], True)


@pytest.mark.parametrize(
    ("name", "value"),
    [("GITLAB_TOKEN", ""), ("GITLAB_TOKEN", "a b"), ("CI_API_V4_URL", "/api/v4"), ("CI_MERGE_REQUEST_IID", "7/..")],
)
def test_a_bad_variable_is_named(gitlab, comment, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    done = comment()
    assert (done.code, gitlab.requests, name in done.err) == (2, [], True)


def test_a_pipeline_with_no_merge_request(gitlab, comment, monkeypatch):
    monkeypatch.delenv("CI_MERGE_REQUEST_IID")
    monkeypatch.delenv("CI_MERGE_REQUEST_PROJECT_ID")
    assert (comment().code, gitlab.requests) == (0, [])
    monkeypatch.setenv("CI_PROJECT_ID", PROJECT_PATH)
    comment(FAILED, "--pr", "!12")
    assert [note["noteable_iid"] for note in gitlab.notes] == [12]


def test_a_pipeline_for_a_repository_on_github_comments_there(gitlab, comment, monkeypatch):
    with github_server.serve() as github:
        for name, value in {**github.environment, "GITHUB_TOKEN": github_server.TOKEN}.items():
            monkeypatch.setenv(name, value)
        comment(FAILED, "--pr", "3")
    assert (len(github.comments), gitlab.requests) == (1, [])


@pytest.mark.skipif(not shutil.which("bash"), reason="the recipe needs bash")
def test_the_recipe_in_the_docs(gitlab, repo, monkeypatch):
    page = (ROOT / "docs/pull-requests.md").read_text(encoding="utf-8")
    job = yaml.safe_load(page.partition("\n## GitLab")[2].partition("```yaml")[2].partition("```")[0])["modelgate"]
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"])

    def pipeline(**variables):
        script = "\n".join(line for line in job["script"] if not line.startswith("pip "))
        code = subprocess.run([shutil.which("bash"), "-ec", script], env=os.environ | variables).returncode
        quality = json.loads(Path(job["artifacts"]["reports"]["codequality"]).read_bytes())
        return code, [each["check_name"] for each in quality if each["severity"] != "info"]

    network("m.onnx")
    base = commit(STRICT)
    # The widget compares with the target branch's report.
    assert {"if": "$CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH"} in job["rules"]
    assert pipeline(CI_MERGE_REQUEST_IID="", CI_COMMIT_BRANCH="main", CI_DEFAULT_BRANCH="main") == (0, [])
    assert gitlab.requests == []
    network("m.onnx", WIDER)
    commit()
    assert pipeline(CI_MERGE_REQUEST_DIFF_BASE_SHA=base) == (1, ["max-growth"])
    assert ["max-growth" in note["body"] for note in gitlab.notes] == [True]
    assert pipeline(CI_MERGE_REQUEST_DIFF_BASE_SHA=base, GITLAB_TOKEN="") == (1, ["max-growth"])
