"""The tensors of two versions of a weights file, and whether each difference breaks the code that loads the old one."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from modelgate.analysis.compare.pairing import Pair
from modelgate.analysis.compare.snapshot import Snapshot, StoredWeight
from modelgate.analysis.contract.contract import METADATA
from modelgate.analysis.contract.difference import Difference, Effect
from modelgate.analysis.contract.ports import is_conversion
from modelgate.core import display
from modelgate.core.results.diff import InterfaceChange

# What a model's code computes by itself, and libraries have stopped storing.
_BUFFER = re.compile(
    r"(^|[./])(position_ids|token_type_ids|num_batches_tracked|inv_freq|masked_bias|(causal|attn|attention)_mask"
    r"|relative_position_index|(cos|sin)_cached|_float_tensor)$"
)
_HEAD_OR_TABLE = re.compile(r"lm_head|decoder\.(weight|bias)$|^output\.weight$|proj_out|projector|emb|wte|shared")
_TABLE = re.compile(r"emb|wte|shared")
# The older names of a normalization's weights, which libraries translate as they load.
_OLDER_ENDINGS = {".gamma": ".weight", ".beta": ".bias"}


def is_buffer(weight: StoredWeight) -> bool:
    """Says whether a tensor of a weights file is a counter, an index or a mask, and not something learned."""
    is_causal_mask = len(weight.shape) == 4 and weight.shape[:2] == (1, 1) and weight.name.endswith(".bias")
    return weight.dtype in ("bool", "int64") or is_causal_mask or _BUFFER.search(weight.name) is not None


def differences(
    old: Snapshot, new: Snapshot, pairs: Sequence[Pair], prefixes: tuple[str, str] | None
) -> Iterator[Difference]:
    """Yields the differences in a weights file's tensors, which code loads by name. Optimizer state is left out."""
    # No code loads a graph's constants, or an estimator's arrays, by name.
    if old.dialect or new.dialect or old.contract.tabular or new.contract.tabular:
        return
    before, after = _by_name(old), _by_name(new)
    if prefixes:
        renamed = {name: prefixes[1] + name.removeprefix(prefixes[0]) for name in before}
    else:
        names = ((one.name, other.name) for one, other in pairs if one and other)
        gone, fresh = before.keys() - after.keys(), after.keys() - before.keys()
        renamed = {one: other for one, other in names if one in gone and other in fresh}
    judge = _Judge(
        old, new, {name: weight for name, weight in before.items() if renamed.get(name, name) in after}, after
    )
    if prefixes:
        change = InterfaceChange("renamed", "weight", None, *(f"{prefix}*" for prefix in prefixes))
        yield Difference(change, judge.prefixed("".join(prefixes)))
    for name, weight in before.items():
        now = after.get(renamed.get(name, name))
        if now is None:
            change = InterfaceChange("removed", "weight", name, display.tensor(weight.dtype, weight.shape))
            yield Difference(change, judge.removed(name, weight))
            continue
        if name in renamed and not prefixes:
            change = InterfaceChange("renamed", "weight", name, name, renamed[name])
            yield Difference(change, judge.renamed(name, renamed[name]))
        if weight.dtype != now.dtype:
            yield Difference(InterfaceChange("retyped", "weight", name, weight.dtype, now.dtype), "harmless")
        if weight.shape != now.shape:
            change = InterfaceChange("reshaped", "weight", name, display.shape(weight.shape), display.shape(now.shape))
            yield Difference(change, judge.reshaped(weight, now))


def _by_name(snapshot: Snapshot) -> dict[str, StoredWeight]:
    tied = snapshot.traits.ties_weights
    weights = (weight for weight in snapshot.weights if weight.role != "optimizer")
    return {name: weight for weight in weights for name in (weight.name, *(weight.aliases if tied else ()))}


