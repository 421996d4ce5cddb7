"""Runs a model on its samples, alone or against another model or saved outputs."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from modelgate.analysis.analysis import Analysis
from modelgate.analysis.behaviour import layers, model_outputs, patterns
from modelgate.analysis.behaviour.figures import Scoring, Tally
from modelgate.analysis.behaviour.model_outputs import Outputs
from modelgate.analysis.compare.snapshot import SavedOutputs, Snapshot
from modelgate.analysis.run import running, samples, timing
from modelgate.analysis.run.arrays import Array, Arrays
from modelgate.core import display
from modelgate.core.activations import RANDOM
from modelgate.core.errors import ReadError, RunError
from modelgate.core.meters import LabelForm
from modelgate.core.options import globs
from modelgate.core.results.diff import Behaviour, OutputFigures
from modelgate.sources import content
from modelgate.sources.tree import Tree

_SAVE_LABELS = "Save the right answer for each sample as numbers, in the samples' order."
Named = Mapping[str, Array]


class NotFiniteError(RunError):
    """An output has NaN or an infinity."""


class Measured(NamedTuple):
    behaviour: Behaviour
    # Returns the behaviour with the error's pattern and the first diverging layer. It may run both models again.
    explained: Callable[[], Behaviour]
    # The outputs that are no arrays of numbers.
    unread: tuple[str, ...]
    # Returns the other model's outputs if there is one, this model's, and the labels, each as arrays by name.
    arrays: Callable[[], tuple[Named | None, Named, Named]]


class Wanted(NamedTuple):
    """The figures that a rule asks for, beyond those that suit the outputs."""

    scores: Sequence[str] = ()
    agreement: bool = False


class Trial:
    """One model with its samples and labels. Each method raises ReadError where the model cannot be run or compared."""

    def __init__(
        self,
        analysis: Analysis,
        source: str,
        labels: str | None = None,
        tree: Tree | None = None,
        wanted: Wanted | None = None,
    ) -> None:
        """Prepares to run a model on samples.

        `source` is a file of samples, or `random`. `labels` is an array of that file, or an .npy file.
        """
        self._analysis, self._source, self._labels_name = running.with_ports(analysis), source, labels
        self._wanted = wanted or Wanted()
        # The tree that holds the samples and the labels.
        self._tree = tree or analysis.tree

    def alone(self) -> Measured:
        new = self._own(self._arrays(), None)
        return self._measure(None, new, (), None)

    def varies(self) -> bool | None:
        """Says whether the outputs depend on the sample. None if the samples are all alike."""
        own = self._own(self._arrays(), None)
        assert own.batches is not None
        if _differ(own.rows()):
            return True
        return False if _differ(own.batches.feeds()) or (own.batches.batch > 1 and own.batches.runs == 1) else None

    def beside(self, other: Analysis, against: str, chosen: Sequence[str] = ()) -> Measured:
        other = running.with_ports(other)
        arrays = self._arrays([other])
        theirs = model_outputs.plan(other, arrays, self._analysis, self._labels_name)
        ours = model_outputs.plan(self._analysis, arrays, other, self._labels_name)
        # Each model runs in a process of its own, so the two can run at once.
        with ThreadPoolExecutor(1) as pool:
            old = pool.submit(model_outputs.of_model, other, theirs)
            new = model_outputs.of_model(self._analysis, ours)
        try:
            return self._measure(old.result(), new, chosen, against)
        except RunError as error:
            if error is not old.exception() or other.model.path != self._analysis.model.path:
                raise
            raise RunError(error.path, f"its base cannot be run: {error.cause}", error.remedy) from error

    def beside_base(self, base: Snapshot, chosen: Sequence[str] = ()) -> Measured:
        if base.origin:
            return self.beside(base.origin, "base", chosen)
        path = self._analysis.model.path
        if base.missing:
            raise RunError(path, "its base cannot be run", f"That is because {base.missing}")
        arrays = self._arrays()
        count = model_outputs.plan(self._analysis, arrays, None, self._labels_name).samples
        old = model_outputs.of_baseline(path, base.answers, model_outputs.samples_digest(self._analysis, arrays), count)
        return self._measure(old, self._own(arrays, None), chosen, "base")

    def beside_file(self, path: str, chosen: Sequence[str] = ()) -> Measured:
        if self._source == RANDOM:
            raise RunError(
                path, "saved outputs cannot be for random inputs", "Give the samples that they were made from."
            )
        stored, new = Arrays.of(self._tree.file(path)), self._own(self._arrays(), None)
        fed = (
            {self._labels_name, *(column.array for column in new.batches.columns if column.array)}
            if new.batches
            else ()
        )
        return self._measure(model_outputs.of_file(stored, new, lambda name: name in fed), new, chosen, path)

    def to_save(self) -> SavedOutputs:
        try:
            arrays = self._arrays()
            return model_outputs.saved(self._own(arrays, None), model_outputs.samples_digest(self._analysis, arrays))
        except ReadError as error:
            return SavedOutputs("", missing=error.cause)

    def samples_digest(self) -> str:
        """Returns a digest of the samples and their labels, on which a score depends."""
        name = self._labels_name or ""
        labels = content.digest(self._tree, [name]) if name.lower().endswith(".npy") else name
        return f"{model_outputs.samples_digest(self._analysis, self._arrays())} {labels}".strip()

    def race(self, base: Analysis, limit: float, seconds: float) -> timing.Timing:
        """Times the base and this model in turns, on the first samples."""
        base = running.with_ports(base)
        arrays = self._arrays([base])
        pairs = ((base, self._analysis), (self._analysis, base))
        old, new = (running.Run(own, model_outputs.plan(own, arrays, other, self._labels_name)) for own, other in pairs)
        return timing.race(old, new, limit, seconds)

    def _arrays(self, others: Sequence[Analysis] = ()) -> Arrays:
        running.installed_runtime(self._analysis)
        return running.open_samples(self._analysis, RANDOM, others) if self._source == RANDOM else self._file

    @cached_property
    def _file(self) -> Arrays:
        return Arrays.of(self._tree.file(self._source))

    def _own(self, arrays: Arrays, twin: Analysis | None) -> Outputs:
        return model_outputs.of_model(
            self._analysis, model_outputs.plan(self._analysis, arrays, twin, self._labels_name)
        )

    def _labels(self, new: Outputs) -> Array | None:
        name = self._labels_name
        if name is None or new.batches is None:
            return None
        if self._source == RANDOM:
            raise RunError(self._analysis.model.path, "random inputs have no labels", "Give it real samples.")
        if name.lower().endswith(".npy"):
            place, labels = name, next(iter(Arrays.of(self._tree.file(name)).values()), np.empty(0))
        elif name in self._file:
            place, labels = self._source, self._file[name]
        else:
            held = display.listing([array_name or "one without a name" for array_name in self._file], 10)
            raise ReadError(
                self._source, f"it has no array {name} of labels; it holds {held}", "Name one, or an .npy file."
            )
        count = new.batches.samples_given
        if labels.dtype.kind not in "iubf" or not labels.ndim or len(labels) != count:
            given = display.tensor(labels.dtype.name, labels.shape)
            cause = f"its labels are {given}, for {display.plural(count, 'sample')}"
            raise ReadError(place, cause, _SAVE_LABELS)
        return labels

    def _measure(self, old: Outputs | None, new: Outputs, chosen: Sequence[str], against: str | None) -> Measured:
        labels, pairs = self._labels(new), _pair_outputs(old, new, chosen)
        scoring = None if labels is None else Scoring(labels, LabelForm.of(labels), self._wanted.scores)
        tallies = {place: Tally(new.names[place][0], scoring, len(new.names) == 1) for place in pairs.sources}
        unread, count = dict[str, str](), 0
        with np.errstate(all="ignore"):
            for count, (before, after) in enumerate(
                zip(old.rows() if old else itertools.repeat(()), new.rows(), strict=False), 1
            ):
                for place, tally in tallies.items():
                    source, values = pairs.sources[place], after[place]
                    earlier = None if source is None else before[source]
                    if values is None or (source is not None and earlier is None):
                        unread[tally.name] = "is not an array of numbers"
                        continue
                    _require_finite(new.path, tally.name, count - 1, values, earlier, against)
                    tally.add(count - 1, earlier, values)
        figures = [tally.figures(self._wanted.agreement) for tally in tallies.values() if tally.name not in unread]
        notes = [*(old.notes if old else ()), *new.notes, *pairs.notes]
        notes += [
            f"the channels of the output {tally.name} were moved to compare it"
            for tally in tallies.values()
            if tally.is_transposed
        ]
        notes += [f"the output {name} {cause}, and was not looked at" for name, cause in unread.items()]
        if not figures:
            raise RunError(
                new.path, "none of its outputs is an array of numbers that can be compared", "Export one that is."
            )
        figures += [OutputFigures(name, problem="is missing") for name in pairs.lost]
        plain = Behaviour(
            count, tuple(figures), None, None, against, self._source == RANDOM, notes=tuple(dict.fromkeys(notes))
        )

        def arrays() -> tuple[Named | None, Named, Named]:
            ours = {new.names[place][0]: place for place, tally in tallies.items() if tally.name not in unread}
            theirs = {name: source for name, place in ours.items() if (source := pairs.sources[place]) is not None}
            before = model_outputs.stacked(old, theirs, count) if old else None
            return before, model_outputs.stacked(new, ours, count), self._truth(new, labels, count)

        return Measured(plain, lambda: _explained(plain, tallies, pairs.sources, old, new), tuple(unread), arrays)

    def _truth(self, new: Outputs, labels: Array | None, count: int) -> Named:
        """Returns the labels, and each other array of the samples' file that the model is not fed."""
        assert new.batches is not None
        fed = {column.array for column in new.batches.columns}
        found = {name: array for name, array in new.batches.arrays.items() if name not in fed}
        if labels is not None and self._labels_name not in found:
            found["labels"] = labels
        given = new.batches.samples_given
        return {name: array[:count] if array.shape[:1] == (given,) else array for name, array in found.items()}


