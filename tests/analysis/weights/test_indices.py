import numpy as np
import pytest

from tests.analysis.compare.models import safetensors
from tests.rules.linting import subjects


@pytest.mark.parametrize(
    ("positions", "is_wrong"),
    [
        (np.arange(77, dtype="float16"), False),
        (np.arange(77, dtype="float32") * np.float32(0.9999999), True),
        (np.arange(4096).astype("float16"), True),
    ],
)
def test_indices_that_became_floats(project, run, positions, is_wrong):
    path = safetensors("merged.safetensors", {"text.position_ids": positions[None]})
    assert subjects(run, path, "config-mismatch") == ["text.position_ids"] * is_wrong
