"""A graph reduced to what it computes between its layers, in no format's terms."""

from typing import NamedTuple

from modelgate.core.model import Quantization, Weight

# What a node's value depends on. Each stage may also depend on the earlier ones.
CONSTANTS, INDICES, INPUTS, LAYERS = range(4)
Settings = tuple[tuple[str, str], ...]

# The kinds of node that hand on the values which they take, but for rounding and the order of the axes.
PASSING = ("quantize", "transpose")


class Node(NamedTuple):
    """One step of a computation. A baseline stores these, so the meaning of a kind never changes.

    `analysis/function/probing.py` lists the kinds. One that it does not know is treated as `other`.
    """

    kind: str
    # Indices of earlier nodes.
    inputs: tuple[int, ...] = ()
    stage: int = CONSTANTS
    # The type and the name of the operator that it comes from.
    op: str = ""
    name: str = ""
    # The elements of a constant, the channels of a layer, or how many elements are reduced to one. 0 if not known.
    size: int = 0
    # A constant's first values, a quantization's range, an epsilon, or the indices that are taken.
    numbers: tuple[float, ...] = ()
    # What changes its result besides, such as a stride. Equal settings have equal text in every format.
    settings: Settings = ()
    # Of a layer's kernel or a constant: a hash of its bytes, its scales, and the order in which it is read.
    digest: str | None = None


class Stored(NamedTuple):
    """A weight as an operator sees it, after any reshapes and transposes."""

    weight: Weight
    shape: tuple[int, ...]
    # Each transpose, first to last: the shape that it took, and its order of axes.
    transposes: tuple[tuple[tuple[int, ...], tuple[int, ...]], ...] = ()
    # Whether it is a kernel whose shape is (output channels, input channels, window).
    is_oriented: bool = False
    # The scales of the tensor that holds it. Tensors with other scales may share its bytes.
    quantization: Quantization | None = None

    def transposed(self, order: tuple[int, ...]) -> "Stored":
        if order == tuple(range(len(order))):
            return self
        shape = tuple(self.shape[axis] for axis in order)
        return self._replace(shape=shape, transposes=(*self.transposes, (self.shape, order)))


class Flow(NamedTuple):
    """The nodes of one inference, each after its inputs."""

    nodes: list[Node]
    # The node of each of the model's outputs.
    outputs: tuple[int, ...]
    # By node, the weights of layers and constants. A flow from a baseline has none.
    stored: dict[int, Stored]
