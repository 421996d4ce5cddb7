"""Holds the inputs and outputs of a config against those of the model that it serves."""

from collections.abc import Iterator, Sequence
from typing import Any

from modelgate.core import display
from modelgate.core.description import Mismatch
from modelgate.core.model import Model, Port
from modelgate.releases.triton import config as configs
from modelgate.releases.triton.backends import FOREST, Backend
from modelgate.releases.triton.config import ANY_SIZE, REFUSED, shown
from modelgate.releases.triton.folders import CONFIG

_NO_TENSORS = ("sequence", "map", "optional")


def mismatches(config: Any, backend: Backend, model: Model) -> Iterator[Mismatch]:
    if model.format not in backend.formats.split():
        message = f"{CONFIG} serves it with the backend {backend.name}, which does not load the format {model.format}"
        yield Mismatch("backend", message, REFUSED)
    elif backend.needs_program and not model.builds_itself:
        message = f"{CONFIG} serves it with the backend {backend.name}, but it holds only weights, and no TorchScript"
        yield Mismatch("backend", message, f"{REFUSED}; save it with torch.jit.save")
    elif backend.name == FOREST:
        yield from _of_forest(config, model)
    elif backend.checks_tensors and model.inputs is not None:
        yield from Tensors(config, backend, model).mismatches()


def _of_forest(config: Any, model: Model) -> Iterator[Mismatch]:
    count = model.tabular.feature_count if model.tabular else None
    for tensor in config.input[:1]:
        dims = configs.model_dims(tensor)
        if count and dims and dims[-1] not in (count, ANY_SIZE):
            message = f"input {display.shorten(tensor.name)} has dims {shown(dims)} in {CONFIG}"
            yield Mismatch(
                tensor.name, f"{message}, but the model takes {count:,} features", "requests cannot fit both"
            )


def sizes_of(port: Port) -> list[int] | None:
    """Returns a port's shape as a config spells it, or None if its rank is not known."""
    return (
        None
        if port.shape is None
        else [size if isinstance(size, int) and size > 0 else ANY_SIZE for size in port.shape]
    )


