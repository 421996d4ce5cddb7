"""Finds a loop's trip count by replaying only the arithmetic that its condition depends on."""

from collections.abc import Container, Iterable, Mapping, Sequence
from typing import NamedTuple

from modelgate.analysis.shapes import folding
from modelgate.core.facts import (
    UNKNOWN,
    Fact,
    Frame,
    MisfitError,
    OperandError,
    Step,
    UnknownError,
    UnknownOperatorError,
    listed,
)
from modelgate.core.model import TensorKey
from modelgate.core.shape_rules import ShapeRules


class Variable(NamedTuple):
    start: Fact
    # The variable's tensor in the condition, and in the body.
    in_test: TensorKey | None
    in_body: TensorKey | None
    # The tensor that holds its value for the next iteration. None for the iteration counter.
    following: TensorKey | None


def count(
    rules: ShapeRules,
    variables: Sequence[Variable],
    test: Frame,
    condition: TensorKey,
    body: Frame,
    most: int | None = None,
) -> int | None:
    """Returns a loop's trip count, or None if that depends on data, is endless, or takes too long to find."""
    testing, turning = (
        _Slice(test, {variable.in_test for variable in variables}),
        _Slice(body, {variable.in_body for variable in variables}),
    )
    testing.add(condition)
    needed: list[Variable] = []
    while more := [
        variable
        for variable in variables
        if (variable.in_test in testing.reads or variable.in_body in turning.reads) and variable not in needed
    ]:
        needed += more
        turning.add(*(variable.following for variable in more))
        rules.replays_left -= len(variables)
    state, turns = [variable.start for variable in needed], 0
    try:
        while turns != most and rules.replays_left > 0:
            answer = testing.run(rules, {variable.in_test: fact for variable, fact in zip(needed, state, strict=True)})[
                condition
            ]
            if not answer.value or len(answer.value) != 1 or answer.value[0] is None:
                return None
            if not answer.value[0]:
                return turns
            facts = turning.run(rules, {variable.in_body: fact for variable, fact in zip(needed, state, strict=True)})
            turns += 1
            after = [
                Fact((), (turns,), "int64") if variable.following is None else facts[variable.following]
                for variable in needed
            ]
            if after == state:
                return most
            state = after
    except (UnknownError, UnknownOperatorError, MisfitError, OperandError):
        return None
    return most if turns == most else None


class _Facts(dict[TensorKey | None, Fact]):
    """The facts of one iteration, laid over those that hold at every iteration."""

    def __init__(self, own: Mapping[TensorKey | None, Fact], steady: Frame) -> None:
        super().__init__(own)
        self._steady = steady

    def __missing__(self, key: TensorKey) -> Fact:
        return self._steady.facts.get(key, UNKNOWN)


class _Slice:
    """The steps of a frame that compute some of its tensors from the loop's variables."""

    def __init__(self, frame: Frame, variables: Container[TensorKey | None]) -> None:
        self._frame, self._variables = frame, variables
        self._seen: set[TensorKey | None] = {None}
        self._ops: set[int] = set()
        self._steps: list[Step] | None = None
        self.reads: set[TensorKey] = set()

    def add(self, *keys: TensorKey | None) -> None:
        pending, frame = list(keys), self._frame
        while pending:
            if (key := pending.pop()) is None or key in self._seen:
                continue
            self._seen.add(key)
            value, producer = frame.facts.get(key, UNKNOWN).value, frame.graph.producers.get(key)
            if key in self._variables:
                self.reads.add(key)
            elif producer and not producer.calls and (value is None or None in value):
                self._ops.add(id(producer))
                pending += producer.inputs

    def run(self, rules: ShapeRules, variables: Mapping[TensorKey | None, Fact]) -> _Facts:
        if self._steps is None:
            self._steps = [step for step in self._frame.steps if id(step.op) in self._ops]
        facts = _Facts(variables, self._frame)
        rules.replays_left -= len(self._steps) + 1
        for steady in self._steps:
            op = steady.op
            step = Step(op, [None if key is None else facts[key] for key in op.inputs], steady.version, steady.bound)
            found: Iterable[Fact] = () if steady.problem else listed(rules.infer(step, self._frame) or [])
            for key, fact, always in zip(op.outputs, found, steady.outputs, strict=False):
                if key not in self._variables and fact.value is not None and len(fact.value) == fact.elements:
                    facts[key] = Fact(fact.shape, folding.as_dtype(fact.value, always.dtype), always.dtype)
                elif key not in self._variables and fact.elements is not None:
                    facts[key] = always._replace(shape=fact.shape)
        return facts
