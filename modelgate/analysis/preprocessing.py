"""How a model's inputs are prepared, as its own file says: in its format's fields, or in its metadata."""

import re
from collections.abc import Iterable

from modelgate.analysis.analysis import Analysis
from modelgate.core import display, dtypes
from modelgate.core.description import Preprocessing

# The last part of a metadata key, as exporters and OpenVINO's Model API spell it.
_KEY = (
    r"(?i)(^|[./])((image|input|pixel|img|norm|normalization)_?)?"
    r"(mean|std|(mean|std|scale)_values|scale|rescale_factor|normalize|sampl(e|ing)_?rate|reverse_input_channels"
    r"|(colou?r|channel)_?(order|format|space|mode)|resize_type|pad_value"
    r"|BitmapPixelFormat|NominalPixelRange|ColorSpaceGamma)$"
)
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?"
_LONGEST_KEY, _LONGEST_VALUE = 100, 4000


def of_model(analysis: Analysis) -> Preprocessing:
    """Returns the preprocessing of a model with a graph. That of a weights file is in its release's settings."""
    model = analysis.model
    if not model.graphs:
        return {}
    found = {name: steps for own in analysis.descriptions for name, steps in own.preprocessing().items() if steps}
    if any(port.dtype in dtypes.IMAGES for port in model.inputs or ()):
        from modelgate.analysis.function import images

        for name, scales, biases in images.scalings(analysis):
            found[name] = {"scale": spelled(scales), "bias": spelled(biases)}
    stated = {
        key: _normalized(value)
        for key, value in model.metadata.items()
        # A converter's note of its own arguments describes what it built into the graph.
        if len(key) <= _LONGEST_KEY and not key.startswith("conversion_parameters.") and re.search(_KEY, key)
    }
    return found | ({"": stated} if stated else {})


def spelled(values: Iterable[float]) -> str:
    """Returns numbers with the digits that float16 keeps. One stands for all if they are equal."""
    shown = [f"{value:.5g}" if abs(value) >= 100 else f"{value + 0.0:.4g}" for value in values]
    return shown[0] if len(set(shown)) == 1 else ", ".join(shown)


def numbers_in(text: str) -> list[float] | None:
    """Returns the numbers that a value lists, in any brackets, or None if it holds anything else."""
    if len(text) > _LONGEST_VALUE or re.sub(rf"{_NUMBER}|[\s,;()\[\]]", "", text):
        return None
    return [*map(float, re.findall(_NUMBER, text))] or None


def _normalized(text: str) -> str:
    values = numbers_in(text)
    return spelled(values) if values else display.shorten(text.strip().strip("\"'"))
