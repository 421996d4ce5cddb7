"""What is known about tensors and operators while shapes are worked out."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from modelgate.core import display, limits
from modelgate.core.causes import Cause
from modelgate.core.errors import our_bug
from modelgate.core.model import Graph, Op, TensorKey

T = TypeVar("T")
Size = int | None
Dims = tuple[Size, ...]
# Flat, in row-major order. An element that is not known is None.
Elements = tuple[Any, ...]


class Fact(NamedTuple):
    """What is known about a tensor."""

    # None is an unknown rank.
    shape: Dims | None = None
    # Only for the small tensors of shape arithmetic.
    value: Elements | None = None
    dtype: str | None = None
    # What a variable's handle points to, or the items of a list as if they were stacked.
    content: Fact | None = None
    # Stored in the model rather than computed.
    is_weight: bool = False
    # Why the shape or the value is not fully known, with the remedy.
    cause: Cause | None = None
    # The value comes from a shape or from an input's default, not from stored constants alone.
    adapts: bool = False

    @property
    def elements(self) -> int | None:
        return count(self.shape)

    @property
    def rank(self) -> int | None:
        return None if self.shape is None else len(self.shape)


UNKNOWN = Fact()
SCALAR = Fact(())
# What an empty container holds: joined with any fact, it gives that fact.
NOTHING = Fact(dtype="nothing")


def is_possible(shape: Any) -> bool:
    """Says whether a value is a valid shape. A shape rule may pass on an attribute, which can hold anything."""
    if not isinstance(shape, tuple) or len(shape) > limits.RANK:
        return False
    elements = 1
    for size in shape:
        if size is not None and (type(size) is not int or size < 0):
            return False
        elements *= size or 1
    return elements < 2**63


def count(shape: Sequence[Any] | None) -> int | None:
    return None if shape is None or None in shape else math.prod(shape)


class UnknownError(Exception):
    """A rule needs a rank or a value that is not known."""


class UnknownOperatorError(Exception):
    """The operator is not one of its dialect's. The arguments are its outputs, if they are known all the same."""


class MisfitError(Exception):
    """An operator cannot run on these shapes."""


class OperandError(Exception):
    """An operator lacks an input or an attribute, or has one of the wrong kind. The message says which."""


class Step:
    """An operator at known inputs: what a shape rule or a cost formula sees."""

    __slots__ = ("bound", "frames", "inputs", "is_foreign", "op", "outputs", "problem", "repeats", "runs", "version")

    def __init__(self, op: Op, inputs: Sequence[Fact | None], version: int, bound: Mapping[str, Any] | None) -> None:
        self.op, self.inputs = op, inputs
        # ONNX's operator set, or a GraphDef's producer version.
        self.version = version
        # The attributes of the call that runs the ONNX function around it.
        self.bound = bound
        self.outputs: Sequence[Fact] = ()
        # The graphs that it runs.
        self.frames: tuple[Frame, ...] = ()
        # For a loop with a known trip count, how often each of those graphs runs.
        self.runs: tuple[int, ...] | None = None
        # Why it cannot run, with the remedy.
        self.problem: Cause | None = None
        # A custom operator: what it does is unknown, but the shapes that the file stores for it hold.
        self.is_foreign = False
        # An earlier step that differs from it in names alone.
        self.repeats: Step | None = None

    @property
    def label(self) -> str:
        return f"{display.shorten(self.op.type)} {display.shorten(self.op.name)}"

    def failure(self, error: Exception) -> Cause:
        """Turns an exception from inferring this operator into the reason that its shapes are unknown.

        Any exception but one about a malformed operator is reported as modelgate's bug.
        """
        if isinstance(error, OperandError | MisfitError):
            return Cause(f"{self.label} is malformed: {error}", "export the model again")
        return Cause(f"at {self.label}, {our_bug(error)}", "please report it")

    def inherited_cause(self) -> Cause | None:
        """Returns why one of the operator's inputs is not fully known, preferring an unknown shape; or None."""
        found = None
        for fact in self.inputs:
            if fact is not None and fact.cause:
                if fact.shape is None or None in fact.shape:
                    return fact.cause
                found = found or fact.cause
        return found

    def attr(self, name: str, default: Any = None) -> Any:
        """Returns an attribute of the operator, or the default, whose type the attribute must then have."""
        value = self.op.attributes.get(name)
        if self.bound is not None and isinstance(value, str) and value.startswith("@"):
            value = self.bound.get(value[1:])
        if None not in (value, default) and not isinstance(
            value, int if default is False or default is True else type(default)
        ):
            raise OperandError(f"its attribute {name} has the wrong type")
        return default if value is None else value

    def typed(self, name: str, kind: type[T], default: T | None = None) -> T:
        value = self.attr(name, default)
        if not isinstance(value, kind):
            raise OperandError(f"its attribute {name} is missing, or of the wrong type")
        return value

    def integers(self, name: str, length: int | None = None, fill: int | None = None) -> tuple[int, ...]:
        """Returns an attribute that lists whole numbers. If it is absent, `fill` stands for each of `length`."""
        value = self.attr(name, ()) or (None if fill is None else (fill,) * (length or 0))
        if not isinstance(value, tuple) or length not in (None, len(value)) or any(type(n) is not int for n in value):
            raise OperandError(f"its attribute {name} is not a list of {length or 'some'} whole numbers")
        return value

    def shape(self, name: str) -> Dims | None:
        """Returns an attribute that holds a shape."""
        return None if self.attr(name) is None else whole(self.attr(name))

    def has(self, index: int) -> bool:
        return index < len(self.inputs) and self.inputs[index] is not None

    def __getitem__(self, index: int) -> Fact:
        fact = self.inputs[index] if -len(self.inputs) <= index < len(self.inputs) else None
        if fact is None:
            raise OperandError(f"its input {index} is missing")
        return fact

    @property
    def given(self) -> list[Fact]:
        return [fact for fact in self.inputs if fact is not None]

    @property
    def result(self) -> Fact:
        """The inferred shape and dtype of the operator's first output."""
        if not self.outputs:
            raise OperandError("it has no output")
        return self.outputs[0]

    @property
    def content(self) -> Fact:
        """The inferred shape and dtype of what the first input refers to, if that is a handle or a list."""
        return self[0].content or UNKNOWN

    def dims(self, index: int, rank: int | None = None) -> Dims:
        return dims(self[index], rank)

    def at_least(self, index: int, rank: int) -> Dims:
        """Returns the shape of an input that needs this many dimensions or more."""
        return at_least(self.dims(index), rank)

    def size(self, index: int, axis: int) -> Size:
        return self.at_least(index, axis + 1 if axis >= 0 else -axis)[axis]

    def values(self, index: int) -> Elements:
        """Returns an input's elements, which must all be known."""
        values = self.known(index)
        if values is None:
            raise UnknownError
        return values

    def known(self, index: int) -> Elements | None:
        fact = self[index]
        return () if fact.elements == 0 else None if fact.value is None or None in fact.value else fact.value

    def scalar(self, index: int) -> Any:
        value = self[index].value
        return value[0] if value else None

    def partial(self, index: int, length: int | None = None) -> Elements:
        """Returns an input's elements, as far as they are known."""
        fact = self[index]
        if fact.value is not None:
            return fact.value
        length = fact.elements if length is None else length
        if length is None or length > 1024:
            raise UnknownError
        return (None,) * length

    def sizes(self, index: int, rank: int | None = None) -> Dims:
        """Returns an input's values as a shape, with None for each that is unknown or negative."""
        return tuple(None if size is None or size < 0 else size for size in whole(self.partial(index, rank)))


