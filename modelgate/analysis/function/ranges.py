"""Holds the ranges of a quantized model's activations against what its base implies."""

from collections.abc import Iterator, Sequence

from modelgate.analysis.function import wording
from modelgate.analysis.function.change import Change
from modelgate.analysis.function.kernels import Link
from modelgate.analysis.function.version import Version
from modelgate.core import display
from modelgate.core.flow import Node

# Two calibrations on like data stay within this factor.
FAR = 4
_PIXEL_RANGE = 255
_REMEDY = "calibrate it on samples that are prepared as the callers' inputs are"


def changes(old: Version, new: Version, links: Sequence[Link], deviation: float | None) -> Iterator[Change]:
    """Yields one doubtful change if the ranges are far off. `deviation` is what callers divide pixels by, if stated."""
    moved = []
    for link in (link for link in links if link.is_plain):
        was, now = _range(old, old.nodes[link.old].inputs[0]), _range(new, new.nodes[link.new].inputs[0])
        if was and now and _is_far(_span(was), _span(now)):
            moved.append((new.nodes[link.new], was, now))
    if moved:
        node, was, now = moved[0]
        message = f"the input of {wording.operator(node)} is quantized {_shown(now)}, and was {_shown(was)}"
        more = (f"{display.plural(len(moved) - 1, 'later range')} moved as far",) if moved[1:] else ()
        yield Change(node.name, message, (*more, _REMEDY), doubtful=True)
    elif not any(node.kind == "quantize" for node in old.nodes):
        yield from _of_inputs(old, new, deviation)


def _of_inputs(old: Version, new: Version, deviation: float | None) -> Iterator[Change]:
    inputs = [[at for at, node in enumerate(version.nodes) if node.kind == "input"] for version in (old, new)]
    if len(inputs[0]) != 1 or len(inputs[1]) != 1:
        return
    expected = _PIXEL_RANGE / deviation if deviation else _PIXEL_RANGE if _scales_pixels(old, inputs[0][0]) else None
    at = next((at for at in new.chain(inputs[1][0]) if new.nodes[at].kind not in ("transpose", "channels")), 0)
    if expected and (now := _range(new, at)) and _is_far(expected, _span(now)):
        name = new.nodes[inputs[1][0]].name
        message = f"input {display.shorten(name)} is quantized {_shown(now)}"
        yield Change(name, f"{message}, but its preprocessing implies a range of {expected:.3g}", (_REMEDY,), True)


def _scales_pixels(version: Version, at: int) -> bool:
    """Says whether an input is first divided by about 255 or 127.5, and so holds pixels."""
    for node in map(version.nodes.__getitem__, version.chain(at)):
        if node.kind in ("mul", "div"):
            values = version.numbers(node.inputs[1]) if version.nodes[node.inputs[1]].kind == "constant" else ()
            divisors = [value if node.kind == "div" else 1 / value for value in values if value]
            return bool(divisors) and all(126 < divisor < 129 or 254 < divisor < 257 for divisor in divisors)
        if node.kind not in ("transpose", "channels", "sub", "add", "resize"):
            break
    return False


def _range(version: Version, at: int) -> Node | None:
    while version.nodes[at].kind == "transpose":
        at = version.nodes[at].inputs[0]
    node = version.nodes[at]
    return node if node.kind == "quantize" and len(node.numbers) == 2 and _span(node) > 0 else None


def _span(node: Node) -> float:
    return node.numbers[1] - node.numbers[0]


def _is_far(old: float, new: float) -> bool:
    return max(old, new) >= FAR * min(old, new)


def _shown(node: Node) -> str:
    return f"from {node.numbers[0]:.3g} to {node.numbers[1]:.3g}"
