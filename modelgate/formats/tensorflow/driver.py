"""The driver that runs a TensorFlow graph in a session, on a copy whose functions also return the tapped tensors."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import tensorflow as tf
from google.protobuf import message, text_format
from tensorflow.core.protobuf import meta_graph_pb2, saved_model_pb2

from modelgate.analysis.run.arrays import Array
from modelgate.analysis.run.job import Job, Tap

v1 = tf.compat.v1
_INIT_SIGNATURE = "__saved_model_init_op"
_ASSIGNMENTS = ("Assign", "Scatter", "ResourceScatter", "ResourceStridedSliceAssign", "CountUpTo", "ResourceCountUpTo")
_INIT_COLLECTIONS = ("saved_model_main_op", "legacy_init_op", "table_initializer")


class Driver:
    version = tf.__version__
    errors = (tf.errors.OpError, ValueError, TypeError, KeyError, RuntimeError, message.Error, text_format.Error)

    def load(self, job: Job) -> None:
        meta, graph = _meta_graph(job), tf.Graph()
        exposer = _Exposer(meta.graph_def, graph)
        self._ports = job.inputs
        self._names = [exposer.expose(tap) for tap in job.taps]
        with graph.as_default():
            tf.import_graph_def(meta.graph_def, name="")
            # The model may name devices that only its training had.
            config = v1.ConfigProto(allow_soft_placement=True, device_count={"GPU": 0})
            config.intra_op_parallelism_threads = config.inter_op_parallelism_threads = job.threads
            self._session = v1.Session(config=config)
            self._meta, self._index = meta, next((file for file in job.files if file.endswith(".index")), None)
            self._reset()
            self._initialize(meta, job.path)
        self._has_state, self._has_run = _assigns(meta.graph_def, self._names), False

    def _reset(self) -> None:
        if self._index:
            with self._session.graph.as_default():
                self._restore(self._meta, self._index.removesuffix(".index"))

    def _restore(self, meta: Any, prefix: str) -> None:
        if saver := meta.saver_def.restore_op_name:
            self._session.run(saver, {meta.saver_def.filename_tensor_name: prefix})
            return
        saved = tf.train.load_checkpoint(prefix)
        for op in self._session.graph.get_operations():
            if op.type in ("Variable", "VariableV2", "VarHandleOp") and saved.has_tensor(op.name):
                stored = saved.get_tensor(op.name)
                value = v1.placeholder(tf.as_dtype(stored.dtype))
                if op.type == "VarHandleOp":
                    assign = tf.raw_ops.AssignVariableOp(resource=op.outputs[0], value=value)
                else:
                    assign = tf.raw_ops.Assign(ref=op.outputs[0], value=value)
                self._session.run(assign, {value: stored})

    def _initialize(self, meta: Any, folder: str) -> None:
        """Runs the graph's table initializers, feeding them the asset files."""
        if _INIT_SIGNATURE in meta.signature_def:
            steps = [info.name for info in meta.signature_def[_INIT_SIGNATURE].outputs.values()]
        else:
            steps = next(
                filter(None, (list(meta.collection_def[key].node_list.value) for key in _INIT_COLLECTIONS)), []
            )
        packed = meta.collection_def["saved_model_assets"].any_list.value
        assets = [*meta.asset_file_def, *(meta_graph_pb2.AssetFileDef.FromString(asset.value) for asset in packed)]
        if steps:
            self._session.run(steps, {a.tensor_info.name: os.path.join(folder, "assets", a.filename) for a in assets})

    def run(self, feed: Sequence[Array], **tracing: Any) -> list[Array]:
        # Samples are independent, so what one assigned must not reach the next.
        if self._has_state and self._has_run:
            self._reset()
        self._has_run = True
        given = {port.tensor: values for port, values in zip(self._ports, feed, strict=True)}
        return list(self._session.run(self._names, given, **tracing))

    def profile(self, job: Job, feed: Sequence[Array], runs: int) -> Iterator[tuple[str, float]]:
        for _ in range(runs):
            traced = v1.RunMetadata()
            self.run(feed, options=v1.RunOptions(trace_level=v1.RunOptions.SOFTWARE_TRACE), run_metadata=traced)
            for node in (node for device in traced.step_stats.dev_stats for node in device.node_stats):
                # The label reads `name = Type(inputs)`.
                kind = node.timeline_label.partition(" = ")[2].partition("(")[0]
                yield kind or node.node_name, node.all_end_rel_micros / 1e6


