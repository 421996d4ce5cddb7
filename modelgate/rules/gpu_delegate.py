"""The rule against operators that LiteRT's GPU delegate leaves to the CPU."""

from modelgate.core import display
from modelgate.core.errors import NotApplicableError
from modelgate.core.model import Op
from modelgate.rules.rule import Outcome, Problem, Target, rule


@rule("gpu-delegate")
def gpu_delegate(target: Target) -> Outcome:
    """Flags the operators that LiteRT's GPU delegate refuses.

    ## Why
    A refused operator runs on the CPU and splits the graph. By default only the largest accepted stretch goes to the
    GPU, so one cheap operator can leave most of the work behind, and nothing says so.

    ## Fix
    Rewrite the layer, or move it to the end of the model. The subject is the operator's type. The rules are those of
    TensorFlow 2.17.1; see [Targets](targets.md).

    ```yaml
    rules:
      gpu-delegate: {severity: warning, ignore: [ARG_MAX]}
    ```
    """
    analysis = target.analysis
    if (devices := analysis.format.devices) is None:
        raise NotApplicableError("the GPU delegate is for TFLite models")
    found = devices.gpu_delegation(analysis.model)
    if not found.refused:
        return
    from modelgate.analysis import cost

    costs, on_gpu = cost.op_costs(analysis), {id(op) for own in found.partitions for part in own[:1] for op in part}
    total, left = (
        sum(op_cost.macs for op_cost in costs),
        sum(op_cost.macs for op_cost in costs if id(op_cost.op) not in on_gpu),
    )
    effect = f"{display.plural(sum(map(len, found.partitions)), 'partition')} for the GPU"
    if total:
        known = " that are known" if any(op_cost.macs_unknown for op_cost in costs) else ""
        effect += f"; {display.percent(left, total)} of the MACs{known} stay on the CPU"
    by_type: dict[str, list[tuple[Op, str]]] = {}
    for op, reason in found.refused:
        by_type.setdefault(op.type, []).append((op, reason))
    for kind, own in by_type.items():
        names = display.listing([analysis.own_name(op.name, kind) for op, _ in own])
        reasons = "; ".join(list(dict.fromkeys(reason for _, reason in own))[:3])
        message = f"{display.shorten(kind)} is refused ({display.plural(len(own), 'use')}): {reasons}"
        yield Problem(message, kind, (f"at: {names}", f"in all: {effect}, by the rules of {found.source}"))
