"""A shape rule checks its operands: a malformed operator is the model's fault, and anything else surfaces as ours."""

import gzip
from collections import Counter
from types import SimpleNamespace

import pytest

from modelgate.analysis import shapes
from modelgate.analysis.cost.formulas import step_costs
from modelgate.core import facts
from modelgate.core.facts import Fact, Step
from tests.support import FIXTURES, analyse, write

DECLARED = (facts.UnknownError, facts.UnknownOperatorError, facts.MisfitError, facts.OperandError)
GRAPHS = sorted(path for path in (FIXTURES / "compute").glob("*.gz") if ".json" not in path.name)


def other_values(value):
    if isinstance(value, int):
        return [0, -1, 99, "x", (1,)]
    if type(value) is tuple:
        return [(), value[:1], value * 2, (0,) * len(value), (99,) * len(value), 3, "x", ("x",) * len(value)]
    return ["?", 3] if isinstance(value, str) else []


def other_facts(fact):
    shaped = [Fact(shape, dtype=fact.dtype) for shape in ((), (2,), (2,) * 6)]
    valued = [fact._replace(value=(each,) * len(fact.value)) for each in (0, -7, 99, 0.5) if fact.value]
    return [None, Fact(), Fact((0,), (), fact.dtype), *shaped, *valued]


def malformed(step):
    attributes, inputs = dict(step.op.attributes), list(step.inputs)
    for name, value in attributes.items():
        yield from ((attributes | {name: other}, inputs) for other in [None, *other_values(value)])
    for at, fact in enumerate(inputs):
        yield attributes, inputs[:at]
        yield from (
            (attributes, [*inputs[:at], other, *inputs[at + 1 :]]) for other in (fact and other_facts(fact)) or ()
        )


@pytest.mark.parametrize("packed", GRAPHS, ids=lambda path: path.stem)
def test_a_malformed_operator_raises_only_what_is_declared(tmp_path, packed):
    known = shapes.for_inference(analyse(write(tmp_path / packed.stem, gzip.decompress(packed.read_bytes()))))
    frame, seen, refused = known.entry, Counter(), 0
    for step in (each for each in frame.steps if not each.op.calls and not each.problem):
        seen[step.op.type] += 1
        for attributes, inputs in malformed(step) if seen[step.op.type] <= 2 else ():
            changed = Step(step.op._replace(details=SimpleNamespace(attributes=attributes)), inputs, step.version, None)
            changed.outputs = step.outputs
            try:
                known.rules.infer(changed, frame)
            except DECLARED:
                refused += 1
            else:
                next(step_costs(known, [changed]))
    assert refused