def _differ(rows: Iterator[Sequence[Array | None]]) -> bool:
    first = next(rows, ())
    return any(
        a is not None and b is not None and not np.array_equal(a, b)
        for row in rows
        for a, b in zip(first, row, strict=True)
    )


def _require_finite(path: str, name: str, sample: int, new: Array, old: Array | None, against: str | None) -> None:
    where = f"output {display.shorten(name)} has NaN or infinite values, first for sample {sample:,}"
    if not np.isfinite(new).all():
        raise NotFiniteError(path, f"its {where}", "Check the samples, and the weights with `non-finite-weights`.")
    if old is not None and not np.isfinite(old).all():
        raise RunError(path, f"in {'its base' if against == 'base' else against}, the {where}", "Check the samples.")


class _Pairs(NamedTuple):
    # The index of the old output, by that of the new one.
    sources: dict[int, int | None]
    lost: list[str]
    notes: list[str]


def _pair_outputs(old: Outputs | None, new: Outputs, chosen: Sequence[str]) -> _Pairs:
    def is_chosen(names: Sequence[str]) -> bool:
        return not chosen or any(globs.matches_any(name, chosen) for name in names)

    if unknown := [
        glob for glob in chosen if not any(globs.matches(name, glob) for names in new.names for name in names)
    ]:
        listed = display.listing([names[0] for names in new.names], 10)
        raise RunError(new.path, f"it has no output {unknown[0]}", f"Its outputs are: {listed}.")
    if old is None:
        return _Pairs(dict.fromkeys(range(len(new.names))), [], [])
    sizes = [[None if array is None else array.size for array in next(side.rows(), ())] for side in (old, new)]
    sizes = [known or [None] * len(side.names) for known, side in zip(sizes, (old, new), strict=True)]
    tests: list[Callable[[int, int], bool]] = [
        lambda a, b: samples.plain_name(old.names[a][0]) == samples.plain_name(new.names[b][0]),
        lambda a, b: not set(old.names[a]).isdisjoint(new.names[b]) and sizes[0][a] == sizes[1][b],
        lambda a, b: sizes[0][a] == sizes[1][b],
        lambda a, b: True,
    ]
    sources: dict[int, int] = {}
    for test in tests:
        for place in (place for place in range(len(new.names)) if place not in sources):
            free = (index for index in range(len(old.names)) if index not in sources.values() and test(index, place))
            if (source := next(free, None)) is not None:
                sources[place] = source
    notes = [
        f"the output {new.names[place][0]} was compared with {old.names[source][0]}, by position"
        for place, source in sorted(sources.items())
        if len(new.names) > 1 and set(old.names[source]).isdisjoint(new.names[place])
    ]
    wanted = [place for place, names in enumerate(new.names) if is_chosen(names)]
    notes += [
        f"the output {new.names[place][0]} has nothing to be compared with" for place in wanted if place not in sources
    ]
    lost = [names[0] for place, names in enumerate(old.names) if place not in sources.values() and is_chosen(names)]
    return _Pairs({place: sources[place] for place in wanted if place in sources}, lost, notes)