def dims(fact: Fact, rank: int | None = None) -> Dims:
    if fact.shape is None:
        if rank is None or rank > limits.RANK:
            raise UnknownError
        return (None,) * rank
    if rank is not None and len(fact.shape) != rank:
        raise MisfitError(f"it needs {rank} dimensions, not {display.shape(fact.shape)}")
    return fact.shape


def at_least(shape: Dims, rank: int) -> Dims:
    if len(shape) < rank:
        raise OperandError(f"it needs {rank} dimensions or more, not {display.shape(shape)}")
    return shape


def whole(numbers: Any) -> Elements:
    """Returns a list of sizes or indices as a tuple. Raises OperandError unless each is an integer or None."""
    if not isinstance(numbers, tuple | list | range) or not all(
        number is None or isinstance(number, int) for number in numbers
    ):
        raise OperandError("it lacks a list of whole numbers that it needs")
    return tuple(numbers)


def paired(*columns: Iterable[Any]) -> list[tuple[Any, ...]]:
    """Zips an operator's operands, which must be equally long."""
    listed = [list(column) for column in columns]
    if len({len(column) for column in listed}) > 1:
        raise OperandError("its inputs and attributes differ in length")
    return list(zip(*listed, strict=True))


Inferred = Fact | list[Fact]
Rule = Callable[[Step], Inferred]


def listed(found: Inferred) -> list[Fact]:
    return [found] if isinstance(found, Fact) else found


def like(index: int) -> Rule:
    return lambda step: Fact(step[index].shape)


@dataclass(frozen=True, eq=False)
class Frame:
    """The inferred steps and tensors of a graph at known inputs. Calls with the same inputs share one frame."""

    graph: Graph
    # In stored order, or a topological one if that is not.
    steps: list[Step] = field(default_factory=list)
    facts: dict[TensorKey, Fact] = field(default_factory=dict)
    # False on the second pass, once `ShapeRules.holds` has refused the first.
    optimistic: bool = True
    # The problems of its operators that do not fit these shapes.
    misfits: set[Cause] = field(default_factory=set)

    @property
    def outputs(self) -> list[Fact]:
        return [self.facts.get(key, UNKNOWN) for key in self.graph.outputs]


class Contradiction(NamedTuple):
    """An operator whose inputs do not fit it, or whose stored output shape is not the one that it gives."""

    graph: str
    op: Op
    message: str
    # Only the stored shape is wrong.
    is_stored: bool = False


def known_sizes(fact: Fact) -> list[int]:
    if fact.shape is None or None in fact.shape:
        raise UnknownError(fact.cause)
    return [size for size in fact.shape if size is not None]


def known_elements(fact: Fact) -> int:
    return math.prod(known_sizes(fact))
