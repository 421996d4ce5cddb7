"""What the entries of a weights file are for, by their names."""

import re
from collections.abc import Sequence
from dataclasses import replace

from modelgate.core.model import Role, Weight

_WRAPPER = r"(?:(?:state_dict|module|state)\.)?"
_OPTIMIZER = re.compile(
    _WRAPPER + r"(?:optimizers?|optim)(?:_states?|_state_dict)?\.|.*\.(?:exp_avg|exp_avg_sq|momentum_buffer)$"
)
# Only at the top: deeper down, `ema` is an attention block or a codebook's own statistics.
_AVERAGE = re.compile(_WRAPPER + r"(?:[^.]*_)?ema(?:_[^.]*)?\.", re.IGNORECASE)


def role_by_name(name: str) -> Role:
    return "optimizer" if _OPTIMIZER.match(name) else "average" if _AVERAGE.match(name) else "model"


def settled(weights: Sequence[Weight]) -> tuple[Weight, ...]:
    """Returns the weights with their final roles: a moving average that is kept alone is the model itself."""
    averaged = sum(weight.params for weight in weights if weight.role == "average")
    if 2 * sum(weight.params for weight in weights if weight.role == "model") >= averaged:
        return tuple(weights)
    return tuple(replace(weight, role="model") if weight.role == "average" else weight for weight in weights)
