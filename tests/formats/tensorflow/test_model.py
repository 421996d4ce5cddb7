import os

import cramjam
import numpy as np
import pytest

from modelgate.analysis.weights import values
from modelgate.core.errors import ReadError
from modelgate.formats.common.protobuf.wire import encode_varint, varint
from tests.support import FIXTURES, copy, read, write

CORE = FIXTURES / "core"


def node(name, op, *inputs, attributes=""):
    return f'node {{ name: "{name}" op: "{op}" {" ".join(f"input: {each!r}" for each in inputs)} {attributes} }}\n'


def constant(name, dtype, sizes, content):
    shape = " ".join(f"dim {{ size: {size} }}" for size in sizes)
    tensor = f"tensor {{ dtype: {dtype} tensor_shape {{ {shape} }} {content} }}"
    return node(name, "Const", attributes=f'attr {{ key: "value" value {{ {tensor} }} }}')


def test_text_and_binary_graphs_hold_the_same_values():
    binary, text = (read(CORE / name).weights for name in ("frozen.pb", "frozen.pbtxt"))
    assert [weight.name for weight in binary] == ["encoder/kernel", "bias", "head/kernel"]
    for one, other in zip(binary, text, strict=True):
        np.testing.assert_array_equal(values.load(one), values.load(other))
    assert values.load(binary[1]).tolist() == [0.5] * 16


@pytest.mark.parametrize(
    ("dtype", "content", "expected"),
    [
        ("DT_INT32", "int_val: 1 int_val: -2", [1, -2, -2]),
        ("DT_FLOAT", "", [0, 0, 0]),
        ("DT_HALF", "half_val: 15360", [1, 1, 1]),
        ("DT_QINT8", "int_val: -3", [-3, -3, -3]),
        ("DT_BOOL", "bool_val: true bool_val: false", [True, False, False]),
    ],
)
def test_the_last_value_of_a_constant_repeats(project, dtype, content, expected):
    (weight,) = read(write("g.pbtxt", constant("c", dtype, [3], content))).weights
    assert values.load(weight).tolist() == expected


def test_a_huge_constant_of_one_value_is_counted_and_not_expanded(project, run):
    write("g.pbtxt", constant("c", "DT_FLOAT", [10**6, 10**6], "float_val: 1") + node("y", "Identity", "c"))
    assert run("inspect", "g.pbtxt", "--format", "json").json["metrics"]["weight_bytes"] == 4 * 10**12


def test_outputs_are_the_nodes_that_nothing_takes_data_from(project):
    graph = [
        node("x", "Placeholder"),
        node("unused", "Placeholder"),
        node("pair", "TopKV2", "x", "x"),
        node("waited_for", "Square", "x"),
        node("y", "Identity", "pair:1", "^waited_for"),
        node("scope/Const", "Identity", "x"),
        node("done", "NoOp", "^y"),
    ]
    model = read(write("g.pbtxt", "".join(graph)))
    assert [port.name for port in model.inputs] == ["x", "unused"]
    assert [port.name for port in model.outputs] == ["unused", "waited_for", "y"]


@pytest.mark.parametrize(("producer", "shape"), [(21, None), (22, ())])
def test_an_old_placeholders_empty_shape_is_an_unknown_rank(project, producer, shape):
    graph = node("x", "Placeholder", attributes='attr { key: "shape" value { shape {} } }')
    assert read(write("g.pbtxt", f"{graph} versions {{ producer: {producer} }}")).inputs[0].shape == shape


def test_stored_shapes_fill_a_placeholders_unknown_sizes(project):
    declared = 'attr { key: "shape" value { shape { dim { size: -1 } dim { size: 3 } } } }'
    stored = 'attr { key: "_output_shapes" value { list { shape { dim { size: 8 } dim { size: -1 } } } } }'
    assert read(write("g.pbtxt", node("x", "Placeholder", attributes=declared + stored))).inputs[0].shape == (8, 3)


@pytest.mark.parametrize("reference", ["ghost", "^ghost", "x:1"])
def test_a_dangling_input_is_refused(project, reference):
    with pytest.raises(ReadError, match="dangling input: y"):
        read(write("g.pbtxt", node("x", "Placeholder") + node("y", "Identity", reference)))


