"""Small tree ensembles, built without their libraries."""

import json
import struct

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from modelgate.formats.common.protobuf.wire import encode_field as field
from modelgate.formats.common.protobuf.wire import encode_varint
from tests.support import FIXTURES

TABULAR = FIXTURES / "tabular"


def xgboost(edit=None, **changes):
    """The fixture's JSON, with other keys in its learner."""
    document = json.loads((TABULAR / "xgboost.json").read_bytes())
    document["learner"] |= changes
    if edit:
        edit(document["learner"], document["learner"]["gradient_booster"]["model"])
    return json.dumps(document, separators=(",", ":"))


def _onnx(node, outputs, opset):
    source = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["batch", 2])
    graph = helper.make_graph([node], "trees", [source], [helper.make_tensor_value_info(*each) for each in outputs])
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("ai.onnx.ml", opset)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()


def onnx_trees(leaf=0.25, classes=("a", "b", "c"), **changes):
    """A tree of two splits whose nodes are out of order, and a tree that is one leaf."""
    attributes = {
        "nodes_treeids": [0, 0, 0, 0, 0, 1],
        "nodes_nodeids": [0, 7, 2, 3, 4, 0],
        "nodes_modes": ["BRANCH_LEQ", "LEAF", "BRANCH_LEQ", "LEAF", "LEAF", "LEAF"],
        "nodes_featureids": [1, 0, 0, 0, 0, 0],
        "nodes_values": [0.5, 0.0, 1.5, 0.0, 0.0, 0.0],
        "nodes_truenodeids": [7, 0, 3, 0, 0, 0],
        "nodes_falsenodeids": [2, 0, 4, 0, 0, 0],
        "class_treeids": [0, 0, 0, 1],
        "class_nodeids": [7, 3, 4, 0],
        "class_ids": [0, 1, 2, 0],
        "class_weights": [1.0, 1.0, 1.0, leaf],
        "classlabels_strings": classes,
    }
    node = helper.make_node(
        "TreeEnsembleClassifier", ["x"], ["y", "p"], "forest", domain="ai.onnx.ml", **attributes | changes
    )
    return _onnx(node, [("y", TensorProto.STRING, ["batch"]), ("p", TensorProto.FLOAT, ["batch", 3])], 3)


def newer_onnx_trees():
    """One tree of two splits, in the operator that lists its leaves apart."""
    node = helper.make_node(
        "TreeEnsemble",
        ["x"],
        ["y"],
        domain="ai.onnx.ml",
        n_targets=1,
        tree_roots=[0],
        nodes_modes=numpy_helper.from_array(np.zeros(2, "uint8")),
        nodes_featureids=[0, 1],
        nodes_splits=numpy_helper.from_array(np.float32([0.5, 1.5])),
        nodes_truenodeids=[0, 1],
        nodes_trueleafs=[1, 1],
        nodes_falsenodeids=[1, 2],
        nodes_falseleafs=[0, 1],
        leaf_targetids=[0, 0, 0],
        leaf_weights=numpy_helper.from_array(np.float32([1, 2, 3])),
    )
    return _onnx(node, [("y", TensorProto.FLOAT, ["batch", 1])], 5)


def core_ml_trees(leaf=0.25):
    """A regressor of one split."""

    def number(slot, value):
        return encode_varint(slot << 3) + encode_varint(value)

    def double(slot, value):
        return encode_varint(slot << 3 | 1) + struct.pack("<d", value)

    nodes = [
        double(11, 0.5) + number(12, 1) + number(13, 2),
        *(number(2, at) + number(3, 6) + field(20, double(2, value)) for at, value in ((1, 1.0), (2, leaf))),
    ]
    ports = b"".join(field(slot, field(1, name) + field(3, field(2, b""))) for slot, name in ((1, b"x"), (10, b"y")))
    return number(1, 1) + field(2, ports) + field(302, field(1, b"".join(field(1, node) for node in nodes)))
