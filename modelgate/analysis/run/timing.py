"""Times two versions of a model in turns, until it is known on which side of a limit the ratio of their times lies."""

import itertools
import math
import statistics
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from typing import NamedTuple

from modelgate.analysis.run.job import Job
from modelgate.analysis.run.running import Run, new_worker
from modelgate.core import progress
from modelgate.core.child import Child
from modelgate.core.errors import RunError

_OLD, _NEW = 0, 1
# The chance that one interval misses the true ratio. It is small, since the interval is looked at several times.
_RISK = 0.001
# With fewer pairs, even the smallest and the largest ratio do not bound the median at that risk.
_FEWEST_PAIRS = math.ceil(math.log2(2 / _RISK))
_SAMPLES, _WARM_UP_PAIRS, _PROFILED_RUNS = 8, 3, 10
# A quick model is repeated until a turn outlasts the clock's grain. A race outlasts a short burst of load.
_SHORTEST_TURN, _SHORTEST_RACE, _LONGEST_CALL = 0.001, 0.3, 2.0


class Timing(NamedTuple):
    # The median of the new time over the old, and its confidence interval.
    ratio: float
    low: float
    high: float
    # Whether the interval lies on one side of the limit.
    is_settled: bool
    # The median seconds of one inference, old and new.
    seconds: tuple[float, float]
    # By operator type, the seconds that it takes more than before, the most first. Only where the limit is broken.
    extra: Sequence[tuple[str, float]] = ()

    def is_over(self, limit: float) -> bool:
        """Says whether the ratio is surely above a limit."""
        return self.is_settled and self.low > limit


def race(old: Run, new: Run, limit: float, seconds: float) -> Timing:
    """Times both on one thread of one process, for at most about `seconds`. `limit` is a ratio. Raises RunError."""
    with ExitStack() as stack:
        child, jobs = stack.enter_context(closing(new_worker())), []
        stack.enter_context(progress.track("timing a model against its base", 1))
        for side, run in enumerate((old, new)):
            try:
                # A second thread would wait for whatever else the machine is doing.
                jobs.append(stack.enter_context(run.loaded(child, threads=1)))
                run.call(child, "run it", "keep", side, list(itertools.islice(run.batches.feeds(), _SAMPLES)))
                # The first run allocates and compiles.
                run.call(child, "run it", "time", [(side, 0)], 1)
            except RunError as error:
                if side == _NEW:
                    raise
                raise RunError(error.path, f"its base cannot be run: {error.cause}", error.remedy) from error
        found = _settle(child, old, new, limit, time.monotonic() + seconds)
        if not found.is_over(limit):
            return found
        with suppress(RunError):
            return found._replace(extra=_extra(child, new, jobs, found))
        return found


def _settle(child: Child, old: Run, new: Run, limit: float, deadline: float) -> Timing:
    def timed(first: int, count: int, repeats: int) -> list[tuple[float, float]]:
        # Whichever runs second finds the caches otherwise, so the order alternates.
        turns = [(side ^ at % 2, at // 2) for at in range(first, first + count) for side in (_OLD, _NEW)]
        taken = list(zip(turns, new.call(child, "run it", "time", turns, repeats), strict=True))
        before, after = ([seconds for (own, _), seconds in taken if own == side] for side in (_OLD, _NEW))
        return list(zip(before, after, strict=True))

    pair_seconds = sum(timed(0, 1, 1)[0])
    if pair_seconds < _SHORTEST_RACE:
        pair_seconds = min(map(sum, timed(1, _WARM_UP_PAIRS, 1)))
    repeats = math.ceil(2 * _SHORTEST_TURN / pair_seconds)
    pairs, pair_seconds = list[tuple[float, float]](), pair_seconds * repeats
    wanted = max(_FEWEST_PAIRS, math.ceil(_SHORTEST_RACE / pair_seconds))
    while True:
        room = min(deadline - time.monotonic(), _LONGEST_CALL) / pair_seconds
        pairs += timed(len(pairs), max(min(wanted - len(pairs), math.ceil(room)), 1), repeats)
        is_over = time.monotonic() >= deadline
        if len(pairs) >= wanted or is_over:
            found = estimate(pairs, limit, new.batches.batch / old.batches.batch)
            if found.is_settled or is_over:
                return found
            wanted *= 2


def estimate(pairs: Sequence[tuple[float, float]], limit: float, more_work: float = 1) -> Timing:
    """Returns the median ratio of pairs of times, with the sign test's interval, which assumes no distribution.

    `more_work` is how many times as many samples the new model takes in one inference.
    """
    ratios, count = sorted(new / old / more_work for old, new in pairs), len(pairs)
    # The interval leaves out as many ratios at each end as a fair coin would show heads with half of the risk.
    outside, ways, tail = 0, count, 1
    while (tail := tail + ways) * round(2 / _RISK) <= 2**count:
        outside += 1
        ways = ways * (count - outside) // (outside + 1)
    low, high = ratios[outside], ratios[-1 - outside]
    old, new = map(statistics.median, zip(*pairs, strict=True))
    is_settled = count >= _FEWEST_PAIRS and (low > limit or high <= limit)
    return Timing(statistics.median(ratios), low, high, is_settled, (old, new / more_work))


def _extra(child: Child, run: Run, jobs: Sequence[Job], found: Timing) -> list[tuple[str, float]]:
    runs, shares = max(min(_PROFILED_RUNS, int(_SHORTEST_RACE / found.seconds[_NEW])), 1), []
    for side, job in enumerate(jobs):
        taken: dict[str, float] = run.call(child, "profile it", "profile", side, job, runs)
        if not (total := sum(taken.values())):
            return []
        # A profiler slows a model down, so only its shares are used.
        shares.append({kind: seconds / total * found.seconds[side] for kind, seconds in taken.items()})
    more = {kind: seconds - shares[_OLD].get(kind, 0) for kind, seconds in shares[_NEW].items()}
    least = 0.1 * (found.seconds[_NEW] - found.seconds[_OLD])
    return sorted(((kind, seconds) for kind, seconds in more.items() if seconds >= least), key=lambda it: -it[1])
