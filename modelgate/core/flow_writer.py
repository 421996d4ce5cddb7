"""What a dialect's formulas use to say what each operator computes."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from modelgate.core.facts import OperandError, Step
from modelgate.core.flow import CONSTANTS, LAYERS, Node, Settings, Stored

# A kernel's axes that span its output channels, and those that span its input channels. The others are its window.
KernelAxes = tuple[tuple[int, ...], tuple[int, ...]]


class FlowWriter:
    """Appends the nodes for one operator after another. A node is referred to by its index."""

    step: Step

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.stored: dict[int, Stored] = {}
        # The node of each input of the current operator, and the type and the name that findings give it.
        self.operands: Sequence[int | None] = ()
        self.label = self.name = ""

    def has(self, index: int) -> bool:
        return index < len(self.operands) and self.operands[index] is not None

    def __getitem__(self, index: int) -> int:
        """Returns the node of one of the current operator's inputs."""
        node = self.operands[index] if index < len(self.operands) else None
        if node is None:
            raise OperandError(f"its input {index} is missing")
        return node

    @property
    def given(self) -> list[int]:
        return [node for node in self.operands if node is not None]

    def append(self, node: Node) -> int:
        self.nodes.append(node)
        return len(self.nodes) - 1

    def node(self, kind: str, *inputs: int, size: int = 0, numbers: tuple[float, ...] = (), **settings: Any) -> int:
        """Appends a node for the current operator. Settings that are None are left out, as not known."""
        stage = CONSTANTS
        for source in inputs:
            stage = max(stage, self.nodes[source].stage)
        known = _known(settings) if settings else ()
        return self.append(Node(kind, inputs, stage, self.label, self.name, size, numbers, known))

    def number(self, value: float) -> int:
        return self.append(Node("constant", size=1, numbers=(float(value),)))

    def table(self) -> int:
        """Appends a value that is not followed, such as a mask or a position embedding."""
        return self.append(Node("table"))

    def constant(self, stored: Stored) -> int:
        """Appends a stored value. Only a scalar or a vector is followed, since formats order the axes differently."""
        elements = math.prod(stored.shape)
        is_vector = elements == max(stored.shape, default=1) > 0
        self.stored[node := self.append(Node("constant" if is_vector else "table", size=elements))] = stored
        return node

    def is_constant(self, node: int) -> bool:
        return self.nodes[node].stage == CONSTANTS

    def layer(self, data: int, kernel: int, axes: KernelAxes | None, is_linear: bool = True, /, **settings: Any) -> int:
        """Appends an operator that multiplies its data with a kernel, or looks it up in one, without its bias.

        One that is not linear, such as a recurrent layer, is of the kind `block`.
        """
        if self.is_constant(data):
            # Some converters work this out ahead of time, and others do not.
            return self.table()
        stored = self.stored.get(kernel)
        if stored and axes:
            stored = _oriented(stored, axes)
        channels = stored.shape[0] if stored and stored.is_oriented else 0
        known = _known(settings) if settings else ()
        kind = "layer" if is_linear else "block"
        node = self.append(Node(kind, (data,), LAYERS, self.label, self.name, channels, (), known))
        if stored:
            self.stored[node] = stored
        return node


# Returns the node of an operator's output, or one for each output.
Formula = Callable[[FlowWriter], int | list[int]]


def _known(settings: dict[str, Any]) -> Settings:
    return tuple((name, str(value)) for name, value in sorted(settings.items()) if value is not None)


def _oriented(kernel: Stored, axes: KernelAxes) -> Stored:
    """Returns a kernel in the shape (output channels, input channels, window), if its rank fits the axes."""
    rank = len(kernel.shape)
    if not all(-rank <= axis < rank for group in axes for axis in group):
        return kernel
    outputs, inputs = ([axis % rank for axis in group] for group in axes)
    window = [axis for axis in range(rank) if axis not in outputs and axis not in inputs]
    if len(outputs) + len(inputs) + len(window) != rank:
        return kernel
    shape = tuple(math.prod([kernel.shape[axis] for axis in group]) for group in (outputs, inputs, window))
    transposes = kernel.transposed((*outputs, *inputs, *window)).transposes
    return Stored(kernel.weight, shape, transposes, True, kernel.quantization)
