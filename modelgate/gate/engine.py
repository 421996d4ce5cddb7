"""The engine, which runs the stages in order: select, pair with the base, evaluate, judge."""

from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace

from modelgate.core.errors import ModelgateError
from modelgate.core.results.check import CheckResult
from modelgate.formats import loading
from modelgate.gate import accept
from modelgate.gate.base.open_bases import OpenBases
from modelgate.gate.base.pairing import Pairing
from modelgate.gate.evaluate.plan import Plan
from modelgate.gate.evaluate.run import evaluate_run
from modelgate.gate.judge.truncation import within_limits
from modelgate.gate.judge.verdict import judge
from modelgate.gate.read_cache import ReadCache
from modelgate.gate.request import Request
from modelgate.gate.select.renamed import follow_renames
from modelgate.gate.select.selection import Selection, select, with_models_of
from modelgate.gate.select.totals import Totals
from modelgate.sources import content
from modelgate.sources.paths import given


def check(paths: Sequence[str], request: Request) -> CheckResult:
    """Checks the models in the given files and folders. Raises ModelgateError if it cannot start, or finds none."""
    paths = [path and (given(path) if "://" in path else path) for path in paths]
    if request.against is not None and (request.baseline or not request.against):
        raise ModelgateError("`--against` takes a path or a URL, and no `--baseline` beside it.")
    request = request._replace(against=request.against and given(request.against))
    if request.save_baseline:
        from modelgate.gate.overwriting import require_replaceable

        named = [*paths, *request.plugins, *filter(None, (request.config, request.policy, request.against))]
        require_replaceable(request.save_baseline, request, named)
    request, commit, notes = _resolve_base(request)
    selections = [select(paths, configs) for configs in request.configs(commit)]
    if request.fetch and _fetch_archives(selections, request, commit):
        selections = [select(paths, configs) for configs in request.configs(commit)]
    result = run(selections, request, commit, paths)
    if not result.models:
        raise _nothing_to_check(paths, result)
    return within_limits(replace(result, notes=(*notes, *result.notes)))


def run(
    selections: Sequence[Selection], request: Request, commit: str | None, paths: Sequence[str] = (".",)
) -> CheckResult:
    """Checks the models that were selected from `paths`. The second selection, if there is one, is the policy's."""
    own, *of_policy = selections
    # A plugin or a policy that does not load stops the run once, and not each model.
    own.configs.catalog.covering(())
    for selection in of_policy:
        selection.configs.for_path(".")
    selections, reads = [own, *(with_models_of(own, selection) for selection in of_policy)], ReadCache(request)
    with closing(OpenBases(selections, request, commit)) as opened:
        evaluations = evaluate_run([_plan(selection, opened, reads, request) for selection in selections], opened)
    result = judge(evaluations, commit)
    evaluated = [model for evaluation in evaluations for model in evaluation.models.values()]
    # A name may be that of a model which was not read.
    if result.models and all(model.format for model in result.models) and request.mode.shapes_must_fit:
        loading.require_used(request.input_shapes, [port for model in evaluated for port in model.inputs])
    if request.save_baseline and result.models:
        from modelgate.gate.base import baseline_file

        snapshots = [model.snapshot for model in evaluated if model.snapshot]
        note = baseline_file.save(request.save_baseline, result, snapshots, compared_with=request.baseline)
        result = replace(result, notes=(*result.notes, note))
    return replace(result, accept_commands=accept.commands(result, request, paths))


def _plan(selection: Selection, opened: OpenBases, reads: ReadCache, request: Request) -> Plan:
    pairing = Pairing(selection, opened, reads, request)
    notes = follow_renames(selection, pairing.successions)
    # Whether a gone model is reported is only known later, and it makes its totals due if so.
    totals = Totals(selection, [*selection.models, *selection.errors, *pairing.gone_in_reach()])
    return Plan(selection._replace(notes=(*selection.notes, *notes)), pairing, totals, reads, request)


def _resolve_base(request: Request) -> tuple[Request, str | None, list[str]]:
    """Resolves `--base`, a revision or `auto`, to a commit.

    Returns the updated request, the commit or None if there is none, and notes.
    """
    if request.base is None:
        return request, None, []
    from modelgate.gate.ci import base_commit

    found = base_commit.resolve(request.base)
    if isinstance(found, str):
        return request, found, []
    if isinstance(found, base_commit.Guess):
        # On the default branch itself nothing has changed, and the run is meant to check all that is there.
        request = request._replace(reads_unchanged=found.is_head)
        return request, found.commit, [f"no event gives a base, so it is where HEAD left {found.branch}"]
    if request.baseline or request.against:
        return request, None, [f"no base commit: {found.reason}"]
    request = request._replace(lacks_base=None if base_commit.is_first_commit() else found.reason)
    return request, None, [f"no base commit, so the base rules are skipped: {found.reason}"]


def _fetch_archives(selections: Sequence[Selection], request: Request, commit: str | None) -> bool:
    """Downloads the changed archives behind pointers, to learn their models. Returns whether any is a pointer."""
    has_any = False
    for selection in selections:
        tree = selection.tree
        around = (next(iter(tree.containers(f"{path}/")), None) for path in selection.models)
        if pointers := [path for path in dict.fromkeys(around) if path and content.pointer_in(tree.stored(path))]:
            has_any = True
            with closing(OpenBases([selection], request, commit)) as opened:
                pairing = Pairing(selection, opened, ReadCache(request), request)
                for path in pointers:
                    with suppress(ModelgateError):
                        if request.save_baseline or not pairing.is_same_pointer(selection.configs.settings_for(path)):
                            tree.fetching().file(path)
    return has_any


def _nothing_to_check(paths: Sequence[str], result: CheckResult) -> ModelgateError:
    where = "the current folder" if list(paths) == ["."] else ", ".join(paths) or "an empty list of paths"
    remarks = (*result.notes, *(finding.message for finding in result.findings if finding.subject not in paths))
    return ModelgateError(
        f"nothing to check: no model was found in {where}. "
        "What git ignores or the config excludes is passed over: name such a model, or give it a `models` entry."
        + "".join(f" Also, {remark}." for remark in remarks)
    )
