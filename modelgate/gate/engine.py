"""The stages in a row. Only frozen values pass between them."""

from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace

from modelgate.core import progress
from modelgate.core.errors import ModelgateError
from modelgate.core.results.check import CheckResult
from modelgate.formats import loading
from modelgate.gate.evaluation import evaluate
from modelgate.gate.judging import judge
from modelgate.gate.overwriting import require_replaceable
from modelgate.gate.pairing import Base
from modelgate.gate.request import Request
from modelgate.gate.selection import Selection, select
from modelgate.gate.shortening import within_limits
from modelgate.gate.whole import evaluate_set
from modelgate.sources import content


def check(paths: Sequence[str], request: Request) -> CheckResult:
    commit, notes = None, []
    if request.save_baseline:
        require_replaceable(request.save_baseline, request.config, *paths)
    if request.base is not None:
        from modelgate.gate.ci import base_commit

        found = base_commit.resolve(request.base)
        if isinstance(found, str):
            commit = found
        else:
            notes.append(
                f"no base commit{'' if request.baseline else ', so the base rules are skipped'}: {found.reason}"
            )
    selection = select(paths, request.config)
    if request.fetch and _fetch_archives(selection, request, commit):
        selection = select(paths, request.config)
    result = run(selection, request, commit)
    if not result.models:
        where = "the current folder" if list(paths) == ["."] else ", ".join(paths) or "an empty list of paths"
        raise ModelgateError(
            f"nothing to check: no model was found in {where}. "
            "What git ignores or the config excludes is passed over: name such a model, or give it a `models` entry."
            + "".join(
                f" Also, {each}."
                for each in (*result.notes, *(each.message for each in result.findings if each.subject not in paths))
            )
        )
    return within_limits(replace(result, notes=(*notes, *result.notes)))


def run(selection: Selection, request: Request, commit: str | None) -> CheckResult:
    with closing(_base(selection, request, commit)) as base:
        pairs, evaluated = base.pair([*selection.models, *selection.errors]), []
        with progress.track("checking", len(selection.models)) as advance:
            for path in selection.models:
                evaluated.append(evaluate(selection, path, pairs[path], request))
                base.release()
                advance(1)
        whole = evaluate_set(selection, base, pairs, evaluated, request)
    result = replace(judge(whole, request.strict), base_commit=commit, baseline=request.baseline)
    # A name may be that of a model which was not read.
    if result.models and all(each.format for each in result.models) and request.policy.shapes_must_fit:
        loading.require_used(request.input_shapes, [port for each in evaluated for port in each.inputs])
    if request.save_baseline and result.models:
        from modelgate.gate.history import baseline

        note = baseline.save(request.save_baseline, result, [each.snapshot for each in evaluated if each.snapshot])
        result = replace(result, notes=(*result.notes, note))
    return result


def _fetch_archives(selection: Selection, request: Request, commit: str | None) -> bool:
    """Which models an archive holds is only known once it is here. Returns whether any was asked for."""
    around = (next(iter(selection.tree.containers(f"{path}/")), None) for path in selection.models)
    closed = [path for path in dict.fromkeys(around) if path and content.pointer_in(selection.tree.stored(path))]
    if closed:
        with closing(_base(selection, request, commit)) as base:
            for path, old in base.pair(closed).items():
                with suppress(ModelgateError):
                    if request.save_baseline or not old.is_same_pointer(selection.configs.settings_for(path)):
                        selection.tree.fetching().file(path)
    return bool(closed)


def _base(selection: Selection, request: Request, commit: str | None) -> Base:
    if not (commit or request.baseline):
        return Base()
    from modelgate.gate.history.history import History

    return History(selection, request, commit)
