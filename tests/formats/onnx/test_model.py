import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from modelgate.analysis.weights import values
from modelgate.core.errors import ReadError
from tests.support import copy, link, read


def info(name, shape=(1,), kind=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, kind, shape)


def save(nodes=(), initializers=(), inputs=("x",), outputs=("x",), functions=(), **graph_fields):
    graph = helper.make_graph(nodes, "g", [*map(info, inputs)], [*map(info, outputs)], initializers, **graph_fields)
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("local", 1)]
    onnx.save(helper.make_model(graph, functions=functions, opset_imports=opsets), "m.onnx")
    return "m.onnx"


@pytest.mark.parametrize("count", [5, 3001])
@pytest.mark.parametrize("raw", [True, False])
@pytest.mark.parametrize(
    "dtype",
    [
        *("float32", "float64", "float16", "int8", "uint8", "int16", "int32", "int64", "uint32", "uint64", "bool"),
        *("complex64", ml_dtypes.bfloat16, ml_dtypes.int4, ml_dtypes.float8_e4m3fn),
    ],
)
def test_values_load_from_raw_and_typed_fields(project, dtype, raw, count):
    signed = np.dtype(dtype).kind != "u"
    array = (np.arange(count) % 7 - 3 * signed).astype(dtype)
    kind = helper.np_dtype_to_tensor_dtype(array.dtype)
    tensor = numpy_helper.from_array(array, "w") if raw else helper.make_tensor("w", kind, [count], array)
    (weight,) = read(save(initializers=[tensor])).weights
    assert (weight.dtype, weight.params) == (array.dtype.name, count)
    assert weight.bytes == len(numpy_helper.from_array(array).raw_data)
    assert np.concatenate(list(values.stored_chunks(weight, 256))).tolist() == array.tolist()


def test_a_sparse_initializer_counts_its_dense_shape_and_its_stored_bytes(project):
    stored = numpy_helper.from_array(np.ones(3, "float32"), "w")
    sparse = helper.make_sparse_tensor(stored, numpy_helper.from_array(np.array([0, 5, 9])), [10, 10])
    (weight,) = read(save(sparse_initializer=[sparse])).weights
    assert (weight.name, weight.params, weight.bytes) == ("w", 100, 12)


def test_only_tensor_valued_constants_are_weights(project):
    nodes = [
        helper.make_node("Constant", [], ["table"], value=numpy_helper.from_array(np.ones((2, 3), "float32"))),
        helper.make_node("Constant", [], ["axes"], value_ints=[0, 1]),
        helper.make_node("Constant", [], ["labels"], value=helper.make_tensor("", TensorProto.STRING, [1], [b"a"])),
    ]
    assert [(weight.name, weight.params) for weight in read(save(nodes)).weights] == [("table", 6)]


def test_an_initializer_is_not_an_input(project):
    model = read(save(initializers=[numpy_helper.from_array(np.ones(1, "float32"), "w")], inputs=("w", "x")))
    assert [port.name for port in model.inputs] == ["x"]


def test_bodies_and_functions_count_as_stored(project):
    def branch():
        own = numpy_helper.from_array(np.ones(4, "float32"), "w")
        return helper.make_graph([helper.make_node("Add", ["x", "w"], ["z"])], "b", [], [info("z")], [own])

    twice = helper.make_function("local", "Twice", ["a"], ["b"], [helper.make_node("Add", ["a", "a"], ["b"])], [])
    nodes = [
        helper.make_node("If", ["x"], ["y"], "choice", then_branch=branch(), else_branch=branch()),
        helper.make_node("Twice", ["y"], ["out"], domain="local"),
    ]
    model = read(save(nodes, outputs=["out"], functions=[twice]))
    assert model.op_counts == {"Add": 3, "If": 1, "local::Twice": 1}
    assert sum(weight.params for weight in model.weights) == 8
    choice, call = model.main.ops
    assert (choice.captures, call.calls) == (("x",), ("local::Twice",))


def test_a_support_vector_machine_leaves_the_weights_incomplete(project, run):
    path = save([helper.make_node("SVMRegressor", ["x"], ["y"], domain="ai.onnx.ml")])
    assert "SVMRegressor" in run("inspect", path, "--format", "json").json["incomplete"]["params"]


def test_a_dangling_input_is_refused(project):
    with pytest.raises(ReadError, match="dangling input: Relu first reads ghost"):
        read(save([helper.make_node("Relu", ["ghost"], ["y"], "first")]))


def test_a_tensor_with_too_few_bytes_is_refused(project):
    short = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[1000], raw_data=bytes(2000))
    with pytest.raises(ReadError, match="needs 4,000 bytes, but has 2,000"):
        read(save(initializers=[short]))


def external(name, location):
    tensor = TensorProto(name=name, data_type=TensorProto.FLOAT, dims=[2], data_location=TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value=location)
    return tensor


def test_initializers_on_the_same_external_bytes_count_once(project):
    (project / "data").write_bytes(bytes(8))
    (weight,) = read(save(initializers=[external("a", "data"), external("b", "./data")])).weights
    assert (weight.name, weight.aliases) == ("a", ("b",))


@pytest.mark.parametrize("location", ["../secret", "..\\secret", "/secret", "C:\\secret", "link"])
def test_external_data_stays_in_the_models_folder(project, location):
    (project.parent / "secret").write_bytes(bytes(8))
    if location == "link":
        link("../secret", "link")
    with pytest.raises(ReadError, match="outside the model's folder"):
        read(save(initializers=[external("w", location)]))


def test_content_decides_the_format(project):
    assert read(copy("core/mlp.onnx", "model.pb")).format == "onnx"
    assert read(copy("core/frozen.pb", "model.onnx")).format == "graphdef"
    assert read(copy("core/kws.tflite", "model.bin")).format == "tflite"
