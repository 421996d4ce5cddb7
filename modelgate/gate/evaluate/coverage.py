"""This module warns about what a run did not look at, or looked at and found no model in."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from modelgate.core import display
from modelgate.core.errors import ModelgateError, PointerError, ReadError, UnknownFormatError
from modelgate.core.results.check import Finding
from modelgate.formats.registry import has_model_name
from modelgate.gate.evaluate.model import Evaluated
from modelgate.gate.evaluate.plan import Plan
from modelgate.gate.select.selection import entry_error
from modelgate.sources.paths import relative

# The name that stands in for a rule. No config turns these warnings off, but `exclude` removes their causes.
COVERAGE = "coverage"
# For each kind of gap, its description and the remedy.
_GAPS = {
    "sparse": ("outside the sparse checkout", "Add it with `git sparse-checkout add`, or exclude it."),
    "submodule": ("a submodule that is not initialised", "Check out with `submodules: true`, or exclude it."),
    "unreadable": ("a folder that cannot be opened", "Check its permissions, or exclude it."),
    "link": ("a link to a folder elsewhere", "Name it, give it an entry, or exclude it."),
    "unlisted": ("a DVC folder whose listing is not here", "If it holds no model, exclude it."),
    "pointer": ("a DVC file that cannot be read", "Restore it, or exclude it."),
}


class Coverage(NamedTuple):
    errors: dict[str, ModelgateError]
    findings: list[Finding]
    notes: list[str]


def survey(plan: Plan, evaluated: Sequence[Evaluated], listed: Collection[str]) -> Coverage:
    """Returns warnings about the files and folders that the run could not check.

    `listed` has every path that the report names: the models, their files, and the errors.
    """
    found = Coverage({}, [], [])
    passed_over = {
        model.path: model.passed_over for model in evaluated if model.passed_over and model.path not in listed
    }
    for pattern, matches in plan.selection.matches.items():
        if matches and all(match in passed_over for match in matches):
            causes = "; ".join(f"{match}: {passed_over[match].cause}" for match in matches[:2])
            place, error = entry_error(pattern, f"matches no model ({causes}). Correct it, or set `opaque: true`.")
            found.errors[place] = error
    found.findings.extend(_warnings(plan, evaluated, listed))
    for path, reason in passed_over.items():
        if isinstance(reason, UnknownFormatError):
            message = f"{path} is named like a model, but is damaged or in a format that modelgate does not know"
            found.findings.append(_warning(path, message, "Restore it, exclude it, or give it `opaque: true`."))
    if pointers := [path for path, reason in passed_over.items() if isinstance(reason, PointerError)]:
        found.notes.append(f"not known to be models, as only their pointers are here: {display.listing(pointers, 6)}")
    _add_gaps(found, plan, listed)
    return found


def _warnings(plan: Plan, evaluated: Sequence[Evaluated], listed: Collection[str]) -> Iterator[Finding]:
    for folder in plan.selection.typed_folders:
        if not any(relative(path, folder) for path in listed):
            yield _warning(folder, f"no model was found in {folder}", "Check the path, and what is ignored there.")
    if message := plan.pairing.mismatch([model.path for model in evaluated if model.result]):
        yield _warning(None, message, "Check the models under the paths that they have there.")


def _add_gaps(found: Coverage, plan: Plan, listed: Collection[str]) -> None:
    unchanged: dict[str, list[str]] = {}
    for path, why, detail in plan.selection.gaps:
        if why == "link" and any(relative(other, path) for other in listed):
            continue
        (cause, remedy), commit = _GAPS[why], plan.pairing.commit
        changed = commit.changed_under(path) if commit else []
        if why == "unlisted" and changed:
            found.errors[path] = ReadError(path, f"it changed, and is {cause}", f"{detail} {remedy}")
        elif why == "pointer":
            found.errors[path] = ReadError(path, detail, remedy)
        elif models := list(filter(has_model_name, changed)) if why in ("sparse", "unreadable") else []:
            where = cause if why == "sparse" else f"in {cause}"
            found.errors.update({model: ReadError(model, f"it changed, but lies {where}", remedy) for model in models})
        elif changed or why == "unreadable":
            message = f"{path}{' changed, and' if changed else ''} was not searched: it is {cause}"
            found.findings.append(_warning(path, message, remedy))
        else:
            unchanged.setdefault(why, []).append(path)
    for kind, paths in unchanged.items():
        found.notes.append(f"not looked at, being {_GAPS[kind][0]}: {display.listing(paths, 6)}")


def _warning(subject: str | None, message: str, remedy: str) -> Finding:
    return Finding(COVERAGE, "unchecked", "warning", subject, message, details=(remedy,))
