"""What Triton refuses in a config by itself, before it looks at a model."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from modelgate.core import display, limits
from modelgate.core.description import Mismatch
from modelgate.releases.triton import backends
from modelgate.releases.triton import config as configs
from modelgate.releases.triton.backends import ENSEMBLE, Backend
from modelgate.releases.triton.config import ANY_SIZE, REFUSED, shown
from modelgate.releases.triton.folders import CONFIG


def mismatches(config: Any, backend: Backend | None) -> Iterator[Mismatch]:
    for subject, message in (*_of_backend(config), *_of_batching(config, backend), *_of_tensors(config, backend)):
        yield Mismatch(subject, f"in {CONFIG}, {message}", REFUSED)


def _of_backend(config: Any) -> Iterator[tuple[str, str]]:
    platform, backend = display.shorten(config.platform), display.shorten(config.backend)
    fitting = backends.platforms_of(backend)
    if platform == ENSEMBLE and backend:
        yield "backend", f"an ensemble may not have a backend, and it has {backend}"
    elif platform and fitting and platform not in fitting:
        yield "platform", f"the platform {platform} does not go with the backend {backend}, which takes {fitting[0]}"
    elif platform and not backend and platform not in backends.all_platforms():
        yield "platform", f"the platform {platform} is none of {', '.join(backends.all_platforms())}"
    if (platform == ENSEMBLE) != config.HasField("ensemble_scheduling"):
        yield "ensemble_scheduling", f'ensemble_scheduling and `platform: "{ENSEMBLE}"` must be set together'
    if config.response_cache.enable and (
        config.HasField("sequence_batching") or config.model_transaction_policy.decoupled
    ):
        yield "response_cache", "response_cache is on for a model that is decoupled or has sequence_batching"


def _of_batching(config: Any, backend: Backend | None) -> Iterator[tuple[str, str]]:
    largest = config.max_batch_size
    if largest < 0:
        yield "max_batch_size", f"max_batch_size is {largest}, and may not be negative"
    # A size of 0 may be filled in from the model.
    is_final = largest > 0 or bool(backend and not backend.completes_tensors and config.input and config.output)
    batcher = config.dynamic_batching
    for size in (*batcher.preferred_batch_size, *config.sequence_batching.oldest.preferred_batch_size):
        if size <= 0 or (is_final and size > largest):
            yield "preferred_batch_size", f"the preferred_batch_size {size} is not within 1 to max_batch_size {largest}"
            break
    if batcher.priority_levels and not 1 <= batcher.default_priority_level <= batcher.priority_levels:
        yield "default_priority_level", f"default_priority_level is not within 1 to {batcher.priority_levels}"
    inputs = {tensor.name for tensor in config.input}
    for derived in (*config.batch_input, *config.batch_output):
        for name in (name for name in derived.source_input if name not in inputs and inputs):
            yield name, f"the source_input {display.shorten(name)} is not one of the inputs"


def _of_tensors(config: Any, backend: Backend | None) -> Iterator[tuple[str, str]]:
    is_final = config.platform == ENSEMBLE or bool(backend and not backend.completes_tensors)
    for role, tensor in configs.tensors(config):
        what = f"{role} {display.shorten(tensor.name)}".rstrip()
        required = {"name": tensor.name, "data_type": tensor.data_type, "dims": tensor.dims}
        if missing := [key for key, value in required.items() if not value and (is_final or key == "name")]:
            yield tensor.name or role, f"{what} has no {' and no '.join(missing)}"
        elif fault := _shape_fault(role, tensor, config, backend):
            yield tensor.name, f"{what} {fault}"
    for (role, name), count in Counter((role, tensor.name) for role, tensor in configs.tensors(config)).items():
        if count > 1 and role == "input" and backend and backend.needs_all_inputs:
            yield name, f"{role} {display.shorten(name)} is listed {count} times"


def _shape_fault(role: str, tensor: Any, config: Any, backend: Backend | None) -> str | None:
    dims, reshaped = list(tensor.dims), configs.model_dims(tensor)
    if any(size < 1 and size != ANY_SIZE for size in (*dims, *reshaped)):
        return f"has a size that is neither positive nor -1, in {shown(dims if min(dims, default=1) < 1 else reshaped)}"
    if tensor.HasField("reshape") and dims:
        may_batch = (
            config.max_batch_size or not (config.input and config.output) or not backend or backend.completes_tensors
        )
        if not reshaped and not may_batch:
            return "is reshaped to a scalar, which takes a max_batch_size above 0"
        if _runs(dims) != _runs(reshaped):
            return f"has dims {shown(dims)} and a reshape to {shown(reshaped)}, which differ in their elements"
    if role == "input" and tensor.format and dims and len(dims) != 3:
        return f"has an image format, which takes 3 dims, and has {shown(dims)}"
    if (tensor.is_shape_tensor or tensor.is_non_linear_format_io) and backend and not backend.has_shape_tensors:
        return "is a shape tensor or has a non-linear format, which only TensorRT supports"
    return None


def _runs(dims: Sequence[int]) -> list[int]:
    """Returns the number of elements in each run of fixed sizes, between the sizes that are -1."""
    runs: list[list[int]] = [[]]
    for size in dims[: limits.RANK]:
        if size == ANY_SIZE:
            runs.append([])
        else:
            runs[-1].append(size)
    return list(map(math.prod, runs))
