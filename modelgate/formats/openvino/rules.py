"""Chooses the shape rule for an OpenVINO layer, and infers the bodies that it calls."""

from collections.abc import Sequence
from functools import reduce

from modelgate.analysis.shapes import algebra, control, products, trip_count
from modelgate.core.facts import Fact, Frame, Inferred, Step, UnknownOperatorError, listed, paired
from modelgate.core.operators import Operator
from modelgate.core.shape_rules import Call
from modelgate.formats.common.typed_graphs import TypedRules
from modelgate.formats.openvino import operators, shapes
from modelgate.formats.openvino.graph import Body, IrLayer, Link


class OpenVinoRules(TypedRules):
    table = shapes.RULES

    def infer(self, step: Step, frame: Frame) -> Inferred | None:
        if step.op.type not in operators.TABLE:
            raise UnknownOperatorError
        found = super().infer(step, frame)
        if found is None or step.op.type == "ReadValue" or not all(fact.is_weight for fact in step.given):
            return found
        # What follows from constants alone is worked out when the model is loaded.
        return [fact._replace(is_weight=step.op.type != "Parameter") for fact in listed(found)]

    def infer_call(self, step: Step, operator: Operator, call: Call) -> list[Fact]:
        assert isinstance(step.op.details, IrLayer)
        bodies = dict(zip(step.op.calls, step.op.details.bodies, strict=True))
        if operator.family == "loop":
            return self._loop(step, call, *next(iter(bodies.items())))
        if operator.family != "branch":
            raise UnknownOperatorError
        frames: dict[Frame, Body] = {}

        def call_side(name: str, *_: object) -> Frame:
            frames[frame := call(name, self._arguments(step, name, bodies[name]), None)] = bodies[name]
            return frame

        sides = control.sides_of(step, call_side, step.op.calls)
        results = ([frame.outputs[link.inner] for link in frames[frame].outputs] for frame in sides)
        return [reduce(control.either, facts) for facts in paired(*results)]

    def _arguments(self, step: Step, name: str, body: Body) -> list[Fact | None]:
        found: list[Fact | None] = [None] * len(self.model.graphs[name].inputs)
        for link in body.inputs:
            found[link.inner] = _along(step[link.outer], link, link.part)
        return found

    def _loop(self, step: Step, call: Call, name: str, body: Body) -> list[Fact]:
        arguments, carried = self._arguments(step, name, body), list(body.carried.items())
        start = [arguments[place] or Fact() for place, _ in carried]

        def turn(state: list[Fact]) -> Frame:
            given = dict(zip(body.carried, state, strict=True))
            return call(name, [given.get(place, fact) for place, fact in enumerate(arguments)], None)

        _, frame = control.steady_state(step, turn, start, [result for _, result in carried])
        count = self._turns(step, body, frame, start)
        step.frames, step.runs = (frame,), None if count is None else (count,)
        return [_along(frame.outputs[link.inner], link, algebra.times(count, link.part)) for link in body.outputs]

    def _turns(self, step: Step, body: Body, frame: Frame, start: Sequence[Fact]) -> int | None:
        bounds = [_parts(step, link) for link in body.inputs if link.axis is not None]
        if step.op.type == "Loop":
            most, goes_on = step.scalar(0), step.scalar(1)
            if not goes_on:
                return None if goes_on is None else 0
            bounds += [] if most is not None and most < 0 else [most]
        if None in bounds:
            return None
        most, inputs, outputs = algebra.least(*bounds) if bounds else None, frame.graph.inputs, frame.graph.outputs
        if body.condition is None or frame.outputs[body.condition].value == (True,):
            return most
        pairs = zip(start, body.carried.items(), strict=True)
        variables = [
            trip_count.Variable(fact, inputs[own], inputs[own], outputs[result]) for fact, (own, result) in pairs
        ]
        if body.counter is not None:
            variables.append(
                trip_count.Variable(Fact((), (0,), "int64"), inputs[body.counter], inputs[body.counter], None)
            )
        # The body says whether to go on after it has run.
        more = trip_count.count(self, variables, frame, outputs[body.condition], frame, most and most - 1)
        return None if more is None else 0 if most == 0 else more + 1

    def window(self, step: Step) -> int:
        kernel = shapes.numbers(step, "kernel")
        return products.pooled(kernel)


def _along(fact: Fact, link: Link, size: int | None) -> Fact:
    if link.axis is None or fact.shape is None:
        return fact
    return Fact(algebra.replaced(fact.shape, link.axis, size), dtype=fact.dtype, cause=fact.cause)


def _parts(step: Step, link: Link) -> int | None:
    """Returns how many slices a loop cuts an input into, which is its trip count."""
    size = step.size(link.outer, link.axis or 0)
    return size and (abs(min(link.end, size - 1) % size - min(link.start, size - 1) % size) + 1) // link.part
