"""Shapes through calls, branches and loops."""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any

from modelgate.analysis.shapes import trip_count
from modelgate.core.causes import Cause
from modelgate.core.facts import NOTHING, Fact, Frame, OperandError, Step, paired
from modelgate.core.shape_rules import Call, ShapeRules


def either(left: Fact, right: Fact) -> Fact:
    """Merges the inferred shapes and values of two alternative tensors, keeping only what both agree on."""
    if right in (left, NOTHING):
        return left
    if left == NOTHING:
        return right
    shape = None
    if left.shape is not None and right.shape is not None and len(left.shape) == len(right.shape):
        shape = tuple(own if own == other else None for own, other in zip(left.shape, right.shape, strict=True))
    content = either(left.content, right.content) if left.content and right.content else None
    value = left.value if (left.shape, left.value) == (right.shape, right.value) else None
    is_weight, adapts = left.is_weight and right.is_weight, value is not None and (left.adapts or right.adapts)
    return Fact(shape, value, left.dtype or right.dtype, content, is_weight, left.cause or right.cause, adapts)


def function(step: Step, call: Call, bound: Mapping[str, Any] | None = None) -> list[Fact]:
    step.frames = (call(step.op.calls[0], step.inputs, bound),)
    return step.frames[0].outputs


def branch(step: Step, call: Call, sides: Sequence[str], *, by_index: bool = False) -> list[Fact]:
    results = (frame.outputs for frame in sides_of(step, call, sides, by_index=by_index))
    return [reduce(either, facts) for facts in paired(*results)]


def sides_of(step: Step, call: Call, sides: Sequence[str], *, by_index: bool = False) -> Sequence[Frame]:
    """Infers the subgraphs of a branch operator, and returns those that may give its result.

    A known first input picks one: as an index, or the first if it is true.
    """
    if len(sides) < (1 if by_index else 2):
        raise OperandError("one of its branches is missing")
    choice = step.scalar(0) if step[0].elements == 1 else None
    if choice is None:
        step.frames = _that_can_run([call(name, step.inputs[1:], None) for name in sides])
        return step.frames
    taken = sides[int(choice) if 0 <= choice < len(sides) else -1] if by_index else sides[0 if choice else 1]
    frame = call(taken, step.inputs[1:], None)
    # Where the input sizes choose, the other side is written for other sizes, and may not run at these.
    is_alone = step[0].adapts or frame.misfits
    step.frames = (frame,) if is_alone else _that_can_run([call(name, step.inputs[1:], None) for name in sides])
    return [frame]


def _that_can_run(sides: Sequence[Frame]) -> tuple[Frame, ...]:
    return tuple(frame for frame in sides if not frame.misfits) or tuple(sides)


def while_loop(rules: ShapeRules, step: Step, call: Call, graphs: Sequence[str]) -> list[Fact]:
    if len(graphs) != 2:
        raise OperandError("its condition or its body is missing")
    state, body = steady_state(step, lambda state: call(graphs[1], state, None), step.given)
    test = call(graphs[0], state, None)
    step.frames = test, body
    names = zip(step.given, test.graph.inputs, body.graph.inputs, body.graph.outputs, strict=False)
    condition = next(iter(test.graph.outputs), "")
    count = trip_count.count(rules, [trip_count.Variable(*name) for name in names], test, condition, body)
    if count is None:
        return state
    if unrolled := unroll(rules, body, count, lambda _, state: call(graphs[1], state, None), step.given):
        state, frames = unrolled
        step.frames, step.runs = (test, *frames), (count + 1, *[1] * count)
    else:
        step.runs = count + 1, count
    return state


def unroll(
    rules: ShapeRules,
    body: Frame,
    count: int,
    turn: Callable[[int, list[Fact]], Frame],
    start: Sequence[Fact],
    first_output: int = 0,
) -> tuple[list[Fact], list[Frame]] | None:
    """Infers a loop's shapes one iteration at a time. Returns the variables' last shapes and each iteration's graph.

    Returns None where that is not needed, or would take too long.
    """
    # Every iteration's frame is kept, so this costs more than counting does.
    cost = 2 * count * (len(body.steps) + len(body.facts))
    if not count or cost > rules.replays_left or all(fact.elements is not None for fact in body.facts.values()):
        return None
    rules.replays_left -= cost
    state, frames = list(start), []
    for number in range(count):
        frames.append(turn(number, state))
        state = frames[-1].outputs[first_output:][: len(state)]
    return state, frames


def steady_state(
    step: Step, turn: Callable[[list[Fact]], Frame], start: Sequence[Fact], following: int | Sequence[int] = 0
) -> tuple[list[Fact], Frame]:
    """Infers a loop's body until its variables' shapes stop changing, and returns them with the inferred body.

    `following` has the body's output for each variable, or for the first if the others come after it. Each round can
    only make sizes unknown, so the search ends.
    """
    state = list(start)
    while True:
        frame = turn(state)
        outputs = frame.outputs
        after = outputs[following:][: len(state)] if isinstance(following, int) else [outputs[at] for at in following]
        joined = [either(old, new) for old, new in paired(state, after)]
        if list(map(_substance, joined)) == list(map(_substance, state)):
            return state, frame
        cause = Cause(f"a shape changes between iterations of the loop {step.label}")
        state = [fact._replace(cause=fact.cause or cause) if fact.elements is None else fact for fact in joined]


def _substance(fact: Fact) -> object:
    # NaN is not equal to itself.
    return fact.shape, repr(fact.value), fact.dtype, fact.content, fact.is_weight
