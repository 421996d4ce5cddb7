"""TensorFlow's activation functions, and which of them a session can fetch."""

import re
from collections.abc import Iterator, Mapping, Sequence

from modelgate.analysis.graph import wiring
from modelgate.core.activations import IN_CONTROL_FLOW, Activation, Probe
from modelgate.core.model import Graph, Op
from modelgate.formats.tensorflow.operators import describe

_FROM_PIPELINE = "it is fed by an input pipeline, not by the model's inputs; export the model for inference"


class TensorFlowProbe(Probe):
    def activation(self, graph: Graph, op: Op, callers: Sequence[tuple[Graph, Op]]) -> Activation | None:
        is_fused, kind = op.type.startswith("_Fused"), op.type
        if is_fused:
            kind = str((op.attributes.get("activation_mode"), *(op.attributes.get("fused_ops") or ()))[-1])
        function = describe(kind).activation
        return Activation(function, is_fused) if function else None

    def channel_axis(self, graph: Graph, op: Op) -> int:
        """Returns an activation's channel axis, from the data format of the layer before it."""
        for layer in wiring.upstream(graph, op):
            if layout := layer.attributes.get("data_format"):
                return 1 if str(layout).startswith("NC") else -1
            if "MatMul" in layer.type or layer.type in ("Transpose", "Reshape"):
                break
        return -1

    def unobservable(self, graph: Graph) -> Mapping[str, str]:
        """Returns the tensors that cannot be fetched, each with the reason.

        TensorFlow 1 keeps branches and loops in the graph itself, and waits forever on a queue that nobody fills.
        """
        by_name = {op.name: op for op in graph.ops}

        def downstream(starts: tuple[str, ...], stops: tuple[str, ...]) -> Iterator[str]:
            def users(name: str) -> Iterator[str]:
                return (user.name for user in wiring.readers(graph, by_name[name]) if user.type not in stops)

            return wiring.reach((op.name for op in graph.ops if op.type.startswith(starts)), users)

        inside = downstream(("Switch", "RefSwitch", "Enter", "RefEnter"), ("Merge", "RefMerge", "Exit", "RefExit"))
        fed = downstream(("QueueDequeue", "IteratorGetNext", "ReaderRead", "Unstage"), ())
        return dict.fromkeys(inside, IN_CONTROL_FLOW.format("a branch or a loop")) | dict.fromkeys(fed, _FROM_PIPELINE)

    def scope_of_call(self, op: Op) -> str:
        return re.sub(r"(^|/)(Stateful)?PartitionedCall(_\d+)?$", "", op.name)
