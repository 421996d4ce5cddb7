import json
import shlex
from types import SimpleNamespace

import pytest

from tests.analysis.compare.models import network
from tests.gate.repos import GROWTH, STRICT, WIDER, commit
from tests.support import git, write


@pytest.fixture
def ci(repo, monkeypatch):
    """A pull request that grows m.onnx, while main went on and grew other.onnx."""
    network("m.onnx")
    network("other.onnx")
    fork = commit(STRICT)
    network("other.onnx", WIDER)
    main = commit()
    git("switch", "--create", "topic", fork)
    before = commit()
    network("m.onnx", WIDER)
    head = commit()
    git("switch", "--create", "trial", main)
    git("merge", "--no-edit", head)

    def check_out(branch, event=None, payload=None, depth=("--depth=1",), **variables):
        git("clone", *depth, "--single-branch", "--branch", branch, repo.as_uri(), repo.with_name("clone"))
        monkeypatch.chdir(repo.with_name("clone"))
        if event:
            path = write(repo.with_name("event.json"), json.dumps(payload))
            variables |= {"GITHUB_EVENT_NAME": event, "GITHUB_EVENT_PATH": str(path), "GITHUB_SHA": merge}
        for name, value in variables.items():
            monkeypatch.setenv(name, value)

    merge = git("rev-parse", "HEAD")
    # `base.sha` lags behind main.
    pull = {"pull_request": {"head": {"sha": head}, "base": {"sha": fork, "ref": "main"}}}
    return SimpleNamespace(fork=fork, main=main, before=before, merge=merge, pull=pull, check_out=check_out)


def push(before, ref="topic"):
    return {"before": before, "ref": f"refs/heads/{ref}", "repository": {"default_branch": "main"}}


def blames_only_this_change(done, base):
    assert (done.json["base_commit"], done.rules) == (base, [GROWTH])
    assert done.changes == {"m.onnx": "modified", "other.onnx": "unchanged"}


def test_a_pull_requests_merge_commit(ci, check, run):
    ci.check_out("trial", "pull_request", ci.pull)
    assert "fetch-depth: 0" in run("check", "--base", "origin/main").err
    blames_only_this_change(check("--base", "auto"), ci.main)
    blames_only_this_change(check("--base", ci.main), ci.main)


@pytest.mark.parametrize("depth", [("--depth=1",), ()])
def test_a_pull_requests_own_tip(ci, check, depth):
    ci.check_out("topic", "pull_request", ci.pull, depth)
    blames_only_this_change(check("--base", "auto"), ci.fork)
    assert depth or git("rev-parse", "--is-shallow-repository") == "false"


def test_a_merge_queue(ci, check):
    ci.check_out("trial", "merge_group", {"merge_group": {"base_sha": ci.main}})
    blames_only_this_change(check("--base", "auto"), ci.main)


@pytest.mark.parametrize("before", [None, "0" * 40, "1" * 40])
def test_a_push_a_new_branch_and_a_force_push(ci, check, before):
    ci.check_out("topic", "push", push(before or ci.before))
    blames_only_this_change(check("--base", "auto"), ci.fork if before else ci.before)


@pytest.mark.parametrize(("branch", "kind"), [("topic", "detached"), ("trial", "merged_result")])
def test_a_gitlab_merge_request(ci, check, branch, kind):
    ci.check_out(branch, CI_MERGE_REQUEST_DIFF_BASE_SHA=ci.fork, CI_MERGE_REQUEST_EVENT_TYPE=kind)
    blames_only_this_change(check("--base", "auto"), ci.fork if kind == "detached" else ci.main)


def test_a_merge_train_that_fast_forwards(ci, check):
    git("rebase", "main", "topic")
    write("README.md", "The second commit changes no model.")
    commit()
    train = {"CI_MERGE_REQUEST_EVENT_TYPE": "merge_train", "CI_MERGE_REQUEST_TARGET_BRANCH_SHA": ci.main}
    ci.check_out("topic", CI_MERGE_REQUEST_DIFF_BASE_SHA=ci.fork, **train)
    blames_only_this_change(check("--base", "auto"), ci.main)


