"""The sizes of a model's inputs for one inference: given, or else assumed."""

from collections.abc import Mapping
from typing import NamedTuple

from modelgate.core import display, dtypes
from modelgate.core.causes import Cause, about_shapes
from modelgate.core.facts import Dims, Fact, is_possible
from modelgate.core.model import Model, Port, Shape, TensorKey


class Feeds(NamedTuple):
    facts: dict[TensorKey, Fact]
    # ONNX's named dimensions.
    named_sizes: dict[str, int]
    assumptions: list[str]
    # False once a given size overrides one that the model fixes: the shapes stored with it no longer hold.
    as_stored: bool = True

    @property
    def unsized(self) -> list[Cause]:
        """For each input whose size is not known, the cause and the remedy."""
        return [fact.cause for fact in self.facts.values() if fact.cause]


def as_declared(model: Model) -> Feeds:
    facts = {}
    for port in model.inputs or ():
        if port.tensor is not None and model.entry:
            shape = model.entry.tensor(port.tensor).shape
            facts[port.tensor] = _fact(port, shape, sizes(shape, {}))
    return Feeds(facts, {}, [])


def for_inference(model: Model, given: Mapping[str, tuple[int, ...]]) -> Feeds:
    ports = [(port, _shape(model, port)) for port in model.inputs or () if port.tensor is not None]
    named: dict[str, int] = {}
    assumptions, as_stored = list(model.assumptions), True
    for port, shape in ports:
        if port.name in given and shape is not None:
            pairs = list(zip(shape, given[port.name], strict=False))
            if any(isinstance(own, int) and own != size for own, size in pairs):
                as_stored = False
                assumptions.append(
                    f"{display.shorten(port.key or port.name)} is resized to {display.shape(given[port.name])}, "
                    f"though the model fixes it at {display.shape(shape)}"
                )
            for own, size in pairs:
                if isinstance(own, str) and named.setdefault(own, size) != size:
                    as_stored = False
    from_given, facts = dict(named), {}
    for port, shape in ports:
        fed: Dims | None = given.get(port.name)
        if fed is None and shape is not None:
            shared = (name for name in shape if isinstance(name, str) and name in from_given)
            assumptions += [f"{display.shorten(name)} is {named[name]} in every input" for name in shared]
            fed = sizes(shape, from_given)
            if fed and fed[0] is None:
                fed = (1, *fed[1:])
                assumptions.append("batch size 1")
                if isinstance(shape[0], str):
                    named[shape[0]] = 1
        facts[port.tensor or 0] = _fact(port, shape, fed)
    if model.outputs_inferred and any(weight.kind == "variable" for weight in model.weights):
        assumptions.append("with no signature, one inference is the whole graph, training and saving included")
    return Feeds(facts, named, list(dict.fromkeys(assumptions)), as_stored)


def _shape(model: Model, port: Port) -> Shape:
    """Returns an input's shape, with the sizes that its signature leaves open taken from the graph's tensor."""
    stored = model.entry.tensor(port.tensor).shape if model.entry and port.tensor is not None else None
    if port.shape is None or stored is None or len(stored) != len(port.shape):
        return stored if port.shape is None else port.shape
    return tuple(other if own is None else own for own, other in zip(port.shape, stored, strict=True))


def sizes(shape: Shape, named: Mapping[str, int]) -> Dims | None:
    """Returns a shape with each named dimension replaced by its size, or by None if it has none."""
    found = None if shape is None else tuple(named.get(size) if isinstance(size, str) else size for size in shape)
    return found if is_possible(found) else None


def _fact(port: Port, shape: Shape, fed: Dims | None) -> Fact:
    fact = Fact(fed, dtype="float32" if port.dtype in dtypes.IMAGES else port.dtype)
    if port.dtype in ("sequence", "map", "optional"):
        return fact._replace(cause=Cause(f"the input {display.shorten(port.name)} is a {port.dtype}, not a tensor"))
    name = display.shorten(port.key or port.name)
    if shape is not None and not is_possible(fed):
        return Fact(
            dtype=port.dtype, cause=Cause(f"the input {name} has an impossible shape", "export the model again")
        )
    remedy = about_shapes("set {setting} for {name}", name)
    cause = Cause(f"the input {name} is not of a fixed size ({display.shape(shape)})", remedy)
    return fact if fact.elements is not None else fact._replace(cause=cause)
