import numpy as np
import pytest

from modelgate.analysis.weights.screening import screen_for
from modelgate.analysis.weights.values import Decoder
from modelgate.core import dtypes
from modelgate.core.errors import UndecodableError
from modelgate.core.model import TensorAttribute, Values

FLOATS = [name for name in dtypes.BITS if dtypes.is_float(name) and dtypes.BITS[name] >= 8]


@pytest.mark.parametrize("dtype", [*FLOATS, "complex64", *dtypes.BLOCKS])
def test_a_screen_suspects_whatever_decodes_to_nan_or_infinity_and_little_else(dtype):
    per_unit, size = dtypes.BLOCKS.get(dtype) or (1, dtypes.byte_size(dtype, 1))
    count, screen = 20_000, screen_for(dtype)
    stored = np.random.default_rng(0).integers(256, size=(count, size), dtype=np.uint8)
    try:
        decoded = Decoder(TensorAttribute(dtype, (count * per_unit,), Values(iter))).decode(stored.tobytes())
    except UndecodableError:
        assert dtype in ("q8_k", "q1_0")
        return
    with np.errstate(all="ignore"):
        is_bad = ~np.isfinite(decoded.astype(np.complex128)).reshape(count, -1).all(axis=1)
    is_suspect = np.array([bool(screen and screen.suspects(unit.tobytes())) for unit in stored])
    assert not (is_bad & ~is_suspect).any() and is_suspect.mean() < 0.15
