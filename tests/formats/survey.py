"""Runs a table of cases in a framework, and compares every tensor with what the shape rules infer."""

import os
import random
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from modelgate.analysis import shapes
from modelgate.core.facts import Fact
from tests.formats.draws import Call, Draw, Stored
from tests.support import analyse

# Multiplies the number of draws. Raise it for a run after changing a rule.
DEPTH = int(os.environ.get("SHAPE_TEST_DEPTH", "1"))


class Ran(NamedTuple):
    path: object
    # By the tensor's name: an array, or a Fact where the framework gives no values.
    tensors: dict
    # The shapes that the framework reports before a run, if ours must be the same.
    static: dict | None = None


@dataclass
class Survey:
    # The operators whose sizes may stay unknown.
    data_dependent: str
    # What the framework raises for a case that it does not run.
    refusals: tuple
    # Whether some cases have constants for all their inputs, so that the rules work out values too.
    folds: bool = True
    faults: list = field(default_factory=list)
    compared_types: set = field(default_factory=set)

    def run(self, cases, run, integer, draws):
        """`run(kind, call)` writes a model, and returns what the framework makes of it."""
        for kind, case in ((kind, case) for kinds, case in cases.items() for kind in kinds.split()):
            refusals = []
            for seed in range(draws * DEPTH):
                call = case(Draw(f"{kind} {seed}", integer))
                try:
                    ran = run(kind, _with_constants(call) if self.folds and seed % 3 == 2 else call)
                except self.refusals as error:
                    refusals.append(error)
                else:
                    self._compare(ran, f"{kind}, seed {seed}", seed)
            if len(refusals) == draws * DEPTH:
                self.faults.append(f"{kind}: no case ran: {refusals[0]}")
        return self

    def without_case(self, rules):
        return set(rules) - self.compared_types

    def _compare(self, ran, label, seed):
        analysis = _without_stored_shapes(ran.path)
        for step, name, fact in _results(shapes.for_inference(analysis), ran):
            self.compared_types.add(step.op.type)
            may_be_unknown = step.op.type in self.data_dependent.split() or bool(step.inherited_cause())
            self._note(label, step, _fault(step, fact, ran.tensors[name], may_be_unknown))
        for step, name, fact in _results(shapes.declared(analysis), ran) if ran.static else ():
            # What TF-Slim counts.
            if (fact.elements or 0) != (Fact(ran.static[name]).elements or 0):
                self._note(label, step, f"is {fact.shape} before a run, not {ran.static[name]}")
        blurred = _without_stored_shapes(ran.path, random.Random(seed))
        for step, name, fact in _results(shapes.declared(blurred), ran):
            # Where the framework's own report is not what a run gives, ours follows the report.
            reported = Fact(ran.static and ran.static[name])
            is_off = reported.elements is not None and reported.shape != ran.tensors[name].shape
            self._note(f"{label}, blurred", step, _fault(step, fact, reported if is_off else ran.tensors[name], True))

    def _note(self, label, step, fault):
        if fault:
            given = [fact and (fact.shape if fact.value is None else list(fact.value)) for fact in step.inputs]
            self.faults.append(f"{label}: {step.op.type} {fault}, for {given} and {dict(step.op.attributes)}")


def _with_constants(call):
    if not isinstance(call, Call):
        return call
    return Call(_stored(call.inputs), {name: _stored(each) for name, each in call.attributes.items()})


def _stored(operand):
    if type(operand) is tuple:
        return tuple(map(_stored, operand))
    return Stored(operand) if isinstance(operand, np.ndarray) else operand


def _without_stored_shapes(path, blur=None):
    """Only inputs and weights keep their shapes. With `blur`, the inputs lose some of their sizes too."""
    analysis = analyse(path)
    graph = analysis.model.entry
    for key, tensor in list(graph.tensors.items()):
        if key in graph.inputs:
            if blur and tensor.shape:
                graph.tensors[key] = tensor._replace(shape=tuple(blur.choice((size, None)) for size in tensor.shape))
        elif key in graph.producers and not tensor.weight:
            graph.tensors[key] = tensor._replace(shape=None)
    return analysis


def _results(known, ran):
    graph = known.entry.graph
    for step in known.entry.steps:
        for key, fact in zip(step.op.outputs, step.outputs, strict=True):
            if key is not None and (name := graph.tensor(key).name) in ran.tensors:
                yield step, name, fact


def _fault(step, fact, true, may_be_unknown):
    if step.problem:
        # A runtime may give an empty tensor where a window does not fit. We say that the model cannot run.
        return None if "does not fit" in step.problem and 0 in true.shape else f"is refused ({step.problem})"
    if true.shape is None:
        return None
    if fact.shape is not None and (
        len(fact.shape) != len(true.shape)
        or any(own != size and None not in (own, size) for own, size in zip(fact.shape, true.shape, strict=True))
    ):
        return f"is {fact.shape}, not {true.shape}"
    if fact.elements is None and None not in true.shape and not may_be_unknown:
        return f"is {fact.shape}, though it is always {true.shape}"
    dtype = str(true.dtype or fact.dtype)
    if str(fact.dtype) != dtype and (fact.dtype or not may_be_unknown):
        return f"is of {fact.dtype}, not {dtype}"
    if fact.value and isinstance(true, np.ndarray):
        pairs = zip(fact.value, true.ravel().tolist(), strict=True)
        if any(own is not None and not abs(own - value) <= 1e-3 * max(abs(value), 1) for own, value in pairs):
            return f"holds {fact.value}, not {true.ravel().tolist()}"
    return None
