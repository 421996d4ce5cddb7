"""All that the later stages know about a model, whatever its format. No weight is read until `Values.read`."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

if TYPE_CHECKING:
    from modelgate.core.description import Description
    from modelgate.core.tabular import Tabular

# A size, the name of a size, or unknown.
Dim = int | str | None
# None is an unknown rank.
Shape = tuple[Dim, ...] | None
# Unique within a graph: TFLite's tensor index, ONNX's value name, TensorFlow's `node:output`.
TensorKey = int | str
# `average` is a moving-average (EMA) copy of another weight.
Role = Literal["model", "optimizer", "average"]


class Values(NamedTuple):
    """Access to a weight's stored bytes, and how they are laid out."""

    # Yields packed elements in pieces of at most about the given size, which must be a whole number of elements.
    read: Callable[[int], Iterator[bytes]]
    # What stands for the elements past the stored ones: a sparse tensor's zeros, or a repeat of the last.
    rest: Literal["zeros", "last"] = "zeros"
    # False where the stored order is not the row-major one: sparse, sliced or strided tensors.
    in_order: bool = True
    # Whether the first of the sub-byte elements in a byte lies in its high bits.
    big_endian: bool = False
    # Sub-byte elements take a byte each.
    unpacked: bool = False

    @property
    def is_thread_safe(self) -> bool:
        """Whether several threads may read such values at once. `read` says so by an attribute of this name."""
        return bool(getattr(self.read, "is_thread_safe", False))


class Quantization(NamedTuple):
    """A tensor's quantization: real = (stored - zero point) * scale, with one scale or one for each index of `axis`."""

    scales: Sequence[float] = ()
    zero_points: Sequence[int] = ()
    axis: int = 0
    # Blockwise schemes keep scales, then zero points, in other tensors of the same graph.
    block_size: int = 0
    tensors: tuple[TensorKey, ...] = ()


@dataclass(frozen=True, eq=False)
class Weight:
    """One stored weight. Tensors that share their storage share this object, so it compares by identity."""

    name: str
    kind: Literal["constant", "variable"]
    dtype: str
    shape: tuple[int, ...]
    params: int
    bytes: int
    # None where the artifact has no values for it, as in a graph without its checkpoint.
    values: Values | None
    role: Role = "model"
    aliases: tuple[str, ...] = ()
    quantization: Quantization | None = None
    # How to get its real values, where that is stored with it and `quantization` cannot express it.
    scaling: "Scaling | None" = None


Numbers = Weight | Sequence[float]


class Scaling(NamedTuple):
    """How stored elements become real values: real = (stored - zero point) * scale * factor.

    There is one scale for the whole weight, for each index along `axis`, or for each block of indices.
    """

    scales: Numbers
    zero_points: Numbers = ()
    axis: int = 0
    block: int = 0
    factor: float = 1.0
    # MatMulNBits packs elements of this many bits into bytes, in rows of this many elements.
    packed: tuple[int, int] | None = None
    # The shape that `axis` is of, if not the weight's own.
    view: tuple[int, ...] | None = None
    # Added last, one for each scale.
    offsets: Numbers = ()
    # In place of scales: the elements are indices into this table, or into one for each index along `axis`.
    palette: Numbers = ()

    @property
    def numbers(self) -> tuple[Numbers, ...]:
        return self.scales, self.zero_points, self.offsets, self.palette


class Tensor(NamedTuple):
    """What the file says about a tensor; nothing here is inferred."""

    name: str
    dtype: str | None = None
    shape: Shape = None
    # For a TensorFlow resource variable, the tensor is the handle and this is what it points to.
    weight: Weight | None = None
    quantization: Quantization | None = None
    # The sizes that it has until a caller resizes it, where `shape` has None.
    stored_shape: tuple[int, ...] | None = None
    # Whether it keeps its value from one inference to the next.
    is_state: bool = False
    # Its shape reads as a scalar's, but the file may have stored none.
    may_be_unranked: bool = False


class TensorAttribute(NamedTuple):
    """An attribute that holds a tensor. `values` is None for strings."""

    dtype: str
    shape: tuple[int, ...]
    values: Values | None


