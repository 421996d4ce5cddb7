import json
import time

import pytest

from modelgate.core.results.check import LimitChange
from modelgate.report.comment import api
from tests.report.comment.github_server import BOT, REPOSITORY, TOKEN, serve
from tests.report.reports import HOSTILE, check, finding, model, save
from tests.support import write

MARKER = "<!-- modelgate: default -->"
FAILED = check(model("kws.tflite", finding(), change="modified"))
PASSED = check(model(change="modified"))
QUIET = check(model(change="unchanged"))


@pytest.fixture(autouse=True)
def github(project, monkeypatch):
    with serve() as server:
        event = write("event.json", json.dumps({"pull_request": {"number": 7}}))
        for name, value in {**server.environment, "GITHUB_TOKEN": TOKEN, "GITHUB_EVENT_PATH": str(event)}.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def comment(run):
    def invoke(result=FAILED, *options):
        done = run("comment", save(result), *options)
        assert TOKEN not in done.out + done.err
        return done

    return invoke


def test_posts_then_updates_then_leaves_alone(github, comment):
    assert comment(FAILED).code == 0
    assert github.comments[0]["body"].startswith(f"{MARKER}\n### ❌ modelgate failed")
    assert "updated" in comment(PASSED).err
    github.comments[0]["body"] = github.comments[0]["body"].replace("\n", "\r\n").strip()
    assert "up to date" in comment(PASSED).err
    assert github.writes == ["POST", "PATCH"]
    assert ["modelgate passed" in each["body"] for each in github.comments] == [True]
    headers = github.requests[0].headers
    assert (headers["Accept"], headers["X-GitHub-Api-Version"]) == ("application/vnd.github+json", "2022-11-28")
    assert headers["User-Agent"].startswith("modelgate/")


@pytest.mark.parametrize(
    ("login", "has_graphql"), [(BOT, True), (BOT, False), ("size-app[bot]", True), ("a-person", True)]
)
def test_finds_its_own_comment_on_a_late_page(github, comment, login, has_graphql):
    github.login, github.has_graphql = login, has_graphql
    others = [
        github.add(f"{MARKER}\npasted", "someone"),
        github.add(f"{MARKER}\nby a deleted account", None),
        github.add(f"> {MARKER}\nquoted", login),
        github.add(f"{MARKER} and more", login),
        github.add(f"{MARKER}\nanother app's", "other[bot]"),
        *(github.add("chat", "someone") for _ in range(230)),
    ]
    before, own = [each["body"] for each in others], github.add(f"{MARKER}\nold", login)
    comment()
    assert github.writes == ["PATCH"]
    assert "modelgate failed" in own["body"]
    assert [each["body"] for each in others] == before


def test_each_key_has_a_comment(github, comment):
    keys = ["a", "a b", "a%20b", "x --> <b>", HOSTILE, "k" * 70_000]
    for key in keys * 2:
        assert comment(FAILED, f"--key={key}").code == 0
    assert github.writes == ["POST"] * len(keys)
    assert all(each["body"].split("\n")[0].count(">") == 1 for each in github.comments)


def test_no_news_makes_no_comment_but_updates_an_old_one(github, comment):
    assert comment(QUIET).code == 0
    assert github.comments == []
    comment(FAILED)
    comment(QUIET)
    assert "passed: no model changed" in github.comments[0]["body"]


@pytest.mark.parametrize(
    "result",
    [
        check(model("kws.tflite", finding(), change="unchanged")),
        check(model("kws.tflite", finding(severity="warning"), change="unchanged")),
        check(model()),
        check(model(change="unchanged"), limit_changes=(LimitChange("exclude", None, "exclude: big.onnx added"),)),
    ],
    ids=["unchanged but failing", "a warning", "no base", "loosened"],
)
def test_what_counts_as_news(github, comment, result):
    comment(result)
    assert len(github.comments) == 1


def test_removes_the_repeat_that_a_parallel_run_posted(github, comment):
    first = github.add(f"{MARKER}\nold", BOT)
    github.add(f"{MARKER}\nold", BOT)
    comment()
    assert github.comments == [first]


def test_a_huge_report_is_accepted(github, comment):
    many = (model(f"{'ü' * 200}{n}", *[finding(message=HOSTILE * 9)] * 3, change="added") for n in range(300))
    assert comment(check(*many)).code == 0
    assert "900 errors" in github.comments[0]["body"]


def test_a_read_only_token_is_a_warning(github, comment, waits):
    github.can_write = False
    done = comment()
    assert (done.code, github.writes, waits) == (0, ["POST"], [])
    assert "warning" in done.err and "pull-requests: write" in done.err


@pytest.mark.parametrize(
    ("status", "message", "headers", "expected"),
    [
        (403, "", {"retry-after": "7", "x-ratelimit-remaining": "0", "x-ratelimit-reset": "1"}, [7, 7]),
        (429, "", {"x-ratelimit-remaining": "0", "x-ratelimit-reset": "1020"}, [21, 21]),
        (403, "You have exceeded a secondary rate limit.", {"x-ratelimit-remaining": "9"}, [60, 120]),
        (502, "", {}, [1, 2]),
        (0, "", {}, [1, 2]),
    ],
)
@pytest.mark.parametrize("method", ["GET", "POST"])
def test_waits_and_retries(github, comment, waits, monkeypatch, method, status, message, headers, expected):
    monkeypatch.setattr(time, "time", lambda: 1000.0)
    github.fail(method, status, {"message": message}, headers, times=2)
    assert comment().code == 0
    assert (waits, len(github.comments)) == (expected, 1)


