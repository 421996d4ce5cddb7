"""What Core ML does to a neural network's image input before the first layer."""

from collections.abc import Sequence

from modelgate.core import dtypes
from modelgate.core.model import Port
from modelgate.formats.common.protobuf.lazy import Message

# The factor, and the shift of each channel in the input's own order.
Scaler = tuple[float, tuple[float, ...]]
_SCALER, _FACTOR = 10, 10
_BIASES = {"rgb_image": (22, 21, 20), "bgr_image": (20, 21, 22)}
_GRAY_BIAS = 30


def scalers(steps: Sequence[Message], inputs: Sequence[Port]) -> dict[str, Scaler]:
    """Returns a neural network's scalers by their inputs. One that names no input is for the first image."""
    kinds = {port.name: port.dtype for port in inputs if port.dtype in dtypes.IMAGES}
    found = {}
    for step in (step for step in steps if _SCALER in step.fields):
        name, stored = step.text(1) or next(iter(kinds), ""), step.at(_SCALER)
        factor, *shifts = (
            (stored.floats(number) or (0.0,))[-1]
            for number in (_FACTOR, *_BIASES.get(kinds.get(name) or "", (_GRAY_BIAS,)))
        )
        found[name] = factor, tuple(shifts)
    return found
