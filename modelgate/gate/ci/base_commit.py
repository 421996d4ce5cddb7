"""This module resolves `--base` to a commit that this clone has, fetching it if need be."""

from typing import NamedTuple

from modelgate.core.errors import ModelgateError
from modelgate.gate.ci import event as events
from modelgate.gate.ci.event import Event
from modelgate.sources import git

AUTO = "auto"
# History holds old models, so it is fetched in steps. The last is git's own number for all of it.
_DEPTHS = (20, 200, 2**31 - 1)
_USUAL_DEFAULTS = ("main", "master")
_FULL_HISTORY = "Check out the full history (`fetch-depth: 0`, `GIT_DEPTH: 0`)"


class NoBase(NamedTuple):
    reason: str


def is_first_commit() -> bool:
    """Says whether HEAD has no parent, so that there was never anything to compare with."""
    return git.commit_id("HEAD") is not None and not _parents()


class Guess(NamedTuple):
    """The commit at which HEAD left the default branch, used as the base when no CI event names one."""

    commit: str
    branch: str

    @property
    def is_head(self) -> bool:
        return self.commit == git.commit_id("HEAD")


def resolve(revision: str) -> str | Guess | NoBase:
    event = events.current() if revision == AUTO else None
    if revision == AUTO and event is None:
        return _guess(None) or NoBase("this is no GitHub or GitLab job, and no default branch was found")
    if event and event.optional and not (event.commit or event.branch or event.may_be_rewritten):
        return _guess(event) or NoBase(f"{event.title} has none, and no default branch was found")
    if event and event.optional and not (event.commit or event.branch):
        return NoBase(f"{event.title} has none")
    if complaint := git.attempt("rev-parse", "--verify", "HEAD"):
        if problem := git.ownership_problem():
            raise ModelgateError(f"--base: {problem}")
        raise ModelgateError(
            f"--base needs a git repository with a commit ({complaint}). Run it in one, or use `--baseline FILE`."
        )
    return _of_event(event) if event else _merge_base(revision)


def _guess(event: Event | None) -> Guess | None:
    if git.commit_id("HEAD") is None:
        return None
    remote = _remote()
    known = git.ask_text("symbolic-ref", "--quiet", "--short", f"refs/remotes/{remote}/HEAD")
    named = (event and event.default_branch) or (known and known.removeprefix(f"{remote}/"))
    for branch in [named] if named else _USUAL_DEFAULTS:
        found = _known_fork_point(branch) or git.ask_text("merge-base", f"refs/heads/{branch}", "HEAD")
        # Only a CI job fetches: its clone is mostly shallow, and is nobody's own.
        if found := found or (event and _fetched_fork_point(branch, git.commit_id("HEAD") or "HEAD")[0]):
            return Guess(found, branch)
    return None


def _merge_base(revision: str) -> str:
    commit = git.commit_id(revision)
    if commit and (found := git.ask_text("merge-base", commit, "HEAD")):
        return found
    # A shallow clone hides even HEAD's own parents from merge-base.
    if commit and commit in _parents():
        return commit
    cause = "it has no commit in common with HEAD" if commit else "this clone has no such commit"
    if _is_shallow():
        raise ModelgateError(f"--base {revision}: {cause}, and is shallow. {_FULL_HISTORY}, or use `--base auto`.")
    raise ModelgateError(f"--base {revision}: {cause}. Check the name, or `git fetch` it.")


def _of_event(event: Event) -> str | NoBase:
    head, parents = git.commit_id("HEAD"), _parents()
    commit, branch = event.commit, event.branch
    # The pull request's own tip may be a merge too.
    if parents[1:] and head != event.head and (event.merge in (head, "HEAD") or parents[1:] == [event.head]):
        commit, branch = parents[0], None
    elif event.needs_head and head != event.head:
        return NoBase(f"{event.title} checks out the target branch, not the change; use `pull_request`")
    if commit and branch and event.may_be_rewritten and not _is_ancestor(commit):
        # After a rebase the old tip lacks what the default branch has gained, and this push would be blamed for that.
        # The search deepens the history, which may show that the old tip is an ancestor after all.
        found = _fetched_fork_point(branch, head or "HEAD")[0] or _known_fork_point(branch)
        if found and not _is_ancestor(commit):
            return found
    complaint: str | None = "it names no commit"
    if commit:
        complaint = None if git.commit_id(commit) else _fetch(1, commit)
        if complaint is None:
            return commit
    if branch:
        if found := _known_fork_point(branch):
            return found
        found, complaint = _fetched_fork_point(branch, head or "HEAD")
        if found:
            return found
    # After a force push, a server may no longer have `before`. Any other failure must not skip the rules.
    if event.optional and _remote_answers():
        return NoBase(f"the commit before {event.title} cannot be had ({complaint})")
    raise ModelgateError(
        f"--base auto cannot get the base of {event.title} ({complaint}). "
        f"{_FULL_HISTORY}, or leave git its credentials (`persist-credentials: true`)."
    )


def _is_ancestor(commit: str) -> bool:
    return commit in _parents() or git.ask("merge-base", "--is-ancestor", commit, "HEAD") is not None


def _known_fork_point(branch: str) -> str | None:
    """Returns where HEAD left the branch as this clone last saw it. On a runner that keeps clones, that can be old."""
    return git.ask_text("merge-base", f"refs/remotes/{_remote()}/{branch}", "HEAD")


def _fetched_fork_point(branch: str, head: str) -> tuple[str | None, str | None]:
    """Returns where HEAD left the remote's branch, or why that cannot be found."""
    have = int(git.ask_text("rev-list", "--count", "HEAD") or 0)
    # A smaller depth than the clone has would cut its history.
    for depth in (depth for depth in _DEPTHS if depth > have):
        if complaint := _fetch(depth, f"refs/heads/{branch}", *([head] if _is_shallow() else [])):
            return None, complaint
        if found := git.ask_text("merge-base", "FETCH_HEAD", "HEAD"):
            return found, None
        if not _is_shallow():
            break
    return None, f"HEAD has no commit in common with {branch}"


def _fetch(depth: int, *wanted: str) -> str | None:
    # A depth would turn a full clone into a shallow one.
    options = ["--no-tags", "--no-recurse-submodules", *([f"--depth={depth}"] if _is_shallow() else [])]
    return git.attempt("fetch", *options, "--end-of-options", _remote(), *wanted)


def _remote() -> str:
    remotes = (git.ask_text("remote") or "").split()
    return "origin" if "origin" in remotes or not remotes else remotes[0]


def _remote_answers() -> bool:
    return git.attempt("ls-remote", "--end-of-options", _remote(), "HEAD") is None


def _is_shallow() -> bool:
    return git.ask_text("rev-parse", "--is-shallow-repository") == "true"


def _parents() -> list[str]:
    """Returns HEAD's parents, read from the commit's own text, which a shallow clone does not cut."""
    header = (git.ask("cat-file", "commit", "HEAD") or b"").partition(b"\n\n")[0]
    return [line[7:].decode() for line in header.split(b"\n") if line.startswith(b"parent ")]