def test_an_unknown_operator_has_the_outputs_that_are_read(project):
    model = read(write("g.pbtxt", node("odd", "AcmeWarp") + node("y", "Identity", "odd:2")))
    assert len(model.main.ops[0].outputs) == 3


def test_saved_variables_have_the_graphs_names_and_the_checkpoints_values():
    model = read(CORE / "ranker")
    kernel = next(weight for weight in model.weights if weight.name == "dense/kernel")
    assert model.main.tensors["dense/kernel:0"].weight is kernel
    assert values.load(kernel).shape == (5, 3)
    assert [port.name for port in model.outputs] == ["best", "scores"]


def test_a_partitioned_variable_counts_once():
    first = next(weight for weight in read(CORE / "training/model.ckpt.meta").weights if weight.name == "first")
    assert (first.shape, first.aliases) == ((6, 4), ("first/part_0", "first/part_1"))
    assert sum(map(len, values.stored_chunks(first))) == 24


def test_variables_count_with_or_without_their_checkpoint(project):
    def variable_bytes(model):
        return sum(weight.bytes for weight in model.weights if weight.kind == "variable")

    alone = copy("core/training/model.ckpt.meta", "graph.meta")
    joined = read(alone, checkpoint=(CORE / "training/model.ckpt").as_posix())
    assert variable_bytes(read(alone)) == variable_bytes(joined) == (24 + 8) * 2 * 4 + 8
    assert len(joined.files) == 4


def test_a_second_handle_on_a_saved_variable_does_not_count_again(project):
    described = 'attr {key: "dtype" value {type: DT_FLOAT}} attr {key: "shape" value {shape {dim {size: 3}}}}'
    graph = write("g.pbtxt", "".join(node(name, "VarHandleOp", attributes=described) for name in ("bias", "again")))
    checkpoint = CORE / "ranker/variables/variables.index"
    assert len(read(graph, checkpoint=checkpoint.as_posix()).weights) == len(read(checkpoint).weights)


def test_several_tag_sets_without_serve_are_listed():
    with pytest.raises(ReadError, match=r"--tags.*gpu,serve; train"):
        read(CORE / "tagged")
    assert read(CORE / "tagged", tags=("gpu", "serve")).inputs[0].shape == (8, 2)


def test_an_unknown_signature_lists_the_others():
    with pytest.raises(ReadError, match=r"no signature predict.*serving_default"):
        read(CORE / "ranker", signature="predict")


@pytest.mark.parametrize(
    "member", ["variables/variables.index", "variables/variables.data-00000-of-00001", "assets/labels.txt"]
)
def test_a_saved_model_without_one_of_its_files_is_refused(project, member):
    os.remove(copy("core/ranker", "ranker") / member)
    with pytest.raises(ReadError, match=f"{member} is missing"):
        read("ranker")


def test_an_index_with_snappy_blocks_reads_the_same(project):
    """Released TensorFlow writes plain blocks, so the footer is pointed at a compressed copy of one."""
    index = copy("core/training", "run") / "model.ckpt.index"
    expected = [(weight.name, weight.shape) for weight in read(index).weights]
    body, footer = index.read_bytes()[:-48], index.read_bytes()[-48:]
    handle = varint(footer, varint(footer, 0)[1])[1]
    offset, after = varint(footer, handle)
    block = bytes(cramjam.snappy.compress_raw(body[offset:][: varint(footer, after)[0]]))
    handles = footer[:handle] + encode_varint(len(body)) + encode_varint(len(block))
    index.write_bytes(body + block + b"\1" + bytes(4) + handles.ljust(40, b"\0") + footer[40:])
    assert [(weight.name, weight.shape) for weight in read(index).weights] == expected


def test_a_short_shard_is_found_from_its_length(project):
    os.truncate(copy("core/training", "run") / "model.ckpt.data-00001-of-00002", 10)
    with pytest.raises(ReadError, match=r"data-00001-of-00002: truncated.*the file has 10"):
        read("run/model.ckpt.meta")
