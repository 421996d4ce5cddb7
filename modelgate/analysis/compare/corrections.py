"""Figures that were corrected since a baseline was saved. Comparing with them would show growth that is not there."""

import re
from dataclasses import replace

from modelgate.analysis.compare.snapshot import Snapshot
from modelgate.core.dialect import Dialect
from modelgate.core.results.metrics import Metrics

# Raise it when a figure changes for some kind of model, and say for which in `_outdated`.
REVISION = 2
_COMPUTED = ("op_output_elements", "macs", "flops", "peak_activation_bytes")
_CACHED = ("kv_cache_bytes", "serving_bytes")
# By revision, the metrics that it corrected for any kind of model.
_CORRECTED = {1: (*_COMPUTED, "weight_bytes", "variable_bytes"), 2: _CACHED}
# The settings of the models whose cache revision 2 corrected.
_ODD_CACHES = r"kv_lora_rank|_length_swa|per_layer_config|global_head_dim|v_head_dim|audio_config|decoder_layers"


def may_be_outdated(saved: Snapshot, metric: str) -> bool:
    return any(metric in names for revision, names in _CORRECTED.items() if revision > saved.revision)


def without_outdated(old: Snapshot, new: Snapshot, dialect: Dialect) -> Snapshot:
    """`dialect` is the new model's."""
    if old.revision >= REVISION:
        return old
    has_odd_cache = any(re.search(_ODD_CACHES, key) for part in (old.parts or {}).values() for key in part.keys)
    corrected = [*(_outdated(old, new, dialect) if old.revision < 1 else ()), *(_CACHED if has_odd_cache else ())]
    outdated = tuple(name for name in corrected if old.metrics.get(name) is not None)
    # A shape that the file did not store was taken for a scalar's.
    unranked = dialect.model.entry.tensors.values() if dialect.model.entry and old.revision < 1 else ()
    names = {tensor.name for tensor in unranked if tensor.may_be_unranked}
    shapes = {port.name: port.shape for port in new.outputs or () if port.name in names}
    outputs = old.outputs and tuple(
        replace(port, shape=shapes.get(port.name, ())) if port.shape == () else port for port in old.outputs
    )
    return replace(
        old,
        metrics=Metrics({name: value for name, value in old.metrics.items() if name not in outdated}),
        incomplete={name: cause for name, cause in old.incomplete.items() if name not in outdated},
        outputs=outputs,
        outdated=outdated,
    )


def _outdated(old: Snapshot, new: Snapshot, dialect: Dialect) -> list[str]:
    operators = list(map(dialect.describe_type, old.operators))
    has_bodies = any(each.family in ("branch", "loop") or "enters_loop" in each.traits for each in operators)
    has_same_types = old.operators.keys() <= new.operators.keys() and old.input_shapes == new.input_shapes
    # Loops, branches for other sizes and XNNPACK's operators were not counted, and the figure said so.
    found = [
        name
        for name in _COMPUTED
        if name in old.incomplete and (has_bodies or (has_same_types and name not in new.incomplete))
    ]
    if not dialect.corrected_types.isdisjoint(old.operators):
        found += _COMPUTED
    if has_bodies or any("makes_state" in each.traits for each in operators):
        found.append("peak_activation_bytes")
    if any(weight.dtype == "q8_1" for weight in old.weights):
        found += ["weight_bytes", "variable_bytes"]
    return list(dict.fromkeys(found))
