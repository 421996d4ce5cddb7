"""This module parses dtype names as people write them."""

import re

from modelgate.core import dtypes
from modelgate.core.options import amounts

# Handles and containers, which have no precision.
NOT_DATA = ("resource", "variant", "sequence", "map", "optional")
_KNOWN = [*dtypes.BITS, *dtypes.BLOCKS, "string", *NOT_DATA]
_PREFIXES = {"f": "float", "fp": "float", "bf": "bfloat", "i": "int", "u": "uint"}
_WORDS = {"half": "float16", "float": "float32", "double": "float64", "long": "int64"}


def canonical(text: str) -> str:
    """Returns a dtype's standard name: `FP16`, `F16` and `half` are all float16.

    An unknown name is only lower-cased.
    """
    name = text.strip().lower()
    short = re.fullmatch(r"(fp?|bf|i|u)(\d+)", name)
    return _PREFIXES[short[1]] + short[2] if short else _WORDS.get(name, name)


def glob(text: str) -> str:
    name = canonical(text)
    if name not in _KNOWN and not {"*", "?"} & set(name):
        raise ValueError(f"`{text}` is not a dtype.{amounts.nearest(name, _KNOWN)} Write it like int8 or float8*")
    return name