def _assigns(graph_def: Any, fetched: Sequence[str]) -> bool:
    """Says whether computing these tensors can change a variable."""
    functions = {function.signature.name: function.node_def for function in graph_def.library.function}
    nodes = list(v1.graph_util.extract_sub_graph(graph_def, [name.partition(":")[0] for name in fetched]).node)
    for node in nodes:
        if node.op.startswith(_ASSIGNMENTS):
            return True
        called = (function.name for value in node.attr.values() for function in (value.func, *value.list.func))
        nodes += (inner for name in (node.op, *called) for inner in functions.pop(name, ()))
    return False


def _meta_graph(job: Job) -> Any:
    if job.format == "graphdef":
        return v1.MetaGraphDef(graph_def=_parse(job.path, v1.GraphDef()))
    if job.format == "metagraph":
        return _parse(job.path, v1.MetaGraphDef())
    path = next(
        (file for file in sorted(job.files) if file.endswith(("saved_model.pb", "saved_model.pbtxt"))), job.path
    )
    graphs = _parse(path, saved_model_pb2.SavedModel()).meta_graphs
    return next(meta for meta in graphs if set(meta.meta_info_def.tags) == set(job.tags))


def _parse(path: str, proto: Any) -> Any:
    content = Path(path).read_bytes()
    try:
        return type(proto).FromString(content)
    except message.DecodeError:
        return text_format.Merge(content.decode("utf-8-sig"), proto, allow_unknown_field=True)


class _Exposer:
    """A graph rewriter that makes a function's inner tensors extra outputs of each call.

    Each call gets its own copy of the function, so no other call changes.
    """

    def __init__(self, graph_def: Any, graph: Any) -> None:
        self._graph_def, self._graph = graph_def, graph
        self._functions = {function.signature.name: function for function in graph_def.library.function}
        self._copies: dict[tuple[int, ...], Any] = {}
        for nodes in (graph_def.node, *(function.node_def for function in graph_def.library.function)):
            for node in nodes:
                node.device = ""

    def expose(self, tap: Tap) -> str:
        if not (calls := tap.path[:-1]):
            return str(tap.tensor)
        node = self._node(tap.path)
        output = f"{node.name}:{self._graph.op_def_for_type(node.op).output_arg[0].name}:0"
        return self._lift(calls, node.input[0] if tap.is_input else output, node.attr["T"].type)

    def _node(self, path: tuple[int, ...]) -> Any:
        return (self._function(path[:-1]).node_def if path[:-1] else self._graph_def.node)[path[-1]]

    def _function(self, calls: tuple[int, ...]) -> Any:
        if calls not in self._copies:
            call = self._node(calls)
            by_type = call.op in self._functions
            copy = self._copies[calls] = self._graph_def.library.function.add()
            copy.CopyFrom(self._functions[call.op if by_type else call.attr["f"].func.name])
            name = copy.signature.name = f"modelgate_{len(self._copies)}"
            # Otherwise the optimizer could swap the function for another implementation, which lacks the added outputs.
            copy.attr.pop("api_implements", None)
            call.attr.pop("_output_shapes", None)
            if by_type:
                call.op = name
            else:
                call.attr["f"].func.name = name
        return self._copies[calls]

    def _lift(self, calls: tuple[int, ...], tensor: str, dtype: int) -> str:
        for depth in range(len(calls), 0, -1):
            function, call = self._function(calls[:depth]), self._node(calls[:depth])
            place = len(function.signature.output_arg)
            result = function.signature.output_arg.add(name=f"modelgate_{place}", type=dtype).name
            function.ret[result] = tensor
            by_type = call.op == function.signature.name
            if not by_type:
                call.attr["Tout"].list.type.append(dtype)
            inside = f"{result}:0" if by_type else f"output:{place}"
            tensor = f"{call.name}:{inside if depth > 1 else place}"
        return tensor
