"""This module updates a model from an earlier release's baseline, so that no other code has to know old formats.

A metric that has been corrected since is set aside, because comparing with it would show growth that is not there.
"""

import re
from dataclasses import replace

from modelgate.analysis import metrics
from modelgate.analysis.analysis import Analysis
from modelgate.analysis.compare.snapshot import Snapshot
from modelgate.core.results.metrics import Metrics
from modelgate.core.secrets import masked
from modelgate.formats.registry import format_named

# Raise it when a figure changes for some kind of model, and say for which in `without_outdated`.
REVISION = 2
_COMPUTED = ("op_output_elements", "macs", "flops", "peak_activation_bytes")
_CACHED = ("kv_cache_bytes", "serving_bytes")
# By revision, the metrics that it corrected for any kind of model.
_CORRECTED = {1: (*_COMPUTED, "weight_bytes", "variable_bytes"), 2: _CACHED}
# The settings of the models whose cache revision 2 corrected.
_ODD_CACHES = r"kv_lora_rank|_length_swa|per_layer_config|global_head_dim|v_head_dim|audio_config|decoder_layers"


def on_load(saved: Snapshot) -> Snapshot:
    """Returns a saved model with its format looked up, and without the secrets that the first releases stored."""
    parts = saved.contract.parts
    if parts and saved.revision < 2:
        parts = {
            name: replace(part, keys={key: masked(text, key) for key, text in part.keys.items()})
            for name, part in parts.items()
        }
    return replace(saved, traits=format_named(saved.format or ""), contract=replace(saved.contract, parts=parts))


def without_outdated(old: Snapshot, new: Analysis | None) -> Snapshot:
    """Returns an old snapshot without the metrics that have been corrected since it was saved.

    Without the new version, which shows which those are, all that may be affected are set aside.
    """
    if old.revision >= REVISION:
        return old
    if new is None:
        suspect = (name for revision, names in _CORRECTED.items() if revision > old.revision for name in names)
        return replace(old, outdated=tuple(suspect))
    keys = (key for part in (old.contract.parts or {}).values() for key in part.keys)
    corrected = [*_CACHED] if any(re.search(_ODD_CACHES, key) for key in keys) else []
    if old.revision < 1:
        old, corrected = _with_inferred_ranks(old, new), [*_miscounted(old, new), *corrected]
    outdated = tuple(name for name in corrected if old.metrics.get(name) is not None)
    return replace(
        old,
        metrics=Metrics({name: value for name, value in old.metrics.items() if name not in outdated}),
        incomplete={name: cause for name, cause in old.incomplete.items() if name not in outdated},
        outdated=outdated,
    )


def _with_inferred_ranks(old: Snapshot, new: Analysis) -> Snapshot:
    """Returns an old snapshot with the new shape for each output that revision 0 wrongly saved as a scalar."""
    tensors = new.model.entry.tensors.values() if new.model.entry else ()
    names = {tensor.name for tensor in tensors if tensor.may_be_unranked}
    shapes = {port.name: port.shape for port in metrics.outputs(new) or () if port.name in names}
    outputs = old.contract.outputs and tuple(
        replace(port, shape=shapes.get(port.name, ())) if port.shape == () else port for port in old.contract.outputs
    )
    return replace(old, contract=replace(old.contract, outputs=outputs))


def _miscounted(old: Snapshot, new: Analysis) -> list[str]:
    """Returns the metrics that the earliest baselines, of revision 0, got wrong for this kind of model."""
    dialect = new.dialect
    operators = list(map(dialect.describe_type, old.operators))
    has_bodies = any(
        operator.family in ("branch", "loop") or "enters_loop" in operator.traits for operator in operators
    )
    has_same_types = old.operators.keys() <= new.model.op_counts.keys() and old.input_shapes == new.input_shapes
    # Loops, branches for other sizes and XNNPACK's operators were not counted, and the figure said so.
    found = [
        name
        for name in _COMPUTED
        if name in old.incomplete and (has_bodies or (has_same_types and not metrics.figure(new, name).incomplete))
    ]
    if not dialect.corrected_types.isdisjoint(old.operators):
        found += _COMPUTED
    if has_bodies or any("makes_state" in operator.traits for operator in operators):
        found.append("peak_activation_bytes")
    if any(weight.dtype == "q8_1" for weight in old.weights):
        found += ["weight_bytes", "variable_bytes"]
    return list(dict.fromkeys(found))
