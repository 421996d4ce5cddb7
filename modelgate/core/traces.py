"""The types for runtime traces, whichever runtime wrote them, and what a dialect tells `profile` and `advise`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from modelgate.core.model import Graph, Model, Op

TIMES = ("micros", "accelerator_micros", "cpu_micros")
MEMORY = ("requested_bytes", "peak_bytes", "residual_bytes", "output_bytes")
SIZES = ("weight_bytes", *MEMORY)


class Record(NamedTuple):
    """One run of one operator."""

    name: str
    type: str
    device: str
    thread: int
    start: int
    duration: int
    # Of `TIMES`, `MEMORY` and `runs`.
    amounts: Mapping[str, int]
    # The operator's index in the graph, where the runtime made its name up from that.
    position: int | None = None

    @property
    def on_accelerator(self) -> bool:
        return "accelerator_micros" in self.amounts


class Trace(NamedTuple):
    steps: Sequence[Sequence[Record]] = ()
    # The amounts that this runtime records; the others are unknown.
    measures: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


class StackFrame(NamedTuple):
    file: str
    line: int
    function: str


class Logged(NamedTuple):
    """What an OpLog adds to an operator."""

    flops: int = 0
    types: tuple[str, ...] = ()
    stack: tuple[StackFrame, ...] = ()


class PlacedOp(NamedTuple):
    graph: Graph
    op: Op
    # Where a trace saw it run, if one did.
    device: str


class SlowForm(NamedTuple):
    """Operators that have a faster form."""

    subject: str
    ops: Sequence[Op]
    message: str
    remedy: str


class Overhead(NamedTuple):
    """A part of a model's files that is not weights."""

    title: str
    bytes: int
    # Whether it is text that can be stripped.
    is_text: bool = False


def text_size(title: str, texts: Iterable[str]) -> Overhead:
    return Overhead(title, sum(len(text.encode(errors="replace")) for text in texts), is_text=True)


class Profiler:
    # Whether a weight is the output of an operator of its own.
    weights_are_operators = False
    # Whether an operator that has no scope takes that of its weight.
    borrows_scopes = False
    # What to do when the code view has no stacks.
    stack_remedy = "Profile the TensorFlow or ONNX model that it was made from"
    # These take a path and its content, and raise ReadError. None where the runtime writes no such file.
    read_trace: Callable[[str, bytes], Trace] | None = None
    read_op_log: Callable[[str, bytes], dict[str, Logged]] | None = None

    def __init__(self, model: Model) -> None:
        self.model = model

    def stack(self, op: Op) -> tuple[StackFrame, ...]:
        """Returns the Python calls that the model itself records for an operator, outermost first."""
        return ()

    def stored_name(self, traced: str) -> str:
        """Returns the model's name for an operator that the runtime renamed."""
        return traced

    def numbered_ops(self) -> Sequence[Op]:
        """Returns the operators in the order in which the runtime's traces number them."""
        return ()

    def is_initial_value(self, graph: Graph, op: Op) -> bool:
        return False

    def slow_forms(self, ops: Sequence[PlacedOp]) -> Iterable[SlowForm]:
        return ()

    def overhead(self) -> Iterable[Overhead]:
        return ()