class _Judge:
    """Says what each change to a tensor does to a loader. A loader that reads a config follows that config."""

    def __init__(
        self, old: Snapshot, new: Snapshot, kept: Mapping[str, StoredWeight], after: Mapping[str, StoredWeight]
    ) -> None:
        """Prepares to judge tensor changes.

        `kept` has the old tensors that still exist, and `after` all the new ones.
        """
        self._new, self._kept, self._after = new, kept, after
        self._builds_itself = new.contract.builds_itself
        # Each library has its own names for the tensors, and its converter translates them.
        self._is_converted = is_conversion(old, new)
        was, self._config = _config(old), _config(new)
        self._changed = {key for key in {*was, *self._config} if was.get(key) != self._config.get(key)}
        # By key, the whole numbers that changed.
        self._sizes = {
            key: (int(was[key]), int(self._config[key]))
            for key in self._changed
            if was.get(key, "").isdecimal() and self._config.get(key, "").isdecimal()
        }
        self._is_requantized = any(key.startswith("quantization") for key in self._changed)

    def prefixed(self, prefix: str) -> Effect:
        """Returns whether a name prefix that all tensors gained or lost is breaking, doubtful or harmless.

        transformers finds a base model under a prefix such as `bert.` by itself.
        """
        may_be_found = "model_type" in self._config and prefix.count(".") == 1
        return "harmless" if self._is_converted else "doubtful" if may_be_found else "breaking"

    def renamed(self, old: str, new: str) -> Effect:
        modern = (old.removesuffix(older) + ending for older, ending in _OLDER_ENDINGS.items() if old.endswith(older))
        is_translated = self._is_converted or self._is_requantized or (bool(self._config) and new in modern)
        return "harmless" if is_translated or self._builds_itself else "breaking"

    def removed(self, name: str, weight: StoredWeight) -> Effect:
        scope = name.rpartition(".")[0]
        is_packed = self._is_requantized and scope in self._scopes
        is_untargeted = "lora_" in name and "target_modules" in self._changed
        if is_buffer(weight) or weight.role == "average" or self._is_converted or is_packed or is_untargeted:
            return "harmless"
        if tie := self._tie(name, weight):
            return tie
        numbers = [int(number) for number in re.findall(r"\b\d{1,9}\b", name)]
        is_dropped_layer = any(now <= number < was for was, now in self._sizes.values() for number in numbers)
        return "doubtful" if is_dropped_layer or self._builds_itself else "breaking"

    def reshaped(self, old: StoredWeight, new: StoredWeight) -> Effect:
        if is_buffer(old) or self._is_converted or (self._is_requantized and old.dtype != new.dtype):
            return "harmless"
        if self._builds_itself:
            # An output goes by the name of its layer, whose last axis is the output's.
            is_output = any(port.name in new.name.split("/")[:-1] for port in self._new.contract.outputs or ())
            return "breaking" if is_output and old.shape[-1:] != new.shape[-1:] else "doubtful"
        if len(old.shape) != len(new.shape):
            return "breaking"
        effects = {
            self._resized(new.name, was, now) for was, now in zip(old.shape, new.shape, strict=True) if was != now
        }
        return "breaking" if "breaking" in effects else "doubtful" if "doubtful" in effects else "harmless"

    def _resized(self, name: str, was: int, now: int) -> Effect:
        ranks = (value for key, value in self._config.items() if key == "r" or key.startswith("rank_pattern."))
        if "lora_" in name and str(now) in ranks:
            return "harmless"
        causes = [key for key, (old, new) in self._sizes.items() if was * new == now * old or now - was == new - old]
        if now > was and any("vocab" in key or key.endswith("tokens.length") for key in causes):
            return "harmless"
        # Without a config, nothing says whether the loader takes the size of a vocabulary from the file.
        is_appended = now > was and (was, now) in self._table_rows
        return "doubtful" if causes or is_appended else "breaking"

    def _tie(self, name: str, weight: StoredWeight) -> Effect | None:
        """Grades the removal of a tensor that copies one that stays, such as a tied head; None if it is no copy.

        It is harmless if the digests prove the copy, and doubtful if only the names and shapes suggest it.
        """
        twins = self._kept_by_shape.get(weight.shape, set())
        is_head = _HEAD_OR_TABLE.search(name) is not None
        if weight in twins or (weight.digest and (is_head or weight.shape[1:]) and weight.digest in self._kept_digests):
            return "harmless"
        # A head that was quantized apart from its table, or values that were not read, leave it open.
        tables = [twin for twin in twins if is_head and _TABLE.search(twin.name)]
        return "doubtful" if any(not twin.digest or twin.dtype != weight.dtype for twin in tables) else None

    @cached_property
    def _kept_by_shape(self) -> Mapping[tuple[int, ...], set[StoredWeight]]:
        found: dict[tuple[int, ...], set[StoredWeight]] = {}
        for weight in self._kept.values():
            found.setdefault(weight.shape, set()).add(weight)
        return found

    @cached_property
    def _kept_digests(self) -> set[str | None]:
        return {weight.digest for weight in self._kept.values()}

    @cached_property
    def _scopes(self) -> set[str]:
        return {name.rpartition(".")[0] for name in self._after}

    @cached_property
    def _table_rows(self) -> set[tuple[int, int]]:
        """The old and the new number of rows of each table of embeddings."""
        tables = (name for name in self._kept if name in self._after and _TABLE.search(name))
        shapes = ((self._kept[name].shape, self._after[name].shape) for name in tables)
        return {(old[0], new[0]) for old, new in shapes if len(old) == 2 and old[1:] == new[1:]}


def _config(snapshot: Snapshot) -> dict[str, str]:
    """Returns the settings that a loader builds the model from."""
    found: dict[str, str] = {}
    for name, part in (snapshot.contract.parts or {}).items():
        if part.is_needed or (snapshot.traits.holds_its_config and name == METADATA):
            found |= part.keys
        elif snapshot.traits.holds_its_config:
            found |= {f"{name}.{key}": value for key, value in part.keys.items()}
    return found
