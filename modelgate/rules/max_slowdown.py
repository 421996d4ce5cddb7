"""The rule on the time of one inference."""

from modelgate.core import display
from modelgate.core.activations import RANDOM
from modelgate.core.errors import ReadError, RunError
from modelgate.core.options import amounts
from modelgate.core.options.kinds import SHARE, Option, scalar
from modelgate.core.options.looser import if_lowered
from modelgate.core.results.check import ScoreLimit, Slowdown
from modelgate.rules.rule import Note, Outcome, Problem, Target, Timed, rule
from modelgate.rules.trials import trial_of
from modelgate.rules.wording import about_error

_SECONDS = scalar("a whole number", amounts.positive).looser_by(if_lowered)
_NOT_THE_DEVICE = "timed on one core of this machine, which is not the device; gate that with `measurements`"


@rule(
    "max-slowdown",
    Option("limit", SHARE, "How much longer than its base's one inference may take.", required=True),
    Option("seconds", _SECONDS, "How long to go on timing while the answer is open.", default=30),
    scope="change",
    needs="runtime",
)
def max_slowdown(target: Target, limit: float, seconds: int) -> Outcome:
    """Limits the latency of a model against its base's, by timing both in turns on this machine.

    ## Why
    An operator that the runtime cannot fuse, or a type that it has no fast kernel for, slows a model down without
    adding a byte or a MAC.

    ## Fix
    The finding names the operators that took the extra time, if the runtime has a profiler. It fails only if the whole
    confidence interval is over the limit. A runner is not the device: see [Time](behaviour.md#time). If the
    change is intended, run `modelgate accept`.

    ```yaml
    rules:
      max-slowdown: 25%
    ```
    """
    if target.has_same_files:
        return
    base = target.compared.old
    try:
        if base.origin is None:
            remedy = f"That is because {base.missing}" if base.missing else "Compare with a commit: `--base REV`."
            raise RunError(target.model.path, f"{'its base' if base.missing else 'a baseline'} cannot be timed", remedy)
        found = trial_of(target, RANDOM).race(base.origin, 1 + limit, seconds)
    except ReadError as error:
        yield about_error(target, error)
        return
    allowed, fails = display.exact_share(limit), found.is_over(1 + limit)
    status = ScoreLimit(f"max-slowdown {allowed}", "fail" if fails else "pass" if found.is_settled else "unchecked")
    yield Timed(Slowdown(found.ratio, found.low, found.high), status)
    took = f"it takes {found.ratio:.2f} times as long as its base (between {found.low:.2f} and {found.high:.2f})"
    if fails:
        extra = [f"{display.shorten(kind)} +{_duration(more)}" for kind, more in found.extra[:3]]
        times = " -> ".join(map(_duration, found.seconds))
        details = (*([f"the extra time is in {', '.join(extra)}"] if extra else []), f"{times}, {_NOT_THE_DEVICE}")
        yield Problem(f"{took}, over the limit of {allowed} more", None, details, found.ratio, 1 + limit)
    elif not found.is_settled:
        yield Note(f"{took}; {seconds:,} s did not settle whether that is within {allowed}, so max-slowdown passes")


def _duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"
