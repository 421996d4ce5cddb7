"""A CatBoost model as `.cbm`: a magic number, a FlatBuffer with its length, and then the tables that features need."""

from collections.abc import Iterator, Mapping

import numpy as np

from modelgate.core import tabular
from modelgate.core.errors import ReadError
from modelgate.formats.catboost import model
from modelgate.formats.catboost.model import Candidates, Feature, Splits
from modelgate.formats.common.flatbuffer import FlatBuffer, Table, slots
from modelgate.formats.common.trees import booster, forest
from modelgate.formats.common.trees.booster import Booster
from modelgate.formats.common.trees.forest import Array
from modelgate.sources.files import File, MemoryFile

_CORE = slots("_ trees notes parts")
_TREES = slots(
    "_ splits sizes _ categorical floats one_hot counters leaf_values _ steps _ texts estimated scale bias biases _ "
    "embeddings"
)
_FLOAT = slots("_ index position borders name")
# Categorical, text and embedding features start alike.
_OTHER = slots("index position name")
_ONE_HOT = slots("index values")
_COUNTER = slots("counter borders")
_ESTIMATED = slots("source _ _ borders is_embedding")
_COUNTER_TABLES = "static_provider_v1"
_MAGIC_BYTES = 4


def read(path: str, content: bytes) -> Booster:
    file = MemoryFile(path, content)
    start, end = _sized(file, _MAGIC_BYTES, "its trees")
    core = FlatBuffer(MemoryFile(path, content[start:end])).root()
    _require_parts(file, content, end, core.strings(_CORE.parts))
    notes = {note.string(0): note.string(1) for note in core.tables(_CORE.notes)}
    with booster.expecting(path, model.WHAT):
        return _Trees(path, core.required(_CORE.trees, "the table of trees"), memoryview(content)[start:end]).read(
            notes
        )


def _sized(file: File, at: int, what: str) -> tuple[int, int]:
    """Returns the start and the end of a block that follows its length."""
    size, start = int.from_bytes(file.read(at, 4, what), "little"), at + 4
    if size == 2**32 - 1:
        size, start = int.from_bytes(file.read(start, 8, what), "little"), start + 8
    file.require(start, size, what)
    return start, start + size


def _require_parts(file: File, content: bytes, at: int, parts: list[str]) -> None:
    """Raises ReadError if the file ends before the parts that follow the trees."""
    for part in parts:
        if part == _COUNTER_TABLES:
            what = "a table of a categorical feature"
            count, at = int.from_bytes(file.read(at, 4, what), "little"), at + 4
            for _ in range(count):
                _, at = _sized(file, at, what)
        elif (at := content.find(part.encode(), at)) < 0:
            # The parts for text and embeddings start with their names, and state no length.
            raise ReadError(file.path, f"truncated or damaged: it lacks its part {part.strip(chr(0))[:40]}")


class _Trees:
    def __init__(self, path: str, table: Table, content: memoryview) -> None:
        self._path, self._table, self._content = path, table, content

    def read(self, notes: Mapping[str, str]) -> Booster:
        table = self._table
        values = self._array(table, _TREES.leaf_values, "<f8")
        shifts = (
            table.scalar(_TREES.scale, "d", 1.0),
            table.scalar(_TREES.bias, "d"),
            *table.scalars(_TREES.biases, "d"),
        )
        features, candidates = list(self._features()), list(self._candidates())
        return model.assemble(self._path, features, candidates, self._splits(len(values)), values, shifts, notes)

    def _features(self) -> Iterator[Feature]:
        for stored in self._table.tables(_TREES.floats):
            yield Feature(stored.scalar(_FLOAT.position, "i", -1), stored.string(_FLOAT.name), tabular.FLOAT)
        others = {
            _TREES.categorical: tabular.CATEGORY,
            _TREES.texts: tabular.TEXT,
            _TREES.embeddings: tabular.EMBEDDING,
        }
        for slot, kind in others.items():
            for stored in self._table.tables(slot):
                yield Feature(stored.scalar(_OTHER.position, "i", -1), stored.string(_OTHER.name), kind)

    def _positions(self, slot: int) -> dict[int, int]:
        """Returns the position among all features of each feature of one type, by its index among those."""
        features = self._table.tables(slot)
        return {item.scalar(_OTHER.index, "i", -1): item.scalar(_OTHER.position, "i", -1) for item in features}

    def _candidates(self) -> Iterator[Candidates]:
        table = self._table
        categorical, texts, embeddings = map(self._positions, (_TREES.categorical, _TREES.texts, _TREES.embeddings))
        for stored in table.tables(_TREES.floats):
            yield Candidates(stored.scalar(_FLOAT.position, "i", -1), stored.scalars(_FLOAT.borders, "f"))
        for stored in table.tables(_TREES.estimated):
            sources = embeddings if stored.scalar(_ESTIMATED.is_embedding, "b") else texts
            feature = sources.get(stored.scalar(_ESTIMATED.source, "i", -1), -1)
            yield Candidates(feature, stored.scalars(_ESTIMATED.borders, "f"))
        for stored in table.tables(_TREES.one_hot):
            feature = categorical.get(stored.scalar(_ONE_HOT.index, "i", -1), -1)
            yield Candidates(feature, [0.0] * len(stored.scalars(_ONE_HOT.values, "i")))
        for stored in table.tables(_TREES.counters):
            base = stored.required(_COUNTER.counter, "a counter").required(0, "the base of a counter")
            combined = base.required(0, "the features of a counter").scalars(0, "i")
            feature = categorical.get(combined[0], -1) if combined else -1
            yield Candidates(feature, stored.scalars(_COUNTER.borders, "f"))

    def _splits(self, values: int) -> Splits:
        chosen, sizes = (self._array(self._table, slot, "<i4") for slot in (_TREES.splits, _TREES.sizes))
        steps = self._array(self._table, _TREES.steps, "<u4")
        if not len(steps):
            return model.symmetric(self._path, sizes, chosen, values)
        # A node has the distance to each of its children, in 16 bits. Zero means that it is the leaf on that side.
        forest.require_same_length(self._path, steps, chosen)
        forest.require_sizes(self._path, sizes, len(steps), least=1)
        left, right = (np.where(step, np.arange(len(steps)) + step, -1) for step in (steps & 0xFFFF, steps >> 16))
        reached = forest.walk(self._path, forest.starts(sizes), steps != 0, left, right)
        return Splits(len(sizes), len(reached.splits) + len(sizes), reached.depth, chosen[reached.splits])

    def _array(self, table: Table, slot: int, dtype: str) -> Array:
        offset, count = table.span(slot, np.dtype(dtype).itemsize)
        return np.frombuffer(self._content, dtype, count, offset)
