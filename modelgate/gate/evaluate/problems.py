"""This module runs one rule and prepares its problems for judging: they are first ignored, then grouped."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from modelgate.config.settings import RuleSetting
from modelgate.core import display
from modelgate.core.errors import Location, NotApplicableError, NotFetchedError, PluginError, our_bug
from modelgate.core.options import globs
from modelgate.core.results.check import Budget, Skipped
from modelgate.rules.rule import Note, Outcome, Problem, Said, Scored, Timed

if TYPE_CHECKING:
    from modelgate.core.results.diff import Behaviour

_MOST_UNGROUPED, _MOST_EXAMPLES, _MOST_NAMED = 10, 3, 6
# The subject of a group of subjects that are only numbers. A bare `*`, once ignored, would hide every later finding.
_NUMBERED = "numbered"


class Ignore(NamedTuple):
    """One glob under a rule's `ignore`."""

    rule: str
    location: Location
    glob: str


class RuleResult(NamedTuple):
    """What one rule said of one model, or of one set of them."""

    rule: str
    problems: Sequence[Problem] = ()
    budgets: Sequence[Budget] = ()
    skipped: Sequence[Skipped] = ()
    # Whether each `ignore` glob matched a problem.
    ignores: Mapping[Ignore, bool] = {}
    # What it measured, for the report.
    measured: Sequence[Behaviour | Scored | Timed] = ()
    notes: Sequence[str] = ()
    # Whether the rule was skipped because it could not be answered, which the report must say, and not because it does
    # not apply.
    is_unanswered: bool = False
    # The `ignore` globs that matched problems, all of them doubtful, and so by default only warnings.
    ignored_doubts: Sequence[str] = ()


def skip(setting: RuleSetting, reason: str) -> RuleResult:
    return RuleResult(setting.rule.name, skipped=[Skipped(setting.rule.name, reason)])


def run_rule(setting: RuleSetting, check: Callable[[], Outcome]) -> RuleResult:
    """Calls a rule's check. Whatever keeps the rule from answering becomes a skip or an `unchecked` problem."""
    outcome: list[Said] = []
    skipped = []
    try:
        # Problems are taken one at a time, to keep what a rule found before it met a part that does not apply.
        for item in check():
            outcome.append(item)
    except NotApplicableError as reason:
        if setting.demanded and not setting.is_default:
            outcome.append(Problem(f"{reason}; take the rule out of this model's entry", unchecked=True))
        elif not outcome:
            return skip(setting, str(reason))
        else:
            skipped.append(Skipped(setting.rule.name, str(reason)))
    except NotFetchedError as error:
        outcome.append(Problem(f"{error.cause}. {error.remedy}", unchecked=True))
    except PluginError as error:
        message = f"the plugin {setting.rule.plugin} failed ({error}); mend it, or turn the rule off"
        outcome.append(Problem(message, unchecked=True, doubtful=True))
    except Exception as error:
        outcome.append(Problem(f"{our_bug(error)}; please report it", unchecked=True, doubtful=True))
    problems = [item for item in outcome if isinstance(item, Problem)]
    subjects = {subject for problem in problems for subject in _subjects(problem)}
    matches = {
        Ignore(setting.rule.name, glob.location, glob.text): globs.select(subjects, glob.text)
        for glob in setting.ignore
    }
    ignored = set[str]().union(*matches.values())
    certain = {subject for problem in problems if not problem.doubtful for subject in _subjects(problem)}
    kept = [problem for problem in problems if ignored.isdisjoint(_subjects(problem))]
    # Nobody asked for a default rule, so a sound model must not fail for what cannot be known of it.
    unanswered = [problem for problem in kept if problem.unchecked and not problem.doubtful and setting.is_default]
    left_out = set(map(id, unanswered))
    kept = [problem for problem in kept if id(problem) not in left_out]
    skipped += [Skipped(setting.rule.name, problem.message) for problem in unanswered]
    budgets = [item for item in outcome if isinstance(item, Budget)]
    kept = list(_grouped(list(_merged(kept))))
    skipped += [item for item in outcome if isinstance(item, Skipped)]
    measured = [item for item in outcome if not isinstance(item, Problem | Budget | Skipped | Note)]
    notes = [item.text for item in outcome if isinstance(item, Note)]
    # An ignore may be there for what could not be looked at.
    is_partial = any(problem.unchecked for problem in (*kept, *unanswered))
    used = {ignore: bool(found) or is_partial for ignore, found in matches.items()}
    return RuleResult(
        setting.rule.name,
        problems=kept,
        budgets=budgets,
        skipped=skipped,
        ignores=used,
        measured=measured,
        notes=notes,
        is_unanswered=bool(unanswered),
        ignored_doubts=[ignore.glob for ignore, found in matches.items() if found and certain.isdisjoint(found)],
    )


def _subjects(problem: Problem) -> tuple[str, ...]:
    if problem.subject is None:
        return ()
    if problem.group:
        return problem.subject, problem.group
    return (problem.subject, _NUMBERED) if problem.series and problem.subject.isdecimal() else (problem.subject,)


def _merged(problems: Sequence[Problem]) -> Iterator[Problem]:
    """Merges the problems that share a group into one, with the first few as its details."""
    groups: dict[tuple[str | int, bool], list[Problem]] = {}
    for index, problem in enumerate(problems):
        groups.setdefault((problem.group or index, problem.doubtful), []).append(problem)
    for (group, doubtful), (first, *others) in groups.items():
        if not others:
            yield first
            continue
        examples = [problem.message for problem in (first, *others[: _MOST_EXAMPLES - 1])]
        if rest := [problem.subject or "" for problem in others[_MOST_EXAMPLES - 1 :]]:
            examples.append(f"also: {display.listing(rest, _MOST_NAMED)}")
        shared = (line for line in first.details if line in others[-1].details)
        of_companion = any(problem.of_companion for problem in (first, *others))
        message = f"{len(others) + 1:,} {group}"
        yield Problem(message, str(group), (*examples, *shared), doubtful=doubtful, of_companion=of_companion)


def _grouped(problems: Sequence[Problem]) -> Iterator[Problem]:
    """Merges a long series of problems whose subjects differ only in their numbers, such as `layer.*.bias`."""
    sizes = Counter(problem.series for problem in problems)
    groups: dict[tuple[str | None, bool, str | int], list[Problem]] = {}
    for place, problem in enumerate(problems):
        is_many = problem.series and sizes[problem.series] > _MOST_UNGROUPED
        groups.setdefault(
            (problem.series, problem.doubtful, re.sub(r"\d+", "*", problem.subject or "") if is_many else place), []
        ).append(problem)
    for (*_, pattern), (first, *others) in groups.items():
        subject = str(pattern) if str(pattern).strip("*") else _NUMBERED
        more = f"and {len(others):,} more like it, together the subject {display.shorten(subject)}"
        yield first._replace(subject=subject, details=(more, *first.details)) if others else first
