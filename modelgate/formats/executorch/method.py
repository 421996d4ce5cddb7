"""One method's instructions as a graph. A value that is written again becomes a new tensor."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from modelgate.core import limits
from modelgate.core.errors import ReadError
from modelgate.core.facts import count, whole
from modelgate.core.model import Graph, Op, Port, Shape, Signature, Tensor, TensorKey
from modelgate.formats.common import aten
from modelgate.formats.common.flatbuffer import Table, slots
from modelgate.formats.common.parsing import checked_shape, item
from modelgate.formats.executorch.storage import DataRange, Segments, dtype_of

_PLAN = slots("name _ values inputs outputs chains operators delegates")
_TENSOR = slots("scalar_type _ sizes dim_order _ buffer allocation _ dynamism extra")
_INT, _BOOL, _DOUBLE, _TENSOR_VALUE, _STRING, _INTS, _DOUBLES, _BOOLS, _TENSORS, _OPTIONAL_TENSORS = range(2, 12)
_SCALARS = {_INT: ("q", "int64"), _BOOL: ("?", "bool"), _DOUBLE: ("d", "float64")}
_KERNEL, _DELEGATE, _MOVE, _JUMP = range(1, 5)


class JumpRange(NamedTuple):
    """The instructions that one jump passes over, or goes back through."""

    start: int
    end: int
    # The first jump of the branch, and which side this is. A loop has no side.
    jump: int
    side: int | None


class Instruction(NamedTuple):
    attributes: dict[str, Any]
    # Outermost first.
    sides: tuple[JumpRange, ...] = ()
    # The shape that it sees each input in. A view takes no instruction: it only lies where its source does.
    shapes: tuple[Shape, ...] = ()

    @property
    def notes(self) -> dict[str, str]:
        return {}


class Method:
    def __init__(self, storage: Segments, plan: Table, open_blob: Callable[[str, DataRange], Graph | None]) -> None:
        self._storage, self._path, self._plan, self._open_blob = storage, storage.path, plan, open_blob
        self.name, self.is_dynamic, self.backends = plan.string(_PLAN.name), False, dict[str, None]()
        self._values = [(table.scalar(0, "B"), table.table(1)) for table in plan.tables(_PLAN.values)]
        self._tensors: dict[TensorKey, Tensor] = {}
        # Where the plan puts each value, and the tensor that lies at each such place so far.
        self._addresses: dict[int, tuple[int, ...]] = {}
        self._occupants: dict[tuple[int, ...] | None, TensorKey] = {}
        for index, (kind, value) in enumerate(self._values):
            if kind == _TENSOR_VALUE and value:
                self._tensors[index] = self._tensor(index, value)
        self._inputs = inputs = plan.scalars(_PLAN.inputs, "i")
        # The tensor that each value holds so far.
        self._current: dict[int, TensorKey] = {int(key): key for key, tensor in self._tensors.items() if tensor.weight}
        self._current |= {index: index for index in inputs}
        self._occupants |= {self._addresses.get(index): index for index in inputs}
        self._ops: list[Op] = []
        # What only a move or a jump reads.
        self._handed_on: set[TensorKey] = set()
        for chain in plan.tables(_PLAN.chains):
            self._follow([(table.scalar(0, "B"), table.required(1, "an instruction")) for table in chain.tables(2)])
        outputs = plan.scalars(_PLAN.outputs, "i")
        keys = tuple(map(self._read, outputs))
        ports = tuple(self._ports("input", inputs, inputs)), tuple(self._ports("output", outputs, keys))
        self.signature = Signature(self.name, *ports, self.name)
        if self._ops:
            self._ops[-1] = self._ops[-1]._replace(captures=tuple(self._handed_on & {*inputs}))
        effects = (
            op.name for op in self._ops if any(isinstance(key, str) or key in self._handed_on for key in op.outputs)
        )
        self.graph = Graph(self.name, self._ops, self._tensors, inputs, keys, control_outputs=tuple(effects))

    @property
    def constant(self) -> str | None:
        """The value that a method without instructions returns, as text. A program stores its metadata that way."""
        found = (
            [] if self._ops or self.graph.inputs else list(map(self._setting, self._plan.scalars(_PLAN.outputs, "i")))
        )
        return ", ".join(map(str, found)) if found and None not in found else None

    def _tensor(self, index: int, stored: Table) -> Tensor:
        extra, number = stored.table(_TENSOR.extra), stored.scalar(_TENSOR.buffer, "I")
        name = (extra and extra.string(1)) or f"{self.name}/value_{index}"
        dtype = dtype_of(self._path, stored.scalar(_TENSOR.scalar_type, "b"))
        shape = checked_shape(self._path, name, stored.scalars(_TENSOR.sizes, "i"))
        self.is_dynamic |= bool(stored.scalar(_TENSOR.dynamism, "b"))
        if allocation := stored.table(_TENSOR.allocation):
            self._addresses[index] = tuple(allocation.scalar(slot, "I") for slot in range(3))
        place = None
        if extra and extra.scalar(2, "b"):
            place = self._storage.named(name)
        elif number:
            mutable = (extra.scalar(0, "Q") if extra else 0) if allocation else None
            place = self._storage.numbered(number, mutable)
        return Tensor(name, dtype, shape, place and self._storage.weight(place, name, dtype, shape))

    def _ports(self, role: str, indices: Sequence[int], keys: Sequence[TensorKey]) -> Iterator[Port]:
        for place, (index, key) in enumerate(zip(indices, keys, strict=True)):
            kind = item(self._path, "value", self._values, index)[0]
            other = (
                Tensor("", _SCALARS[kind][1], ())
                if kind in _SCALARS
                else Tensor("", "string" if kind == _STRING else None, (0,))
            )
            tensor = self._tensors.setdefault(index, other)
            if not self._tensors[key].weight and (role == "input" or key not in self._inputs):
                self._tensors[key] = self._tensors[key]._replace(name=f"{role}_{place}")
            yield Port(f"{role}_{place}", tensor.dtype, tensor.shape if kind <= _TENSOR_VALUE else None, tensor=key)

    def _follow(self, instructions: Sequence[tuple[int, Table]]) -> None:
        limits.require_within(self._path, "operators", len(instructions), limits.OPERATORS)
        operators, delegates = self._plan.tables(_PLAN.operators), self._plan.tables(_PLAN.delegates)
        starting, inside = _sides(instructions), tuple[JumpRange, ...]()
        for at, (kind, call) in enumerate(instructions):
            inside = (*(jump_range for jump_range in inside if at < jump_range.end), *starting.get(at, ()))
            limits.require_within(self._path, "levels of nesting", len(inside), limits.NESTING_DEPTH)
            first = call.scalar(0, "i")
            if kind == _KERNEL:
                operator = item(self._path, "operator", operators, first)
                self._kernel(
                    ".".join(filter(None, (operator.string(0), operator.string(1)))), call.scalars(1, "i"), inside
                )
            elif kind == _DELEGATE:
                self._delegate(item(self._path, "delegate", delegates, first), call.scalars(1, "i"), inside)
            elif kind in (_MOVE, _JUMP) and first in self._tensors:
                self._handed_on.add(key := self._read(first))
                if kind == _MOVE:
                    self._current[call.scalar(1, "i")] = key

    def _kernel(self, kind: str, arguments: Sequence[int], inside: tuple[JumpRange, ...]) -> None:
        """Adds a kernel call as an operator. Its arguments end with any tensors to write to, and then the result."""
        if not arguments:
            raise ReadError(self._path, f"damaged: a call of {kind} has no arguments")
        *given, result = arguments
        written, name = self._listed(result), aten.split_name(kind)[1]
        while given[1:] and not name.endswith("_") and {*self._listed(given[-1])} & {*written}:
            given.pop()
        inputs = [self._read(index) if index in self._tensors else None for index in given]
        inputs += [
            self._read(member) for index in given if index not in self._tensors for member in self._listed(index)
        ]
        shapes = tuple(self._tensors[index].shape if index in self._tensors else None for index in given)
        details = Instruction({str(place): self._setting(index) for place, index in enumerate(given)}, inside, shapes)
        self._ops.append(Op(f"{name}_{len(self._ops)}", kind, tuple(inputs), tuple(map(self._write, written)), details))

    def _delegate(self, stored: Table, arguments: Sequence[int], inside: tuple[JumpRange, ...]) -> None:
        self.backends[kind := stored.string(0)] = None
        graph = self._open_blob(kind, self._storage.blob(stored.required(1, "a delegate's data")))
        tensors = [index for index in arguments if index in self._tensors]
        # Inputs come first. Where the blob does not say how many, the outputs are what nothing has written yet.
        count = max((place + 1 for place, index in enumerate(tensors) if index in self._current), default=0)
        count = max(len(tensors) - len(graph.outputs), 0) if graph else count
        inputs, outputs = tuple(map(self._read, tensors[:count])), tuple(map(self._write, tensors[count:]))
        calls = (graph.name,) if graph else ()
        self._ops.append(Op(f"{kind}_{len(self._ops)}", kind, inputs, outputs, Instruction({}, inside), calls=calls))

    def _read(self, index: int) -> TensorKey:
        source = self._occupants.get(self._addresses.get(index, ()))
        if index not in self._current and source in self._tensors and self._size(source) == self._size(index):
            return source
        if index not in self._current and index in self._tensors:
            tensor = self._tensors[index]
            self._tensors[index] = tensor._replace(is_state=True, stored_shape=whole(tensor.shape))
        return self._current.setdefault(index, index)

    def _size(self, key: TensorKey) -> tuple[str | None, int | None]:
        return self._tensors[key].dtype, count(self._tensors[key].shape)

    def _write(self, index: int) -> TensorKey:
        key = self._current[index] = f"{index}.{len(self._ops)}" if index in self._current else index
        tensor, self._occupants[self._addresses.get(index)] = self._tensors[index], key
        self._tensors[key] = Tensor(tensor.name, tensor.dtype, tensor.shape)
        return key

    def _listed(self, index: int) -> list[int]:
        kind, value = item(self._path, "value", self._values, index)
        items = value.scalars(0, "i") if value and kind in (_TENSORS, _OPTIONAL_TENSORS) else [index]
        return [item for item in items if item in self._tensors]

    def _setting(self, index: int) -> Any:
        kind, value = item(self._path, "value", self._values, index)
        if value is None:
            return None
        if kind in _SCALARS:
            return value.scalar(0, _SCALARS[kind][0], False if kind == _BOOL else 0)
        if kind == _INTS:
            items = (item(self._path, "value", self._values, scalar)[1] for scalar in value.scalars(0, "q"))
            return tuple(table.scalar(0, "q") if table else None for table in items)
        if kind in (_DOUBLES, _BOOLS):
            return value.scalars(0, "d" if kind == _DOUBLES else "?")
        return value.string(0) if kind == _STRING else None


def _sides(instructions: Sequence[tuple[int, Table]]) -> dict[int, list[JumpRange]]:
    """Returns the instruction ranges of a method's branches and loops, by the instruction where they start."""
    jumps = {at: call.scalar(1, "i") for at, (kind, call) in enumerate(instructions) if kind == _JUMP}
    found, closing = list[JumpRange](), set[int]()
    for at, target in jumps.items():
        if target <= at:
            found.append(JumpRange(max(target, 0), at, at, None))
        elif at not in closing:
            found.append(JumpRange(at + 1, target, at, 0))
            if target - 1 != at and (end := jumps.get(target - 1, 0)) >= target:
                closing.add(target - 1)
                found.append(JumpRange(target, end, at, 1))
    starting: dict[int, list[JumpRange]] = {}
    for side in sorted(found, key=lambda jump_range: -jump_range.end):
        if side.start < side.end:
            starting.setdefault(side.start, []).append(side)
    return starting
