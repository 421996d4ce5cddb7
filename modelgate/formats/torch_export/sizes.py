"""Sizes in SymPy's constructor syntax, such as `Mul(Integer(2), Symbol('s0'))`. They are parsed, never run."""

import math
import operator
import re
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import lru_cache
from typing import Any

_TOKEN = re.compile(r"\w+=\w+|(\w+)\(|'([^']*)'|(-?\d{1,20})\b|(\))")
_LARGEST = 2**63
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "Add": lambda *terms: sum(terms),
    "Mul": lambda *terms: math.prod(terms),
    "Max": max,
    "Min": min,
    "Abs": abs,
    **dict.fromkeys(("Integer", "Identity", "ToFloat"), lambda number: number),
    "Float": lambda digits: Fraction(float(digits)),
    **dict.fromkeys(("Rational", "TrueDiv", "IntTrueDiv", "FloatTrueDiv"), Fraction),
    **dict.fromkeys(("FloorDiv", "CleanDiv"), operator.floordiv),
    "CeilDiv": lambda left, right: -(-left // right),
    **dict.fromkeys(("Mod", "PythonMod"), operator.mod),
    **dict.fromkeys(("floor", "FloorToInt"), math.floor),
    **dict.fromkeys(("ceiling", "CeilToInt"), math.ceil),
    **dict.fromkeys(("TruncToInt", "TruncToFloat"), math.trunc),
    "RoundToInt": round,
    **dict.fromkeys(("Pow", "PowByNatural"), lambda base, power: Fraction(base) ** min(max(int(power), -64), 64)),
}


@lru_cache(4096)
def symbols(expression: str) -> frozenset[str]:
    return frozenset(re.findall(r"Symbol\('([^']*)'", expression))


def evaluate(expression: str, known: Mapping[str, int]) -> int | None:
    """Returns the value of a size expression, or None if it has an unknown symbol or function."""
    calls: list[tuple[str, list[Any]]] = [("", [])]
    try:
        for name, word, number, end in _TOKEN.findall(expression):
            if name:
                calls.append((name, []))
            elif end:
                function, arguments = calls.pop()
                value = known[arguments[0]] if function == "Symbol" else _FUNCTIONS[function](*arguments)
                calls[-1][1].append(Fraction(value).limit_denominator(_LARGEST))
                if abs(value) >= _LARGEST:
                    return None
            elif word or number:
                is_text = word and calls[-1][0] in ("Symbol", "Float")
                calls[-1][1].append(word if is_text else int(number))
        (size,) = calls[0][1]
    except (LookupError, ArithmeticError, TypeError, ValueError):
        return None
    return int(size) if size == int(size) >= 0 else None


def solve(expression: str, size: int, known: Mapping[str, int]) -> dict[str, int]:
    """Returns the symbol's value at which an expression equals `size`. An input's size is linear in one symbol."""
    if len(unknown := symbols(expression) - known.keys()) != 1:
        return {}
    (name,) = unknown
    # Far from zero, where an offset could make a size negative.
    first, second = (evaluate(expression, {**known, name: 2**20 + step}) for step in (0, 1))
    if first is None or second is None or first == second:
        return {}
    return {name: 2**20 + (size - first) // (second - first)}
