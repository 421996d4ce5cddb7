"""A runtime in a process of its own, since a model may crash it. Run as a script, this is that process."""

import importlib
import os
import pickle
import subprocess
import sys
import tempfile

INTERPRETERS = {
    "tflite-runtime": "tflite_runtime.interpreter",
    "tensorflow-cpu": "tensorflow.lite.python.interpreter",
    "ai-edge-litert": "ai_edge_litert.interpreter",
}


class Runtime:
    def __init__(self, python, folder, package):
        self._command, self._folder, self._process = [python, "-S", __file__, package], folder, None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self._process:
            self._process.communicate()

    def ask(self, request, *arguments):
        if self._process is None:
            environment = {**os.environ, "PYTHONPATH": self._folder, "ORT_DISABLE_TELEMETRY": "1"}
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
            self._process = subprocess.Popen(self._command, env=environment, **pipes)
        try:
            pickle.dump((request, arguments), self._process.stdin, 4)
            self._process.stdin.flush()
            return pickle.load(self._process.stdout)
        except (EOFError, BrokenPipeError):
            self._process = None
            return "it crashed"


def session(content, save_as=None):
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    if save_as:
        options.optimized_model_filepath = save_as
    onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])


def load(content):
    """Returns the runtime's complaint, which is empty if it loads the model."""
    try:
        if sys.argv[1] in INTERPRETERS:
            importlib.import_module(INTERPRETERS[sys.argv[1]]).Interpreter(model_content=content).allocate_tensors()
        else:
            session(content)
    except Exception as error:
        return str(error) or repr(error)
    return ""


def converted(content):
    with tempfile.TemporaryDirectory() as folder:
        session(content, path := os.path.join(folder, "model.ort"))
        with open(path, "rb") as file:
            return file.read()


def registry():
    """Returns ONNX Runtime's definitions and its kernels for the CPU, if it can list them."""
    from onnxruntime.capi import onnxruntime_pybind11_state as native

    if not hasattr(native, "get_all_opkernel_def"):
        return None
    definitions = [
        {
            "key": (each.domain, each.name, each.since_version),
            "formals": [
                [(own.name, own.typeStr, own.option.name) for own in side] for side in (each.inputs, each.outputs)
            ],
            "types": {own.type_param_str: list(own.allowed_type_strs) for own in each.type_constraints},
            "attributes": sorted(each.attributes),
        }
        for each in native.get_all_operator_schema()
    ]
    kernels = (each for each in native.get_all_opkernel_def() if each.provider == "CPUExecutionProvider")
    return definitions, [(each.domain, each.op_name, each.version_range, each.type_constraints) for each in kernels]


if __name__ == "__main__":
    # A library may print.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    while sys.stdin.buffer.peek(1):
        name, given = pickle.load(sys.stdin.buffer)
        pickle.dump({"load": load, "converted": converted, "registry": registry}[name](*given), replies, 4)
        replies.flush()
