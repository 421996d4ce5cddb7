"""The formats that modelgate reads. A new one is a folder here, and a row."""

from modelgate.core.format import Format
from modelgate.formats import manifests
from modelgate.formats.c_arrays import CArrays
from modelgate.formats.catboost.reader import CATBOOST
from modelgate.formats.coreml.reader import COREML
from modelgate.formats.everyday import Everyday
from modelgate.formats.executorch.reader import EXECUTORCH
from modelgate.formats.gguf.reader import GGUF
from modelgate.formats.keras.reader import KERAS
from modelgate.formats.lightgbm.reader import LIGHTGBM
from modelgate.formats.onnx.reader import ONNX
from modelgate.formats.opaque.reader import OPAQUE
from modelgate.formats.openvino.reader import OPENVINO
from modelgate.formats.ort.reader import ORT
from modelgate.formats.pytorch.reader import PYTORCH
from modelgate.formats.reader import Layout, Reader
from modelgate.formats.safetensors.reader import SAFETENSORS
from modelgate.formats.shards.reader import SHARDS
from modelgate.formats.sklearn.reader import SKLEARN
from modelgate.formats.tensorflow.reader import CHECKPOINT, TENSORFLOW
from modelgate.formats.tflite.reader import TFLITE
from modelgate.formats.torch_export.reader import TORCH_EXPORT
from modelgate.formats.xgboost.reader import XGBOOST
from modelgate.sources.containers import BUNDLES

# The first that recognises a file reads it, so those with a magic number come first.
READERS: list[Reader] = [
    SHARDS, GGUF, TFLITE, EXECUTORCH, ORT, OPENVINO, KERAS, SAFETENSORS, XGBOOST, LIGHTGBM, CATBOOST, SKLEARN,
    TORCH_EXPORT, PYTORCH, CHECKPOINT, COREML, ONNX, TENSORFLOW, OPAQUE.reader,
]  # fmt: skip
# A config goes by its name, and would else be taken for a graph in text.
READERS.insert(0, manifests.reader(READERS))
FALLBACK = OPAQUE
# The layouts that hold models of several formats.
HOLDERS: list[Layout] = [CArrays(READERS)]
# It comes last, since a JSON file may be a part of another model.
EVERYDAY_LAYOUT = Everyday(READERS)


def layouts() -> list[Layout]:
    return [*HOLDERS, *(reader.layout for reader in READERS), EVERYDAY_LAYOUT]


def format_named(name: str) -> Format:
    """Returns the format of a name.

    An unknown name, as in a later release's baseline, gives one without capabilities.
    """
    return next((listed for reader in READERS for listed in reader.formats if listed.name == name), Format(name))


def has_model_name(path: str) -> bool:
    lower = f"/{path.lower()}"
    return lower.endswith(BUNDLES) or any(
        lower.endswith(reader.own_suffixes + reader.shared_suffixes)
        or (reader.may_be_named and reader.may_be_named(path))
        for reader in READERS
    )
