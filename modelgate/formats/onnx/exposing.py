"""A copy of the graph that also returns inner tensors. It is imported in the runtime's process only."""

from typing import Any

import onnx
from google.protobuf.message import Error as ProtobufError

from modelgate.analysis.run.job import Job, Tap


def exposed(job: Job) -> tuple[bytes, list[str]]:
    """Returns a copy of an ONNX model that also outputs the job's inner tensors, and those outputs' names."""
    try:
        model = onnx.load(job.path, format="protobuf", load_external_data=False)
        exposer = _Exposer(model)
        tapped = [exposer.expose(tap) for tap in job.taps]
        returned = {output.name for output in model.graph.output}
        model.graph.output.extend(
            onnx.ValueInfoProto(name=name) for name in dict.fromkeys(tapped) if name not in returned
        )
        return model.SerializeToString(), tapped
    except ProtobufError as error:
        raise ValueError(str(error)) from error


class _Exposer:
    """Makes inner tensors outputs of the model. Each call on the way gets its own copy of its function."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._functions = {
            (function.domain, function.name, function.overload): function for function in model.functions
        }
        self._bodies: dict[tuple[int, ...], Any] = {(): model.graph}
        self._added = 0

    def expose(self, tap: Tap) -> str:
        return self._lift(tap.path[:-1], str(tap.tensor))

    def _body(self, calls: tuple[int, ...]) -> Any:
        if calls not in self._bodies:
            call = self._body(calls[:-1]).node[calls[-1]]
            copy = self._bodies[calls] = self._model.functions.add()
            copy.CopyFrom(self._functions[call.domain, call.op_type, call.overload])
            call.op_type = copy.name = self._new_name()
            # A caller may leave out the last results, and ours must come after them.
            call.output.extend(self._new_name() for _ in range(len(copy.output) - len(call.output)))
        return self._bodies[calls]

    def _lift(self, calls: tuple[int, ...], name: str) -> str:
        for depth in range(len(calls), 0, -1):
            function, inner, outer = self._body(calls[:depth]), self._new_name(), self._new_name()
            # A function can return neither an argument itself, nor one tensor twice.
            function.node.append(onnx.helper.make_node("Identity", [name], [inner]))
            if not any(entry.domain in ("", "ai.onnx") for entry in function.opset_import):
                function.opset_import.extend(entry for entry in self._model.opset_import if not entry.domain)
            function.output.append(inner)
            self._body(calls[: depth - 1]).node[calls[depth - 1]].output.append(outer)
            name = outer
        return name

    def _new_name(self) -> str:
        self._added += 1
        return f"modelgate_{self._added}"
