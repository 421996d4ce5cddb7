"""Whether what a cut leaves is a valid model, as something other than modelgate tells."""

import onnx
import pytest
from google.protobuf import empty_pb2
from google.protobuf.message import DecodeError


def is_valid(specimen, left):
    name = specimen.file
    if name.endswith((".json", ".xml")):
        return specimen.content[len(left) :].isspace()
    if specimen.format == "lightgbm":
        # LightGBM needs nothing that follows the trees.
        return b"\nend of trees" in left
    if name.endswith(("fingerprint.pb", "keras_metadata.pb", ".caffemodel", ".pdmodel")):
        return _parsed(empty_pb2.Empty, left) is not None
    if name.endswith((".meta", ".pb")) and specimen.format in ("graphdef", "metagraph"):
        return _is_a_closed_graph(specimen.format, left)
    if name.endswith((".onnx", ".pb")):
        return _onnx_accepts(left)
    return name.endswith(".tflite") and _litert_loads(left)


def _parsed(message, content):
    try:
        return message.FromString(content)
    except DecodeError:
        return None


def _is_a_closed_graph(format, content):
    """By TensorFlow's own schema, which TensorBoard carries."""
    protos = pytest.importorskip("tensorboard.compat.proto.meta_graph_pb2")
    stored = _parsed(protos.MetaGraphDef if format == "metagraph" else type(protos.MetaGraphDef().graph_def), content)
    if stored is None:
        return False
    graph = stored.graph_def if format == "metagraph" else stored
    inputs = {each.lstrip("^").partition(":")[0] for node in graph.node for each in node.input}
    called = {each.func.name for node in graph.node for each in node.attr.values() if each.HasField("func")}
    functions = {each.signature.name for each in graph.library.function}
    return bool(graph.node) and inputs <= {node.name for node in graph.node} and called <= functions


def _onnx_accepts(content):
    try:
        onnx.checker.check_model(content)
    except (onnx.checker.ValidationError, ValueError):
        return False
    return True


def _litert_loads(content):
    try:
        pytest.importorskip("ai_edge_litert.interpreter").Interpreter(model_content=content)
    except ValueError:
        return False
    return True
