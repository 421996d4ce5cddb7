"""A simulation of `AllocateTensors`. Persistent allocations grow down from the arena's end, and are called the tail."""

import struct
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

from modelgate.analysis.graph import wiring
from modelgate.core import display
from modelgate.core.causes import Cause
from modelgate.core.model import Graph, Op, Tensor, TensorKey
from modelgate.core.targets import Arena
from modelgate.formats.tflite.micro import planner
from modelgate.formats.tflite.micro.cores import CORES, SOURCE, Core, up
from modelgate.formats.tflite.micro.kernels import KERNELS, Kernel
from modelgate.formats.tflite.micro.needs import KernelCall, Needs, UnsizedError, byte_size
from modelgate.formats.tflite.micro.planner import NEVER, Buffer
from modelgate.formats.tflite.model import TfliteModel
from modelgate.formats.tflite.slots import TENSOR

# Room is kept for this many more requests while a kernel is prepared.
_SPARE_REQUESTS = 12
_REMEDY = "convert it to float32 or full int8 with TFLite Micro's operators, or measure it on the device"


def arena(model: TfliteModel, target: str) -> Arena:
    return _Allocator(model, CORES[target]).run()


class _Allocator:
    def __init__(self, model: TfliteModel, core: Core) -> None:
        self._model, self._core, self._graphs = model, core, list(model.graphs.values())
        self._tail = 0
        # The peak of temporary memory before the plan was made.
        self._working = 0
        self._scratch: dict[int, list[Buffer]] = {}
        self._incomplete: str | None = None

    def _keep(self, sizes: Iterable[int], alignment: int = 16) -> None:
        for size in sizes:
            self._tail = up(self._tail + size, alignment)

    def _give_up(self, what: str) -> None:
        self._incomplete = self._incomplete or Cause(what, _REMEDY)

    def run(self) -> Arena:
        core, graphs = self._core, self._graphs
        if "COMPRESSION_METADATA" in self._model.metadata:
            self._give_up("its weights are compressed, and the room to unpack them is not counted")
        nodes = [(KernelCall(core, graph, op), self._kernel(op)) for graph in graphs for op in graph.ops]
        self._lay_out(nodes)
        self._prepare(nodes)
        scratch, tensors = [buffer for own in self._scratch.values() for buffer in own], self._tensors()
        self._keep([core.pointer * len(scratch)] * bool(scratch), core.pointer)
        for graph in graphs:
            states = (
                tensor for key, tensor in graph.tensors.items() if tensor.is_state and key not in tensors[graph.name]
            )
            self._keep(map(self._bytes, states))
        buffers = [*(buffer for own in tensors.values() for buffer in own.values()), *scratch]
        buffers = [buffer for buffer in buffers if buffer.size or buffer.is_scratch]
        listed = sum(len(graph.tensors) for graph in graphs) + len(scratch)
        lists = core.scratch_request * (len(scratch) + _SPARE_REQUESTS) + core.pointer * len(graphs)
        planning = up(self._tail) + up(lists + core.allocation_info * listed) + up(core.planned_buffer * len(buffers))
        for side in (graphs[0].inputs, graphs[0].outputs):
            self._keep([core.pointer * len(side)])
            for parts in (self._described(graphs[0].tensor(key)) for key in side):
                self._keep(parts[:2], core.pointer)
                self._keep(parts[2:], 4)
        return self._planned(
            buffers, planner.Clock(self._model.graphs, tensors, self._scratch), max(planning, self._working)
        )

    def _kernel(self, op: Op) -> Kernel:
        if op.type not in KERNELS:
            self._give_up(f"TFLite Micro has no kernel for {display.shorten(op.type)}")
        elif KERNELS[op.type].prepare is None:
            self._give_up(f"modelgate cannot size what {op.type} allocates")
        return KERNELS.get(op.type, Kernel())

    def _lay_out(self, nodes: Sequence[tuple[KernelCall, Kernel]]) -> None:
        core, graphs = self._core, self._graphs
        self._keep([core.allocators], core.pointer)
        if names := {node.option("shared_name", "") for node, _ in nodes if node.op.type == "VAR_HANDLE"}:
            self._keep([core.variables, core.variable * len(names)])
        self._keep([2 * core.pointer, core.subgraph * len(graphs)], core.pointer)
        self._keep((core.eval_tensor * len(graph.tensors) for graph in graphs), core.pointer)
        self._keep((core.node * len(graph.ops) for graph in graphs), core.pointer)
        for _, kernel in nodes:
            if size := core.pick(kernel.options):
                self._keep([size], 1 if size % 4 else core.pointer if kernel.is_wide else 4)
        self._keep(filter(None, (core.pick(kernel.data) for _, kernel in nodes)))

    def _prepare(self, nodes: Sequence[tuple[KernelCall, Kernel]]) -> None:
        core, requests, assigned = self._core, _SPARE_REQUESTS, set[object]()
        for node, kernel in nodes:
            op = node.op
            try:
                needs = kernel.prepare(node) if kernel.prepare else Needs()
                again = [*map(node.input, places), node.output] if (places := kernel.looks_again(node)) else []
                if op.type == "ASSIGN_VARIABLE" and (variable := _variable(node.graph, op)) not in assigned:
                    assigned.add(variable)
                    needs = Needs([byte_size(node.input(1))])
            except UnsizedError as error:
                self._give_up(f"{op.type} {display.shorten(op.name)} {error}")
                continue
            self._keep(needs.persistent)
            seen = [node.graph.tensor(key) for key in op.inputs + op.outputs if key is not None] + again
            looks = sum(up(size, core.pointer) for tensor in seen for size in self._described(tensor))
            self._working = max(self._working, up(core.scratch_request * requests + looks + self._tail))
            requests += len(needs.scratch)
            if needs.scratch:
                self._scratch[id(op)] = [Buffer(f"scratch of {op.type}", up(size), True) for size in needs.scratch]

    def _described(self, tensor: Tensor) -> list[int]:
        own = tensor.quantization
        is_quantized = own and len(own.scales) and len(own.zero_points)
        return [
            self._core.tensor,
            *([self._core.quantization, 4 + 4 * len(own.scales)] if own and is_quantized else []),
        ]

    def _bytes(self, tensor: Tensor) -> int:
        try:
            return byte_size(tensor)
        except UnsizedError as error:
            self._give_up(f"it {error}")
            return 0

    def _tensors(self) -> dict[str, dict[TensorKey | None, Buffer]]:
        """Returns the buffers of the activation tensors, which the planner places, by graph and tensor."""
        model, offsets, found = self._model, self._offline_plan(), {}
        inline = {at for at, place in enumerate(model.buffers) if place.is_inline and place.length}
        for graph in self._graphs:
            handles = {key for op in graph.ops if op.type == "VAR_HANDLE" for key in op.outputs}
            own = found[graph.name] = dict[TensorKey | None, Buffer]()
            for (key, tensor), table in zip(graph.tensors.items(), model.tensor_tables[graph.name], strict=True):
                offset = next(offsets, NEVER)
                has_data = tensor.weight and table.scalar(TENSOR.buffer, "I") in inline
                if not (has_data or key in handles or (tensor.is_state and offset == NEVER)):
                    own[key] = Buffer(tensor.name, up(self._bytes(tensor)), offset=offset)
        return found

    def _offline_plan(self) -> Iterator[int]:
        place, count = (
            self._model.metadata_places.get("OfflineMemoryAllocation"),
            sum(len(graph.tensors) for graph in self._graphs),
        )
        if place is None:
            return iter(())
        numbers = struct.unpack(f"<{place.length // 4}i", place.file.read(place.offset, place.length // 4 * 4))
        if numbers[2:3] != (count,) or len(numbers) < 3 + count:
            self._give_up("its offline memory plan is for another number of tensors, which the runtime refuses")
            return iter(())
        return (max(offset, NEVER) for offset in numbers[3:])

    def _planned(self, buffers: Sequence[Buffer], clock: planner.Clock, least: int) -> Arena:
        try:
            clock.walk(self._graphs[0])
            planner.place(buffers)
        except UnsizedError as error:
            self._give_up(str(error))
        head = max((buffer.offset + buffer.size for buffer in buffers if buffer.offset != NEVER), default=0)
        changes = [0] * (max((buffer.last for buffer in buffers), default=0) + 3)
        for buffer in (buffer for buffer in buffers if NEVER < buffer.first <= buffer.last):
            changes[buffer.first] += buffer.size
            changes[buffer.last + 1] -= buffer.size
        live = list(accumulate(changes))
        tick = max((op_tick for op_tick in clock.ops if op_tick < len(live)), key=live.__getitem__, default=0)
        alive = [buffer for buffer in buffers if buffer.first <= tick <= buffer.last]
        scratch, more = sum(buffer.size for buffer in alive if buffer.is_scratch), max(least - up(head + self._tail), 0)
        parts = [(buffer.name, buffer.size) for buffer in alive]
        return Arena(
            head - scratch,
            scratch=scratch,
            persistent=up(head + self._tail) - head,
            planning=more,
            peak=clock.ops.get(tick),
            alive=parts,
            source=SOURCE,
            incomplete=self._incomplete,
        )


def _variable(graph: Graph, assignment: Op) -> object:
    handle = wiring.producer(graph, wiring.given(assignment, 0))
    return handle.attributes.get("shared_name") if handle else id(assignment)
