"""Several reports as one, with a status that is never better than what they hold."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from modelgate.core import display
from modelgate.core.results.check import EXIT_CODES, NO_CAUSE, NO_FINDING, CheckResult, ModelResult


def merge(results: Sequence[CheckResult]) -> CheckResult:
    # Two jobs can each build their own model at one path. Only what is the same in every way is a repeat.
    distinct = {repr(model): model for result in results for model in map(_judged, result.models)}
    models = sorted(distinct.values(), key=lambda model: model.path)
    findings = tuple(dict.fromkeys(finding for result in results for finding in result.findings))
    error = "\n".join(dict.fromkeys(result.error for result in results if result.error)) or None
    found = [model.status for model in models if model.status != "skipped"]
    found += ["fail"] if error or any(finding.severity == "error" for finding in findings) else []
    status = max([*found, *(result.status for result in results)], key=EXIT_CODES.__getitem__)
    notes = [note for result in results for note in result.notes]
    if not error and status not in (*found, "pass") and not (findings and status == "fail"):
        # The verdict stands, and no format may look clean.
        error = NO_CAUSE if status == "error" else NO_FINDING
    repeated = [this.path for this, that in pairwise(models) if this.path == that.path]
    if repeated:
        notes.append(f"listed once for each different result: {display.listing(sorted(set(repeated)))}")
    commits = sorted({result.base_commit for result in results if result.base_commit})
    baselines = sorted({result.baseline for result in results if result.baseline})
    if commits[1:]:
        notes.append(f"the reports have different bases: {display.listing([commit[:12] for commit in commits], 6)}")
    if baselines[1:]:
        notes.append(f"compared with the baselines {display.listing(baselines, 6)}")
    return replace(
        results[0],
        status=status,
        models=tuple(models),
        notes=tuple(dict.fromkeys(notes)),
        base_commit=commits[0] if len(commits) == 1 else None,
        baseline=baselines[0] if len(baselines) == 1 else None,
        findings=findings,
        error=error,
        limit_changes=tuple(dict.fromkeys(change for result in results for change in result.limit_changes)),
    )


def _judged(model: ModelResult) -> ModelResult:
    """A status may be worse than the findings, as under `--strict`, but not better."""
    if model.error or model.status == "error":
        return replace(model, status="error", error=model.error or NO_CAUSE)
    if any(finding.severity == "error" for finding in model.findings):
        return replace(model, status="fail")
    return model