def _explained(
    plain: Behaviour, tallies: Mapping[int, Tally], sources: Mapping[int, int | None], old: Outputs | None, new: Outputs
) -> Behaviour:
    if old and len(sources) > 1 and (swap := patterns.traded(old, new, sources)):
        return replace(plain, explanation=swap)
    worst = max(tallies.values(), key=lambda tally: (tally.figures().relative_error or 0, bool(tally.figures().scores)))
    figures, pattern = worst.figures(), patterns.explain(worst)
    if old is None or not figures.worst_samples:
        return replace(plain, explanation=pattern)
    for side in (new, old):
        runs = range(min(side.batches.runs, 16)) if side.batches else ()
        if parting := layers.at_input(side, runs):
            # Random inputs cannot tell which of the two is right.
            words = "their quantized inputs cover different ranges" if plain.is_random else parting.explanation
            return replace(plain, diverges_at=parting.at, explanation=words, layers=parting.layers)
    try:
        parting = layers.find(old, new, figures.worst_samples[0], figures.relative_error or 0)
    except ReadError as error:
        return replace(plain, explanation=pattern, notes=(*plain.notes, f"the layers were not compared: {error.cause}"))
    is_of_classes = bool(pattern) and pattern != patterns.at_chance(worst)
    explanation = pattern if is_of_classes else "; ".join(filter(None, (parting.explanation, pattern))) or None
    return replace(plain, diverges_at=parting.at, explanation=explanation, layers=parting.layers)
