"""Shapes through calls, branches and loops."""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any

from modelgate.core.causes import Cause
from modelgate.core.facts import Fact, Frame, OperandError, Step, paired
from modelgate.core.shape_rules import Call


def either(left: Fact, right: Fact) -> Fact:
    """Returns what holds of both."""
    if left == right:
        return left
    shape = None
    if left.shape is not None and right.shape is not None and len(left.shape) == len(right.shape):
        shape = tuple(own if own == other else None for own, other in zip(left.shape, right.shape, strict=True))
    content = either(left.content, right.content) if left.content and right.content else None
    return Fact(shape, None, left.dtype or right.dtype, content, cause=left.cause or right.cause)


def function(step: Step, call: Call, bound: Mapping[str, Any] | None = None) -> list[Fact]:
    step.frames = (call(step.op.calls[0], step.inputs, bound),)
    return step.frames[0].outputs


def branch(step: Step, call: Call, sides: Sequence[str], *, by_index: bool = False) -> list[Fact]:
    """The first input chooses a side: by its index, or else the first side if it is true."""
    if len(sides) < (1 if by_index else 2):
        raise OperandError("one of its branches is missing")
    choice = step.scalar(0) if step[0].elements == 1 else None
    if choice is None:
        step.frames = tuple(call(name, step.inputs[1:], None) for name in sides)
        return [reduce(either, facts) for facts in paired(*(frame.outputs for frame in step.frames))]
    taken = sides[int(choice) if 0 <= choice < len(sides) else -1] if by_index else sides[0 if choice else 1]
    # Where the input sizes choose, the other side is written for other sizes, and may not run at these.
    step.frames = tuple(call(name, step.inputs[1:], None) for name in ((taken,) if step[0].adapts else sides))
    return call(taken, step.inputs[1:], None).outputs


def while_loop(step: Step, call: Call, graphs: Sequence[str]) -> list[Fact]:
    if len(graphs) != 2:
        raise OperandError("its condition or its body is missing")
    state, frame = steady_state(step, lambda state: call(graphs[1], state, None), step.given)
    step.frames = (call(graphs[0], state, None), frame)
    return state


def steady_state(
    step: Step, turn: Callable[[list[Fact]], Frame], start: Sequence[Fact], first_output: int = 0
) -> tuple[list[Fact], Frame]:
    """Returns what holds of a loop's variables at every turn. Each round can only forget, so this ends."""
    state = list(start)
    while True:
        frame = turn(state)
        joined = [either(old, new) for old, new in paired(state, frame.outputs[first_output:][: len(state)])]
        if list(map(_substance, joined)) == list(map(_substance, state)):
            return state, frame
        cause = Cause(f"a shape changes from turn to turn of the loop {step.label}")
        state = [fact._replace(cause=fact.cause or cause) if fact.elements is None else fact for fact in joined]


def _substance(fact: Fact) -> object:
    return fact.shape, fact.value, fact.dtype, fact.content
