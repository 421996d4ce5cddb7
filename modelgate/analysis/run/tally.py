"""What each activation did over all the runs. Import this lazily: it loads NumPy."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from modelgate.analysis.analysis import Analysis
from modelgate.analysis.run.arrays import Array
from modelgate.analysis.run.job import Tap
from modelgate.analysis.run.running import Run, installed_runtime, open_samples, runtime_of, sized
from modelgate.analysis.run.samples import load
from modelgate.analysis.run.sites import Site, inputs_needed
from modelgate.analysis.weights.distribution import Distribution
from modelgate.core.activations import RECTIFIERS, Scale
from modelgate.core.results.summarize import Summary, Unobserved

# A 6 that was quantized and dequantized inside the model can come back a float32 step or two short.
_SIX = 6 - 1e-6


class Observation(NamedTuple):
    summaries: tuple[Summary, ...] = ()
    unobserved: tuple[Unobserved, ...] = ()
    notes: tuple[str, ...] = ()
    runtime: str | None = None
    samples: int | None = None


def observe(analysis: Analysis, sites: Sequence[Site], samples: str) -> Observation:
    runtime_of(analysis)
    hidden = [Unobserved(site.name, site.hidden) for site in sites if site.hidden]
    visible = [site for site in sites if not site.hidden]
    if not visible:
        return Observation(unobserved=tuple(hidden))
    taps = [tap for site in visible for tap in _taps(site)]
    installed_runtime(analysis)
    batches = load(
        open_samples(analysis, samples), analysis.model.path, sized(analysis, inputs_needed(analysis, visible))
    )
    run, tallies = Run(analysis, batches, taps), list(map(_Tally, visible))
    for arrays in map(iter, run):
        for site, tally in zip(visible, tallies, strict=True):
            tally.add(None if site.activation.fused else next(arrays), next(arrays))
    summaries = [tally.summary() for tally in tallies]
    hidden += [
        Unobserved(summary.name, "it was empty for every sample; try others")
        for summary in summaries
        if not summary.count
    ]
    seen = tuple(summary for summary in summaries if summary.count)
    return Observation(seen, tuple(hidden), run.batches.notes, run.runtime, run.batches.samples)


def _taps(site: Site) -> list[Tap]:
    source, output = site.ends
    return [*(() if site.activation.fused else (Tap(source, site.path, is_input=True),)), Tap(output, site.path)]


class _Tally:
    def __init__(self, site: Site) -> None:
        self._site, self._function = site, site.activation.function
        self._distribution = Distribution()
        self._counts: Counter[str] = Counter()
        self._first: tuple[str, tuple[int, ...]] | None = None
        # Whether each channel has fired, by the number of channels, which an open dimension can change.
        self._fired: dict[int, Array] = {}

    def add(self, before: Array | None, after: Array) -> None:
        activation = self._site.activation
        self._first = self._first or (str(after.dtype), after.shape)
        outputs = _real(after, activation.output_scale)
        self._distribution.add(outputs)
        if self._function not in RECTIFIERS or not after.size:
            return
        scale = activation.output_scale
        # The step that stands for 6, which a range calibrated to less than 6 does not have.
        six = max(round(6 / scale.step), 1) * scale.step if scale else _SIX
        at_zero, at_six = outputs == 0, outputs >= six
        below, above = at_zero, at_six
        if before is not None:
            inputs = _real(before, activation.input_scale)
            below, above = inputs < 0, inputs > 6
        found = {"zeros": below, "sixes": above, "output_zeros": at_zero, "output_sixes": at_six}
        self._counts.update({name: int(np.count_nonzero(mask)) for name, mask in found.items()})
        # Softplus is never 0, so it counts as firing where its input is positive.
        self._note_channels(~below if self._function == "softplus" else ~at_zero)

    def _note_channels(self, fired: Array) -> None:
        if fired.ndim < 2:
            return
        axis = self._site.channel_axis or (1 if fired.ndim > 3 else -1)
        channels = fired.any(axis=tuple(other for other in range(fired.ndim) if other != axis % fired.ndim))
        self._fired[channels.size] = self._fired.get(channels.size, False) | np.asarray(channels)

    def summary(self) -> Summary:
        site, statistics = self._site, self._distribution.statistics()
        dtype, shape = self._first or ("", ())
        shares = {name: count / statistics.count for name, count in self._counts.items()}
        capped = self._function == "relu6"
        fired = next(iter(self._fired.values())) if len(self._fired) == 1 else None
        return Summary(
            name=site.name,
            kind="activation",
            op=site.op,
            dtype=dtype,
            shape=shape,
            **statistics._replace(zeros=shares.get("zeros"))._asdict(),
            dequantized=site.activation.output_scale is not None,
            activation=self._function,
            fused=site.activation.fused,
            sixes=shares.get("sixes") if capped else None,
            output_zeros=shares.get("output_zeros"),
            output_sixes=shares.get("output_sixes") if capped else None,
            channels=None if fired is None else fired.size,
            dead_channels=None if fired is None else int(np.count_nonzero(~fired)) / fired.size,
        )


def _real(values: Array, scale: Scale | None) -> Array:
    if scale:
        return (values.astype(np.float64) - scale.zero_point) * scale.step
    return np.abs(values) if values.dtype.kind == "c" else values