def test_outside_ci_the_base_is_where_the_branch_left_the_default_one(ci, check):
    git("switch", "topic")
    blames_only_this_change(check("--base", "auto"), ci.fork)


@pytest.mark.parametrize("event", ["schedule", "workflow_dispatch"])
def test_an_event_without_a_base_fetches_the_default_branch(ci, check, event):
    ci.check_out("topic", event, push(None))
    blames_only_this_change(check("--base", "auto"), ci.fork)


@pytest.mark.parametrize(("branch", "event"), [("topic", None), ("main", "push"), ("main", "pull_request_target")])
def test_with_no_base_at_all_a_base_rule_is_unchecked(ci, check, branch, event):
    ci.check_out(branch, event, push("1" * 40, "main") | ci.pull)
    done = check("--base", "auto")
    assert (done.code, done.json["base_commit"], set(done.changes.values())) == (1, None, {None})
    assert {each["kind"] for each in done.json["findings"]} == {"unchecked"}
    write("modelgate.yaml", "rules: {max-params: 1M}")
    done = check("--base", "auto")
    assert (done.code, "the base rules are skipped" in done.json["notes"][0]) == (0, True)


@pytest.mark.parametrize("event", ["pull_request", "push"])
def test_a_remote_that_does_not_answer_is_exit_2(ci, run, event):
    ci.check_out("trial", event, push(ci.main) | ci.pull)
    git("remote", "set-url", "origin", "../nowhere")
    done = run("check", "--base", "auto")
    assert (done.code, "fetch-depth: 0" in done.err) == (2, True)


def test_a_partial_clone(ci, check):
    git("config", "uploadpack.allowFilter", "true")
    ci.check_out("trial", "pull_request", ci.pull, ("--depth=1", "--filter=blob:none"))
    blames_only_this_change(check("--base", "auto"), ci.main)


def push_to(ci, host, before, forced, depth=("--depth=1",), branch="topic"):
    if host == "github":
        ci.check_out(branch, "push", push(before, branch) | {"forced": forced}, depth)
    else:
        names = {"CI_COMMIT_BRANCH": branch, "CI_DEFAULT_BRANCH": "main"}
        ci.check_out(branch, depth=depth, GITLAB_CI="true", CI_COMMIT_BEFORE_SHA=before, **names)


@pytest.mark.parametrize("host", ["github", "gitlab"])
@pytest.mark.parametrize("depth", [("--depth=1",), ()])
def test_a_rebased_branch_is_not_blamed_for_what_main_gained(ci, check, host, depth):
    old_tip = git("rev-parse", "topic")
    # So that the server still has it.
    git("update-ref", "refs/kept", old_tip)
    git("rebase", "main", "topic")
    push_to(ci, host, old_tip, True, depth)
    # As an earlier job on this runner left it.
    git("fetch", *depth, "origin", f"{ci.fork}:refs/remotes/origin/main")
    blames_only_this_change(check("--base", "auto"), ci.main)


@pytest.mark.parametrize("host", ["github", "gitlab"])
def test_a_push_of_several_commits_is_compared_with_the_old_tip(ci, check, host):
    git("switch", "topic")
    commit()
    push_to(ci, host, ci.before, False)
    blames_only_this_change(check("--base", "auto"), ci.before)


def test_a_force_push_to_main_is_compared_with_the_old_tip(ci, check):
    git("branch", "--force", "main", "topic")
    push_to(ci, "github", ci.main, True, branch="main")
    assert check("--base", "auto").json["base_commit"] == ci.main


def test_another_users_repository_gets_gits_own_remedy(ci, run, check, monkeypatch, tmp_path):
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    done = run("check", "--base", "main")
    assert (done.code, "belongs to another user" in done.err, "--baseline" in done.err) == (2, True, False)
    git(*shlex.split(done.err.split("`")[1])[1:])
    blames_only_this_change(check("--base", "main"), ci.main)
