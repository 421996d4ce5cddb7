"""Writes a chain of matrix products in the peers' Python: app_models.py (PATH WIDTH)... The suffix is the format."""

import sys
from pathlib import Path

import torch

LAYERS = 64


def save(path, width):
    chain = torch.nn.Sequential(*(torch.nn.Linear(width, width, bias=False) for _ in range(LAYERS))).eval()
    example = torch.zeros(1, width)
    if path.suffix in (".mlmodel", ".mlpackage"):
        import coremltools as ct

        own = (
            {"convert_to": "neuralnetwork"}
            if path.suffix == ".mlmodel"
            else {"compute_precision": ct.precision.FLOAT32}
        )
        inputs = [ct.TensorType("x", shape=example.shape)]
        ct.convert(torch.jit.trace(chain, example), inputs=inputs, skip_model_load=True, **own).save(str(path))
    elif path.suffix == ".xml":
        import openvino

        openvino.save_model(openvino.convert_model(chain, example_input=example), path, compress_to_fp16=False)
    elif path.suffix == ".ort":
        import onnxruntime

        torch.onnx.export(chain, (example,), source := path.with_suffix(".onnx"), dynamo=False)
        options = onnxruntime.SessionOptions()
        options.optimized_model_filepath = str(path)
        onnxruntime.InferenceSession(source, options)
        source.unlink()
    elif path.suffix == ".pte":
        from executorch.exir import to_edge

        with path.open("wb") as file:
            to_edge(torch.export.export(chain, (example,))).to_executorch().write_to_file(file)
    else:
        torch.export.save(torch.export.export(chain, (example,)), path)


if __name__ == "__main__":
    for name, size in zip(sys.argv[1::2], sys.argv[2::2], strict=True):
        save(Path(name), int(size))
