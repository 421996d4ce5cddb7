"""The inputs and outputs that a model's description lists."""

from collections.abc import Iterable, Sequence

from modelgate.core.model import Dim, Port, Shape
from modelgate.formats.common.protobuf.lazy import Message

_SCALARS = {1: "int64", 2: "float64", 3: "string"}
_IMAGE, _ARRAY = 4, 5
_CONTAINERS = {6: "map", 7: "sequence"}
_ARRAY_DTYPES = {65552: "float16", 65568: "float32", 65600: "float64", 131080: "int8", 131104: "int32"}
_COLOURS = {10: ("gray_image", 1), 20: ("rgb_image", 3), 30: ("bgr_image", 3), 40: ("gray16_image", 1)}
_LISTED, _RANGES, _OPTIONAL = 21, 31, 1000


def ports(features: Iterable[Message]) -> tuple[Port, ...]:
    return tuple(
        Port(feature.text(1), *_type(feature.at(3)), is_optional=bool(feature.at(3).number(_OPTIONAL)))
        for feature in features
    )


def _type(stored: Message) -> tuple[str | None, Shape]:
    kind = min(stored.fields, default=0)
    details = stored.at(kind)
    if kind == _ARRAY:
        listed = [message.numbers(1) for message in details.at(_LISTED).every(1)]
        sizes = _sizes(details.numbers(1), listed, details.at(_RANGES).every(1))
        return _ARRAY_DTYPES.get(details.number(2)), sizes or None
    if kind == _IMAGE:
        dtype, channels = _COLOURS.get(details.number(3), (None, None))
        listed = [(message.number(2), message.number(1)) for message in details.at(_LISTED).every(1)]
        ranges = [details.at(_RANGES, side) for side in (2, 1)] if _RANGES in details.fields else []
        return dtype, (1, channels, *_sizes((details.number(2), details.number(1)), listed, ranges))
    return (_SCALARS[kind], ()) if kind in _SCALARS else (_CONTAINERS.get(kind), None)


def _sizes(default: Sequence[int], listed: Sequence[Sequence[int]], ranges: Sequence[Message]) -> tuple[Dim, ...]:
    """Returns a feature's shape, with None on each axis where its allowed shapes differ."""
    choices = (
        list(zip(*((bounds.number(1), bounds.number(2)) for bounds in ranges), strict=True)) or listed or [default]
    )
    if len({len(choice) for choice in choices}) > 1:
        return ()
    return tuple(axis[0] if len(set(axis)) == 1 and axis[0] > 0 else None for axis in zip(*choices, strict=True))
