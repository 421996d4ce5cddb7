"""How findings on a changed function spell numbers and operators."""

from collections.abc import Sequence

from modelgate.core import display
from modelgate.core.flow import Node


def number(value: float) -> str:
    """Shows a factor with three digits, and as a fraction too where people know it as one: 0.00392 (1/255)."""
    shown = f"{value:.4g}" if abs(value) >= 100 else f"{value:.3g}"
    inverse = 1 / value if 1e-4 < value < 0.4 else 0
    is_fraction = inverse and abs(inverse - round(2 * inverse) / 2) < 0.002 * inverse and len(shown) > 4
    return f"{shown} (1/{round(2 * inverse) / 2:g})" if is_fraction else shown


def numbers(values: Sequence[float]) -> str:
    return ", ".join(map(number, values))


def operator(node: Node) -> str:
    """Names the operator that a node comes from, or the model's input that it is."""
    # A converter joins the names of the operators that it fuses.
    name = display.shorten(node.name.partition(";")[0])
    return f"input {name}" if node.kind == "input" else f"{display.shorten(node.op)} {name}".rstrip()