class Tensors:
    def __init__(self, config: Any, backend: Backend, model: Model) -> None:
        self._config, self._backend, self._model = config, backend, model
        self._key = configs.parameter(config, "TF_SIGNATURE_DEF")
        self._signature = next((signature for signature in model.signatures if signature.key == self._key), None)
        holder = self._signature or model
        self.ports = {"input": holder.inputs or (), "output": holder.outputs or ()}
        self._by_name = {
            role: {name: port for port in ports for name in ([port.key] if port.key else port.names)}
            for role, ports in self.ports.items()
        }
        self._fixed = [
            (role, port)
            for role, ports in self.ports.items()
            for port in ports
            if (sizes := sizes_of(port)) is not None and sizes[:1] != [ANY_SIZE]
        ]
        # Triton completes a config that lacks its inputs or its outputs, and then turns batching on if it can.
        self._is_completed = not ((config.input or config.batch_input) and config.output)
        self.is_batched = config.max_batch_size > 0 or (self._is_completed and not self._fixed)

    def mismatches(self) -> Iterator[Mismatch]:
        if self._key and self._model.signatures and not self._signature:
            keys = display.listing([signature.key for signature in self._model.signatures], 6)
            message = f"{CONFIG} asks for the signature {display.shorten(self._key)}, but the model has {keys}"
            yield Mismatch("TF_SIGNATURE_DEF", message, REFUSED)
            return
        for role, ports in self.ports.items():
            for port in (port for port in ports if port.dtype in _NO_TENSORS):
                message = f"its {role} {display.shorten(port.name)} is a {port.dtype}, and Triton serves only tensors"
                yield Mismatch(port.name, message, f"{REFUSED}; export it with tensors alone, as `zipmap: False` does")
                return
        yield from self._names()
        unbatched = list(self._unbatched())
        yield from unbatched
        for role, tensor in configs.tensors(self._config):
            if own := self._by_name[role].get(tensor.name):
                yield from self._type(role, tensor, own)
                if not unbatched:
                    yield from self._shape(role, tensor, own)

    def _names(self) -> Iterator[Mismatch]:
        config, sequences = self._config, self._config.sequence_batching
        # Triton itself feeds the model these.
        supplied = [
            *(name for derived in config.batch_input for name in derived.target_name),
            *(control.name for control in sequences.control_input),
            *(state.input_name for state in sequences.state),
        ]
        given = {
            "input": [*(tensor.name for tensor in config.input if not self._is_override(tensor)), *supplied],
            "output": [*(tensor.name for tensor in config.output), *(state.output_name for state in sequences.state)],
        }
        has_unknown_input = False
        for role, names in given.items():
            for name in (name for name in names if name and name not in self._by_name[role]):
                own = display.listing([port.names[0] for port in self.ports[role]], 6)
                message = f"{CONFIG} has the {role} {display.shorten(name)}, but the model's are {own}"
                has_unknown_input |= role == "input"
                yield Mismatch(name, message, REFUSED)
        if self._backend.needs_all_inputs and config.input and not has_unknown_input:
            optional = {tensor.name for tensor in config.input if tensor.optional}
            listed = set(given["input"]) - optional
            for port in (port for port in self.ports["input"] if listed.isdisjoint(port.names)):
                how = "calls optional" if port.name in optional else "does not list"
                message = f"the model needs the input {display.shorten(port.name)}, which {CONFIG} {how}"
                yield Mismatch(port.name, message, REFUSED)

    def _is_override(self, tensor: Any) -> bool:
        """Says whether an optional input stands for a stored weight, which a request may replace."""
        graph = self._model.main
        return bool(tensor.optional and graph and graph.tensor(tensor.name).weight)

    def _unbatched(self) -> Iterator[Mismatch]:
        """Yields one mismatch if batching is on, and the first axis of a served tensor is not free."""
        config = self._config
        listed = {(role, tensor.name) for role, tensor in configs.tensors(config)}
        unchecked = {name for derived in config.batch_output for name in derived.target_name}
        for role, port in self._fixed if config.max_batch_size > 0 else ():
            sizes = sizes_of(port) or []
            is_checked = self._is_completed or (sizes and any((role, name) in listed for name in port.names))
            if is_checked and port.name not in unchecked:
                fixed = f"the model's {role} {display.shorten(port.names[0])} is {shown(sizes)}"
                message = f"{CONFIG} has max_batch_size {config.max_batch_size}, but {fixed}"
                remedy = f"{REFUSED}; export it with a dynamic first axis, or set max_batch_size: 0"
                # Some backends can be told to reshape the model, or to pad a batch to its size.
                yield Mismatch("max_batch_size", message, remedy, doubtful=self._is_adapted)
                return

    @property
    def _is_adapted(self) -> bool:
        keys = ("RESHAPE_IO_LAYERS", "ENABLE_BATCH_PADDING")
        return any(configs.parameter(self._config, key).lower() in ("yes", "true") for key in keys)

    def _type(self, role: str, tensor: Any, port: Port) -> Iterator[Mismatch]:
        stated = configs.dtype_of(tensor)
        if stated and port.dtype and stated != port.dtype:
            types = f"{configs.type_name(stated)} in {CONFIG}, but {configs.type_name(port.dtype)} in the model"
            yield Mismatch(tensor.name, f"{role} {display.shorten(tensor.name)} has the data_type {types}", REFUSED)

    def _shape(self, role: str, tensor: Any, port: Port) -> Iterator[Mismatch]:
        own, dims = sizes_of(port), configs.model_dims(tensor)
        is_derived = any(tensor.name in derived.target_name for derived in self._config.batch_output)
        if own is None or not tensor.dims or is_derived or self._is_adapted:
            return
        stated = (
            [ANY_SIZE] if role == "input" and tensor.allow_ragged_batch else configs.with_batch(dims, self.is_batched)
        )
        if not own and all(size == 1 for size in dims):
            return
        candidates = [stated]
        if self._backend.completes_tensors and not self._config.max_batch_size:
            candidates = [dims, configs.with_batch(dims, True)]
        fitting = next((sizes for sizes in candidates if self._fits(role, sizes, own)), None)
        if fitting is not None and not (role == "output" and self._backend.needs_exact_outputs and fitting != own):
            return
        key = "a reshape to" if tensor.HasField("reshape") else "dims"
        batch = f", so {shown(stated)} with the batch," if self.is_batched else ","
        in_config = f"{role} {display.shorten(tensor.name)} has {key} {shown(dims)} in {CONFIG}"
        message = f"{in_config}{batch} but is {shown(own)} in the model"
        # The runtime may work out a size that the file leaves open.
        yield Mismatch(tensor.name, message, REFUSED, doubtful=fitting is not None)

    def _fits(self, role: str, stated: Sequence[int], own: Sequence[int]) -> bool:
        """Says whether each of the model's fixed sizes is stated. Some backends also take -1 for an output's."""
        if len(stated) != len(own):
            return False
        is_lenient = role == "output" and not self._backend.needs_exact_outputs
        pairs = zip(stated, own, strict=True)
        return all(size in (given, ANY_SIZE) or (is_lenient and given == ANY_SIZE) for given, size in pairs)
