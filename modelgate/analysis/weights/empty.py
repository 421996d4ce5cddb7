"""Telling kernels that were never written from the zeros that a sound model has."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import Literal, NamedTuple

from modelgate.analysis.analysis import Analysis
from modelgate.analysis.weights.kinds import uses_by_weight
from modelgate.core import dtypes
from modelgate.core.model import Weight

_LORA_UPDATE = re.compile(r"lora_(B|up|embedding_A)\b")
# Training starts with these layers at zero, and a model is sound before they have moved.
_STARTS_AT_ZERO = re.compile(r"zero_?conv|controlnet_(down|mid)_block|controlnet_blocks|adaLN|final_layer", re.I)
_LEAST_RUN, _LEAST_SHARE = 3, 0.1


class Stretch(NamedTuple):
    kernels: list[Weight]
    extent: Literal["model", "adapter", "stretch"]


def empty_stretches(analysis: Analysis, zero: set[Weight]) -> Iterator[Stretch]:
    """Yields the runs of consecutive all-zero kernels that are too long to be intended.

    `zero` has the all-zero weights.
    """
    every = _kernels(analysis)
    updates = [kernel for kernel in every if _LORA_UPDATE.search(kernel.name)]
    kernels = [
        kernel for kernel in every if not (_LORA_UPDATE.search(kernel.name) or _STARTS_AT_ZERO.search(kernel.name))
    ]
    if kernels and zero.issuperset(kernels):
        yield Stretch([kernel for kernel in every if kernel in zero], "model")
    elif updates and zero.issuperset(updates) and all("lora_" in kernel.name for kernel in every):
        yield Stretch(updates, "adapter")
    else:
        least_bytes = _LEAST_SHARE * sum(kernel.bytes for kernel in kernels)
        for run in (list(group) for is_zero, group in groupby(kernels, zero.__contains__) if is_zero):
            if len(run) >= _LEAST_RUN or (run[1:] and sum(kernel.bytes for kernel in run) >= least_bytes):
                yield Stretch(run, "stretch")


def _kernels(analysis: Analysis) -> list[Weight]:
    """Returns the weights of the model's convolutions and matrix products, in stored order.

    In a weights file whose names do not show which those are, every float matrix counts.
    """
    uses = analysis.once(uses_by_weight)
    matrices = [
        weight
        for weight in analysis.model.weights
        if len(weight.shape) > 1 and weight.params > 1 and weight.values and weight.role == "model"
    ]
    kernels = [weight for weight in matrices if uses[weight].kind == "kernel"]
    if kernels or analysis.model.graphs or len(analysis.model.weights) < 2:
        return kernels
    return [weight for weight in matrices if dtypes.is_float(weight.dtype)]