class OpDetails(Protocol):
    """The parts of an operator that are decoded on first use."""

    @property
    def attributes(self) -> Mapping[str, Any]:
        """Returns the operator's attributes, by the format's own names.

        A value is a number, text, a dtype name, a shape, a graph name, a tensor, or a tuple of them.
        """

    @property
    def notes(self) -> Mapping[str, str]:
        """Text about the operator: `doc_string`, `device` and ONNX's node metadata."""


class Details(NamedTuple):
    """An operator's attributes and notes, from a reader that decodes them at once."""

    attributes: Mapping[str, Any] = {}
    notes: Mapping[str, str] = {}


class Op(NamedTuple):
    name: str
    # As in `op_counts`: a TFLite custom code, or `domain::Type` outside ONNX's default domain.
    type: str
    # None is an optional input or output that is left out.
    inputs: tuple[TensorKey | None, ...]
    outputs: tuple[TensorKey | None, ...]
    details: OpDetails
    # TFLite's operator version.
    version: int = 1
    # Names of the graphs that it runs.
    calls: tuple[str, ...] = ()
    # Tensors that those graphs read from this one, or from one around it, without being passed them (ONNX).
    captures: tuple[TensorKey, ...] = ()
    # Names of the operators that must run first (TensorFlow).
    control_inputs: tuple[str, ...] = ()

    @property
    def attributes(self) -> Mapping[str, Any]:
        return self.details.attributes


@dataclass(frozen=True, eq=False)
class Graph:
    """The operators and tensors of one graph: the main one, a function, or the body of a loop or a branch."""

    # Unique within the model.
    name: str
    # In stored order, which need not be topological.
    ops: Sequence[Op]
    # Only the tensors that the file describes. The method `tensor` answers for any key.
    tensors: Mapping[TensorKey, Tensor]
    inputs: tuple[TensorKey, ...]
    outputs: tuple[TensorKey, ...]
    # The graph whose tensors an ONNX body can see.
    parent: str | None = None
    # Operators that a TensorFlow function runs for their effects.
    control_outputs: tuple[str, ...] = ()

    def tensor(self, key: TensorKey) -> Tensor:
        return self.tensors.get(key) or Tensor(str(key))

    def name_of(self, key: TensorKey) -> str:
        return self.tensors[key].name if key in self.tensors else str(key)

    @cached_property
    def producers(self) -> Mapping[TensorKey, Op]:
        return {key: op for op in self.ops for key in op.outputs if key is not None}

    @cached_property
    def is_sorted(self) -> bool:
        """Whether no operator reads, or waits for, itself or a later one."""
        read: set[TensorKey | None] = set()
        awaited: set[str] = set()
        for op in self.ops:
            read.update(op.inputs + op.captures)
            read.discard(None)
            if op.control_inputs:
                awaited.update(op.control_inputs)
            if not read.isdisjoint(op.outputs) or (awaited and op.name in awaited):
                return False
        return True

    @cached_property
    def consumers(self) -> Mapping[TensorKey, Sequence[Op]]:
        found: dict[TensorKey, list[Op]] = {}
        for op in self.ops:
            for key in op.inputs + op.captures:
                if key is not None:
                    found.setdefault(key, []).append(op)
        return found


class Port(NamedTuple):
    """An input or output of the model."""

    name: str
    dtype: str | None
    shape: Shape
    # Its name in the signature.
    key: str | None = None
    scale: float | None = None
    zero_point: int | None = None
    # In the signature's graph. None for a composite tensor, or in a file without a graph.
    tensor: TensorKey | None = None
    aliases: tuple[str, ...] = ()
    # Whether a caller may leave this input out.
    is_optional: bool = False

    @property
    def names(self) -> tuple[str, ...]:
        """Every name that a user may call the port by, the most stable first."""
        tensor = self.tensor if isinstance(self.tensor, str) else None
        return tuple(dict.fromkeys(name for name in (self.key, self.name, tensor, *self.aliases) if name is not None))


class Signature(NamedTuple):
    key: str
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    graph: str


class Undecoded(NamedTuple):
    """Bytes that decide what a model does, and that modelgate can only digest."""

    # As a sentence names it: `the glmClassifier`. Pieces with one name are digested together.
    name: str
    read: Callable[[int], Iterator[bytes]]


