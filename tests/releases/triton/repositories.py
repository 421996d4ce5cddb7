"""Small model repositories for Triton."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from tests.support import write


def network(inputs=None, output=("y", ["batch", 3]), seed=0):
    """A product of the first input with a matrix."""
    inputs = inputs or {"x": ["batch", 4]}
    (name, shape), *_ = inputs.items()
    kernel = np.random.default_rng(seed).normal(size=(shape[-1], 3)).astype("float32")
    graph = helper.make_graph(
        [helper.make_node("MatMul", [name, "w"], [output[0]])],
        "net",
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in inputs.items()],
        [helper.make_tensor_value_info(output[0], TensorProto.FLOAT, output[1])],
        [numpy_helper.from_array(kernel, "w")],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10).SerializeToString()


def tensor(role, name, dims, more=""):
    return f'{role} [{{ name: "{name}" data_type: TYPE_FP32 dims: {dims} {more} }}]\n'


CONFIG = (
    'name: "net"\nbackend: "onnxruntime"\nmax_batch_size: 8\n' + tensor("input", "x", [4]) + tensor("output", "y", [3])
)
PREPARE = 'backend: "python"\nmax_batch_size: 8\n' + tensor("input", "raw", [9]) + tensor("output", "ready", [4])
ENSEMBLE = f"""platform: "ensemble"
max_batch_size: 8
{tensor("input", "IN", [9])}{tensor("output", "OUT", [3], 'label_filename: "labels.txt"')}
ensemble_scheduling {{ step [
  {{ model_name: "prepare" model_version: -1
    input_map {{ key: "raw" value: "IN" }} output_map {{ key: "ready" value: "between" }} }},
  {{ model_name: "net" model_version: -1
    input_map {{ key: "x" value: "between" }} output_map {{ key: "y" value: "OUT" }} }}
] }}
"""


def chain():
    """The files of an ensemble of a script and a network."""
    texts = {
        "net/config.pbtxt": CONFIG,
        "prepare/config.pbtxt": PREPARE,
        "prepare/1/model.py": "",
        "chain/config.pbtxt": ENSEMBLE,
        "chain/labels.txt": "a\nb\nc\n",
        "chain/1/.keep": "",
    }
    return {f"models/{name}": text.encode() for name, text in texts.items()} | {"models/net/1/model.onnx": network()}


def write_chain():
    for name, content in chain().items():
        write(name, content)
