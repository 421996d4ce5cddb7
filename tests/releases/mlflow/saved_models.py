"""A model as MLflow saves it."""

import json

from tests.formats.ensembles import TABULAR
from tests.support import write


def columns(*names, **types):
    return [{"type": types.get(name, "double"), "name": name, "required": True} for name in names]


def manifest(inputs, model="model.pkl"):
    return f"""flavors:
  python_function:
    env: {{conda: conda.yaml}}
    loader_module: mlflow.sklearn
    model_path: {model}
  sklearn:
    code: null
    pickled_model: {model}
signature:
  inputs: '{json.dumps(inputs)}'
  outputs: '[{{"type": "tensor", "tensor-spec": {{"dtype": "int64", "shape": [-1]}}}}]'
  params: null
"""


def files():
    return {
        "m/MLmodel": manifest(columns("wind", "hour")).encode(),
        "m/model.pkl": (TABULAR / "linear.pkl").read_bytes(),
        "m/conda.yaml": b"dependencies:\n- pip:\n  - scikit-learn==1.9.1\n",
        "m/requirements.txt": b"mlflow==3.0.0\nscikit-learn==1.9.1\n",
    }


def save():
    for name, content in files().items():
        write(name, content)
