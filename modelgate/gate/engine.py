"""The stages in a row. Only frozen values pass between them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace

from modelgate.core import cores, progress
from modelgate.core.errors import ModelgateError
from modelgate.core.results.check import LOOSENED, CheckResult
from modelgate.formats import loading
from modelgate.gate import waiving
from modelgate.gate.coverage import COVERAGE
from modelgate.gate.evaluation import Evaluated, evaluate
from modelgate.gate.inheriting import follow_renames
from modelgate.gate.judging import judge
from modelgate.gate.pairing import Base, OldModel
from modelgate.gate.request import HOOK, Request
from modelgate.gate.selection import Selection, select
from modelgate.gate.shortening import within_limits
from modelgate.gate.whole import Whole, evaluate_set, totals_due
from modelgate.sources import content, git
from modelgate.sources.paths import given
from modelgate.sources.urls import is_url, without_secrets

# Fewer would not pay for starting one.
_MODELS_PER_WORKER = 16


def check(paths: Sequence[str], request: Request) -> CheckResult:
    commit, notes, paths = None, [], [path and (given(path) if "://" in path else path) for path in paths]
    if request.against is not None and (request.baseline or not request.against):
        raise ModelgateError("`--against` takes a path or a URL, and no `--baseline` beside it.")
    request = request._replace(against=request.against and given(request.against))
    if request.save_baseline:
        from modelgate.gate.overwriting import require_replaceable

        require_replaceable(
            request.save_baseline,
            request,
            [*paths, *request.plugins, *filter(None, (request.config, request.policy, request.against))],
        )
    if request.base is not None:
        from modelgate.gate.ci import base_commit

        found = base_commit.resolve(request.base)
        if isinstance(found, str):
            commit = found
        elif isinstance(found, base_commit.Guess):
            commit = found.commit
            notes.append(f"no event gives a base, so it is where HEAD left {found.branch}")
            # On that branch itself nothing has changed, and the run is meant to check all that is there.
            request = request._replace(reads_unchanged=commit == git.commit_id("HEAD"))
        elif request.baseline or request.against:
            notes.append(f"no base commit: {found.reason}")
        else:
            notes.append(f"no base commit, so the base rules are skipped: {found.reason}")
            request = request._replace(lacks_base=None if base_commit.is_first_commit() else found.reason)
    selections = _select(paths, request, commit)
    if request.fetch and any([_fetch_archives(each, request, commit) for each in selections]):  # noqa: C419
        selections = _select(paths, request, commit)
    result = run(selections, request, commit)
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


def _select(paths: Sequence[str], request: Request, commit: str | None) -> list[Selection]:
    return [select(paths, configs) for configs in request.configs(commit)]


def run(selections: Sequence[Selection], request: Request, commit: str | None) -> CheckResult:
    """The second selection, if there is one, is the policy's."""
    configs = selections[0].configs
    # A plugin that does not load stops the run once, and not each model.
    configs.catalog.covering(())
    whole, evaluated = _evaluate(selections[0], request, commit)
    for selection in selections[1:]:
        from modelgate.gate import policy

        selection.configs.for_path(".")
        # The repository's run has explained each change already.
        quick = request.mode._replace(measures_changes=False, most_digested_bytes=HOOK.most_digested_bytes)
        theirs, more = _evaluate(policy.widened(selection, whole), request._replace(mode=quick), commit)
        whole, evaluated = policy.joined(whole, theirs, without_secrets(request.policy or "")), [*evaluated, *more]
    result = judge(whole, request, commit)
    names = {each.rule for owner in result.owners for each in owner.findings} - {COVERAGE, LOOSENED}
    known = configs.catalog.covering(names)
    result = replace(result, plugin_rules={name: known[name].docs for name in sorted(names) if known[name].plugin})
    # A name may be that of a model which was not read.
    if result.models and all(each.format for each in result.models) and request.mode.shapes_must_fit:
        loading.require_used(request.input_shapes, [port for each in evaluated for port in each.inputs])
    if request.save_baseline and result.models:
        from modelgate.gate.history import baseline

        snapshots = [each.snapshot for each in evaluated if each.snapshot]
        note = baseline.save(request.save_baseline, result, snapshots, compared_with=request.baseline)
        result = replace(result, notes=(*result.notes, note))
    return result


def _evaluate(selection: Selection, request: Request, commit: str | None) -> tuple[Whole, list[Evaluated]]:
    with closing(_base(selection, request, commit)) as base:
        pairs, evaluated = base.pair([*selection.models, *selection.errors]), []
        followed = follow_renames(selection, {path: old.path for path, old in pairs.items()})
        selection = selection._replace(notes=(*selection.notes, *followed))
        with progress.track("checking", len(selection.models)) as advance:
            for each in _each_model(selection, base, pairs, request):
                evaluated.append(each)
                advance(1)
        whole = evaluate_set(selection, base, pairs, evaluated, request)
        whole, due = totals_due(whole, selection)
        if due:
            from modelgate.gate import totals

            whole = totals.add(whole, due, selection, base, evaluated, request)
    return waiving.apply(whole, selection), evaluated


def _each_model(
    selection: Selection, base: Base, pairs: Mapping[str, OldModel], request: Request
) -> Iterator[Evaluated]:
    def work(path: str) -> Evaluated:
        found = evaluate(selection, path, pairs[path], request)
        base.release()
        return found

    paths = list(selection.models)
    count = min(cores.usable(), len(paths) // _MODELS_PER_WORKER) if _can_be_shared(selection, request) else 1
    if count < 2:
        yield from map(work, paths)
        return
    from modelgate.gate import workers

    # No two may share the blobs that were written out.
    base.close()
    # Settings hold the config and its tree, which stay here.
    for each in workers.each(lambda path: work(path)._replace(settings=None), paths, count):
        was_judged = each.result and each.result.format
        yield each._replace(settings=selection.configs.settings_for(each.path)) if was_judged else each


def _can_be_shared(selection: Selection, request: Request) -> bool:
    """Downloads count against one cap, a plugin may keep state, and a runtime takes every core by itself."""
    if not request.may_fork or request.fetch or request.save_baseline or is_url(request.against or ""):
        return False
    runs_models = any("sample-inputs" in each.options for each in selection.configs.entries)
    return not (runs_models or selection.configs.catalog.has_plugins or any(map(is_url, selection.models)))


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
    if not (commit or request.baseline or request.against):
        return Base()
    from modelgate.gate.history.history import History

    return History(selection, request, commit)
