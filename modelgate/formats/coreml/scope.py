"""A graph while it is built. Core ML may give one name to many values, and each becomes a tensor of its own."""

from __future__ import annotations

from collections import ChainMap, Counter
from collections.abc import Iterable, Sequence
from copy import copy

from modelgate.core.errors import ReadError
from modelgate.core.model import Graph, Op, Tensor, TensorKey, Weight
from modelgate.formats.common.parsing import free_tensors, unique_name


class GraphBuilder:
    def __init__(self, path: str, name: str, graphs: dict[str, Graph]) -> None:
        """Starts a graph. `graphs` collects the graphs of the whole model."""
        self.path, self.graphs = path, graphs
        # What the names of a pipeline's member start with.
        self.prefix = ""
        self.keys = ChainMap[str, TensorKey]()
        self._uses = Counter[str]()
        self._start(name, None)

    def _start(self, name: str, parent: str | None) -> None:
        self.name, self._parent = unique_name(name, self.graphs), parent
        self.ops: list[Op] = []
        self.tensors: dict[TensorKey, Tensor] = {}
        # This reserves the graph's position, so that it comes before the graphs inside it.
        self.finish((), ())

    def member(self, prefix: str) -> GraphBuilder:
        """Returns a graph builder for one model of a pipeline, which adds to the same graph under a name prefix."""
        inner = copy(self)
        inner.prefix, inner.keys = self.prefix + prefix, self.keys.new_child()
        return inner

    def body(self, name: str) -> GraphBuilder:
        inner = self.member("")
        inner._start(name, self.name)
        return inner

    def read(self, name: str) -> TensorKey:
        if name not in self.keys:
            raise ReadError(self.path, f"dangling input: {self.name} reads {name}, which nothing produces")
        return self.keys[name]

    def write(self, tensor: Tensor) -> TensorKey:
        key = self.keys[tensor.name] = self._add(tensor._replace(name=self.prefix + tensor.name))
        return key

    def hold(self, weight: Weight) -> TensorKey:
        """Adds a weight that a layer stores inside itself, and returns its tensor."""
        return self._add(Tensor(weight.name, weight.dtype, weight.shape, weight))

    def _add(self, tensor: Tensor) -> TensorKey:
        self._uses[key := tensor.name] += 1
        while key in self.tensors or (key == tensor.name and self._uses[key] > 1):
            key = f"{tensor.name}#{self._uses[tensor.name]}"
            self._uses[tensor.name] += key in self.tensors
        self.tensors[key] = tensor
        return key

    def add(self, op: Op, bodies: Sequence[Graph] = ()) -> None:
        if bodies:
            captures = dict.fromkeys(key for body in bodies for key in free_tensors(body))
            op = op._replace(calls=tuple(body.name for body in bodies), captures=tuple(captures))
        self.ops.append(op)

    def finish(self, inputs: Iterable[TensorKey], outputs: Iterable[TensorKey]) -> Graph:
        self.graphs[self.name] = Graph(self.name, self.ops, self.tensors, (*inputs,), (*outputs,), self._parent)
        return self.graphs[self.name]