@pytest.mark.parametrize("status", [502, 0])
def test_a_post_that_took_effect_is_not_repeated(github, comment, status):
    github.fail("POST", status, takes_effect=True)
    assert comment().code == 0
    assert github.writes == ["POST"]


def test_a_comment_that_vanished_is_looked_for_again(github, comment):
    gone = {"id": 99, "body": f"{MARKER}\nold", "user": {"login": BOT}}
    github.fail("GET", 200, [gone])
    assert comment().code == 0
    assert github.writes == ["PATCH", "POST"]


@pytest.mark.parametrize(
    ("method", "status", "body", "headers", "requests", "said"),
    [
        ("GET", 503, None, {}, 4, "503"),
        ("POST", 500, None, {}, 8, "500"),
        ("GET", 429, None, {"retry-after": "1"}, 4, "rate limited"),
        ("GET", 403, None, {"retry-after": "3600"}, 1, "3,600 s"),
        ("GET", 404, None, {}, 1, "GITHUB_REPOSITORY"),
        ("GET", 401, {"message": f"Bad header: Bearer {TOKEN}\n::error::x"}, {}, 1, "Bearer ***\\n"),
        ("POST", 422, None, {}, 2, "422"),
        ("GET", 200, b"<html>", {}, 1, "not JSON"),
        ("GET", 200, {"a": 1}, {}, 1, "not a list"),
        ("GET", 302, None, {"Location": "/api/v3/again"}, 6, "too many times"),
        ("GET", 200, [{}], {"Link": '<?page=2>; rel="next"'}, 2, "do not end"),
    ],
)
def test_gives_up_with_the_cause(github, comment, method, status, body, headers, requests, said):
    github.fail(method, status, body, headers, times=20)
    done = comment()
    assert (done.code, len(github.requests)) == (2, requests)
    assert said in done.err


def test_a_redirect_keeps_its_method_and_body(github, comment):
    github.fail("POST", 301, headers={"Location": f"{github.url}/repositories/1/issues/7/comments"})
    comment()
    assert "modelgate failed" in github.comments[0]["body"]


@pytest.mark.parametrize(("status", "header", "form"), [(307, "Location", "{}"), (200, "Link", '<{}>; rel="next"')])
def test_the_token_stays_on_its_origin(github, comment, status, header, form):
    with serve() as other:
        github.fail("GET", status, [{}], {header: form.format(f"{other.url}/repositories/1/issues/7/comments")})
        done = comment()
    assert (done.code, other.requests) == (2, [])
    assert "another origin" in done.err


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("GITHUB_TOKEN", ""),
        ("GITHUB_TOKEN", f"{TOKEN}\nmore"),
        ("GITHUB_REPOSITORY", ""),
        ("GITHUB_REPOSITORY", "a/.."),
        ("GITHUB_API_URL", "/api/v3"),
        ("GITHUB_EVENT_PATH", ""),
        ("GITHUB_EVENT_PATH", "absent.json"),
    ],
)
def test_a_bad_variable_is_named(github, comment, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    done = comment()
    assert (done.code, github.requests) == (2, [])
    assert name in done.err


def test_an_event_with_no_pull_request(github, comment):
    write("event.json", json.dumps({"merge_group": {"head_sha": "a" * 40}}))
    assert (comment().code, github.requests) == (0, [])
    comment(FAILED, "--pr", "12")
    assert [each["number"] for each in github.comments] == [12]


def test_a_forks_pull_request_is_found_by_its_head(github, run):
    def pull(number, sha="a" * 40, repository="fork/speech", ref="wider"):
        return {"number": number, "head": {"sha": sha, "ref": ref, "repo": repository and {"full_name": repository}}}

    head = {"head_sha": "a" * 40, "head_branch": "wider", "head_repository": {"full_name": "fork/speech"}}
    write("event.json", json.dumps({"workflow_run": {"event": "pull_request", "pull_requests": [], **head}}))
    report = write("report.json", json.dumps({**FAILED.to_dict(), "pr": 1, "pull_request": {"number": 1}}))
    github.pulls = [pull(1, repository=REPOSITORY), pull(2, repository=None), pull(3, ref="other")]
    github.pulls += [pull(number, sha="b" * 40) for number in range(4, 120)]
    assert (run("comment", report).code, github.comments) == (0, [])
    github.pulls.append(pull(120))
    run("comment", report)
    assert [each["number"] for each in github.comments] == [120]
    assert "fork's own report" in github.comments[0]["body"]


@pytest.mark.parametrize(("status", "words"), [(200, "nested too deeply"), (422, "422")])
def test_a_reply_that_is_nested_too_deeply(github, comment, status, words):
    github.fail("GET", status, b"[" * 200_000)
    done = comment()
    assert (done.code, words in done.err) == (2, True)


def test_a_reply_that_trickles_ends_at_the_deadline(github, comment, monkeypatch):
    monkeypatch.setattr(api, "_EXCHANGE_SECONDS", 0.3)
    github.trickles = True
    done = comment()
    assert (done.code, "did not end" in done.err) == (2, True)
