"""Triton's backends: which one a config means, the file that it loads, and how strictly it checks the tensors."""

from collections.abc import Collection
from typing import Any, NamedTuple

from modelgate.releases.triton import config as configs

ENSEMBLE = "ensemble"
SCRIPT = "model.py"


class Backend(NamedTuple):
    name: str
    # The `platform` values that go with it. Without any, it takes every one.
    platforms: str
    file: str
    # The formats that it loads, of those that modelgate reads.
    formats: str = ""
    # Whether it holds the config's tensors against the model's; and whether the config must list every input.
    checks_tensors: bool = False
    needs_all_inputs: bool = False
    # Whether it fills in a listed tensor's missing type or dims, and decides on batching from what is listed.
    completes_tensors: bool = False
    # Whether an output's dims must be the model's exactly, so that -1 does not stand for a fixed size.
    needs_exact_outputs: bool = False
    # Whether its file must hold the graph, and not only the weights.
    needs_program: bool = False
    has_shape_tensors: bool = False
    model_type: str = ""


# In the order in which Triton tries them.
_BACKENDS = (
    Backend("tensorflow", "tensorflow_savedmodel", "model.savedmodel", "savedmodel", True, completes_tensors=True),
    Backend("tensorflow", "tensorflow_graphdef", "model.graphdef", "graphdef"),
    Backend("tensorrt", "tensorrt_plan", "model.plan", completes_tensors=True, has_shape_tensors=True),
    Backend("onnxruntime", "onnxruntime_onnx", "model.onnx", "onnx ort", True, True, needs_exact_outputs=True),
    Backend(
        "openvino", "", "model.xml", "openvino onnx savedmodel graphdef tflite", True, True, completes_tensors=True
    ),
    Backend("pytorch", "pytorch_libtorch pytorch", "model.pt", "pytorch", needs_program=True),
    Backend("pytorch", "torch_aoti", "model.pt2"),
    Backend("python", "", SCRIPT, completes_tensors=True),
)
# The backend for tree ensembles takes its file's name from the parameter `model_type`.
FOREST = "fil"
_FORESTS = (
    Backend(FOREST, "", "xgboost.model", "xgboost", model_type="xgboost"),
    Backend(FOREST, "", "xgboost.json", "xgboost", model_type="xgboost_json"),
    Backend(FOREST, "", "xgboost.ubj", "xgboost", model_type="xgboost_ubj"),
    Backend(FOREST, "", "model.txt", "lightgbm", model_type="lightgbm"),
    Backend(FOREST, "", "checkpoint.tl", model_type="treelite_checkpoint"),
)


def choose(config: Any, first_version: Collection[str]) -> Backend | None:
    """Returns the backend that Triton would use, given the names in the first version's folder.

    Returns None for an ensemble, for a backend that modelgate does not know, and for a config that contradicts itself.
    """
    if config.backend == FOREST:
        model_type = configs.parameter(config, "model_type")
        return next((backend for backend in _FORESTS if backend.model_type == model_type), None)
    if config.backend:
        fitting = [backend for backend in _BACKENDS if backend.name == config.backend]
        if config.platform:
            return next((one for one in fitting if config.platform in one.platforms.split() or not one.platforms), None)
        names = [config.default_model_filename] if config.default_model_filename else first_version
        return next((backend for backend in fitting if backend.file in names), fitting[0] if fitting else None)
    if config.platform:
        return next((backend for backend in _BACKENDS if config.platform in backend.platforms.split()), None)
    names = [config.default_model_filename] if config.default_model_filename else first_version
    return next((backend for backend in _BACKENDS if backend.file in names), None)


def platforms_of(name: str) -> list[str]:
    """Returns the platforms that go with a backend's name, or none if it takes any."""
    return [platform for backend in _BACKENDS if backend.name == name for platform in backend.platforms.split()]


def all_platforms() -> list[str]:
    return [*(platform for backend in _BACKENDS for platform in backend.platforms.split()), ENSEMBLE]
