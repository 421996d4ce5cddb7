"""Which operators each ONNX opset has, and which others ONNX Runtime ships, without importing either.

`scripts/update_onnx_opsets.py` writes onnx_opsets.json. Operators are keyed as in `Model.op_counts`.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple


class Opsets(NamedTuple):
    # The versions of the packages that were asked.
    sources: Mapping[str, str]
    # The newest opset of each standard domain.
    newest: Mapping[str, int]
    # The first opset that has the operator, and the one that removed it, if any.
    standard: Mapping[str, tuple[int, int | None]]
    # The first opset at which ONNX Runtime has an operator that the standard lacks there.
    onnxruntime: Mapping[str, int]


@cache
def known() -> Opsets:
    return Opsets(**json.loads(Path(__file__).with_suffix(".json").read_bytes()))


def domain_of(op_type: str) -> str:
    return op_type.rpartition("::")[0]
