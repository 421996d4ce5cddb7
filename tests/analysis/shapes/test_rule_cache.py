"""An operator that is like an earlier one is recalled. Working each out anew must give the same."""

import pytest
from onnx import TensorProto, helper

import modelgate
from modelgate.analysis import shapes
from modelgate.formats.onnx.shapes.rules import OnnxRules
from tests.support import FIXTURES, MODELS, analyse, write


def chain(path, steps, batch=2, stored=()):
    nodes = [
        helper.make_node(kind, [f"t{at}"], [f"t{at + 1}"], f"op{at}", **attributes)
        for at, (kind, attributes) in enumerate(steps)
    ]
    first, last, *inner = (
        helper.make_tensor_value_info(f"t{at}", TensorProto.FLOAT, shape)
        for at, shape in [(0, [batch, 3, 3]), (len(steps), None), *stored]
    )
    graph = helper.make_graph(nodes, "chain", [first], [last], value_info=inner)
    return write(path, helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString())


RELU, SWAP, TURN = ("Relu", {}), ("Transpose", {"perm": [0, 2, 1]}), ("Transpose", {"perm": [2, 0, 1]})
CHAINS = {
    "other attributes": {"steps": [SWAP, SWAP, TURN, RELU, RELU, RELU]},
    "an unknown batch": {"steps": [("Softmax", {})] * 4, "batch": "n"},
    "a stored shape that is wrong": {"steps": [RELU] * 4, "stored": [(1, [2, 3, 3]), (2, [2, 3, 3]), (3, [7])]},
    "causes of their own": {"steps": [("NonZero", {}), ("Cast", {"to": 1})] * 3},
}


def described(path):
    known = shapes.declared(analyse(path))
    steps = [(step.outputs, step.problem) for step in known.entry.steps]
    steps = [([fact._replace(content=None) for fact in outputs], problem) for outputs, problem in steps]
    return repr(steps), [(each.op.name, each.message) for each in known.contradictions], modelgate.inspect(path)


@pytest.mark.parametrize("name", [*CHAINS, *(each for each in MODELS if each.endswith(".onnx"))])
def test_recalling_changes_nothing(name, tmp_path, monkeypatch):
    path = chain(tmp_path / "m.onnx", **CHAINS[name]) if name in CHAINS else FIXTURES / name
    recalled = described(path)
    monkeypatch.setattr(OnnxRules, "see_the_step_alone", False)
    assert recalled == described(path)


def test_only_what_is_alike_is_recalled(tmp_path):
    steps = shapes.declared(analyse(chain(tmp_path / "m.onnx", **CHAINS["other attributes"]))).entry.steps
    assert [step.repeats and step.repeats.op.name for step in steps] == [None, "op0", None, None, "op3", None]
    assert steps[-1].result.shape == (3, 2, 3)