class PickleContents(NamedTuple):
    # The classes and functions that the pickle refers to, as `module.name`.
    names: tuple[str, ...] = ()
    # Those of the names that loading calls.
    called: frozenset[str] = frozenset()
    # Why the format's own loader refuses it by default, whatever it names.
    refusal: str | None = None
    # Why `names` may lack some, with the remedy.
    unread: str | None = None


@dataclass(frozen=True, eq=False)
class Model:
    """A model as its files describe it, in no format's terms. A format may subclass it for what only it has."""

    path: str
    # The name of a `Format`.
    format: str
    # Every file of the artifact, with its size.
    files: Mapping[str, int]
    weights: tuple[Weight, ...]
    # By name; the first is the main graph. A weights file has none.
    graphs: Mapping[str, Graph] = field(default_factory=dict)
    # None where the file does not say.
    inputs: tuple[Port, ...] | None = None
    outputs: tuple[Port, ...] | None = None
    # Whether callers can pass and take them by position.
    ordered_interface: bool = True
    # A bare TensorFlow graph does not name its outputs, nor say their shapes.
    outputs_inferred: bool = False
    signatures: tuple[Signature, ...] = ()
    # The one that `inputs` and `outputs` describe.
    signature: Signature | None = None
    tags: tuple[str, ...] = ()
    # ONNX: by domain, the default being "".
    opsets: Mapping[str, int] = field(default_factory=dict)
    # ONNX's IR version, TFLite's schema version, a GraphDef's producer version, GGUF's version.
    format_version: int | None = None
    # The oldest runtime that the file says it needs.
    min_runtime_version: str | None = None
    # Producer, description, doc string and the file's own key-value pairs.
    metadata: Mapping[str, str] = field(default_factory=dict)
    # The places that hold a token or a password, such as `metadata hf_token`. In `metadata` these are masked.
    secrets: tuple[str, ...] = ()
    # Why `weights` lacks some constants, or some variables, that the model has. Each comes with its remedy.
    uncounted_constants: tuple[str, ...] = ()
    uncounted_variables: tuple[str, ...] = ()
    undecoded: tuple[Undecoded, ...] = ()
    # Whether a weights file also holds its architecture, so that no code loads its tensors by name.
    builds_itself: bool = False
    # Returns None for a file that holds no pickle.
    pickle: Callable[[], PickleContents | None] = field(default_factory=lambda: lambda: None)
    # The layers whose Python code it holds, which loading runs.
    layers_with_code: tuple[str, ...] = ()
    # What its compute and memory figures rest on, whatever the inputs.
    assumptions: tuple[str, ...] = ()
    # Whether it lies in a C array, as firmware holds a model.
    is_embedded: bool = False
    # Of a model in a C array: each length that the source gives for it, by the constant's name.
    stated_lengths: Mapping[str, int] = field(default_factory=dict)
    # What the file itself adds to the contract, such as packed labels. Each is made when it is first needed.
    descriptions: tuple[Callable[["Model"], "Description"], ...] = ()
    # Of a model that is not read, what it seems to be: `an MNN model`.
    seems: str | None = None
    # The features, the classes and the trees of a model of tabular data, or of a tree ensemble in a graph.
    tabular: "Tabular | None" = None

    def updated(self, **changes: Any) -> "Model":
        return replace(self, **changes)

    @property
    def uncounted_weights(self) -> tuple[str, ...]:
        return self.uncounted_variables + self.uncounted_constants

    @property
    def file_bytes(self) -> int:
        return sum(self.files.values())

    @property
    def main(self) -> Graph | None:
        return next(iter(self.graphs.values()), None)

    @property
    def entry(self) -> Graph | None:
        """The graph where one inference starts: the chosen signature's."""
        return self.graphs[self.signature.graph] if self.signature else self.main

    @cached_property
    def op_counts(self) -> Mapping[str, int]:
        counts: Counter[str] = Counter()
        for graph in self.graphs.values():
            counts.update([op.type for op in graph.ops])
        return dict(sorted(counts.items()))

    def find_ops(self, wanted: Callable[[str], bool]) -> Iterator[tuple[Graph, Op]]:
        """Yields the operators whose type is wanted, without a walk when there is none."""
        types = set(filter(wanted, self.op_counts))
        if types:
            for graph in self.graphs.values():
                yield from ((graph, op) for op in graph.ops if op.type in types)
