"""The devices that TFLite models can target: TFLite Micro and the GPU delegate. Their tables load on demand."""

from collections.abc import Mapping
from typing import Any

from modelgate.core.targets import Arena, Delegation


def arena(model: Any, target: str) -> Arena:
    from modelgate.formats.tflite.micro import allocator

    return allocator.arena(model, target)


def resolver_calls(model: Any) -> Mapping[str, str | None]:
    from modelgate.formats.tflite.micro.kernels import resolver_call

    return {kind: resolver_call(kind) for kind in model.op_counts}


def gpu_delegation(model: Any) -> Delegation:
    from modelgate.formats.tflite.gpu import delegation

    return delegation(model)
