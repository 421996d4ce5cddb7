"""What a format can have, and how its users fix things. The stages above ask this, and never its name."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from modelgate.core.dialect import Dialect, Runtime
    from modelgate.core.model import Model
    from modelgate.core.targets import Devices

Capability = Literal["signatures", "checkpoint", "opsets", "ir_version", "op_versions", "runtime_version", "flex"]


class Remedies(NamedTuple):
    drop_optimizer: str = "save the weights alone"
    to_float16: str = "cast them before saving"
    to_int8: str = "quantize after training"
    cut_overhead: str | None = None
    # None where the format has no place for metadata.
    add_metadata: str | None = None


def _whole_name(name: str, op_type: str | None) -> str:
    return name


class Format(NamedTuple):
    # The format's name, as results spell it.
    name: str
    # None for a format without operators.
    dialect: Callable[[Model], Dialect] | None = None
    capabilities: frozenset[Capability] = frozenset()
    remedies: Remedies = Remedies()
    # Given a name that a converter joined from several, returns the part to show. The type is None for a weight.
    own_name: Callable[[str, str | None], str] = _whole_name
    # Whether dots separate the scopes of a weight's name that has no slash.
    dotted_names: bool = True
    # Whether a weight's aliases are tied weights, each loaded by name, and not other spellings of one key.
    ties_weights: bool = True
    # What `Model.format_version` is called; None if it asks nothing of a runtime.
    version_title: str | None = None
    # The name of the operator set that `Model.opsets` has under "".
    default_opset: str = ""
    # The keys of `Model.metadata` that `inspect` shows first, with their titles.
    headline: Mapping[str, str] = {}
    # The keys of `Model.metadata` that follow from the rest of the model, and that the file does not hold.
    derived_metadata: tuple[str, ...] = ()
    # False where only the files' sizes and digest are known.
    is_read: bool = True
    # Whether files of this kind are often kept to resume training from.
    kept_for_training: bool = False
    # Whether its tools leave biases and other vectors in float32 when they narrow a model.
    narrows_kernels_only: bool = False
    # The library or runtime that loads it, where that loads other formats too.
    loaded_by: str | None = None
    # Whether callers have to name its inputs and outputs, even outside a signature.
    feeds_by_name: bool = False
    # Whether its metadata is the config that a loader builds the model from.
    holds_its_config: bool = False
    # None if no runtime for microcontrollers or phones is known for it.
    devices: Devices | None = None
    # By an input's or an output's type here, the types that its converter turns into that one.
    stands_for: Mapping[str, tuple[str, ...]] = {}
    # What runs a format without operators. One with operators names its runtime in its dialect.
    runtime: Runtime | None = None
