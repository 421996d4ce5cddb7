"""This module fills in what earlier releases' reports do not state, so that no reporter has to know of them."""

from dataclasses import replace

from modelgate.core.results.check import CheckResult, Finding, ModelResult
from modelgate.core.results.diff import Behaviour, OutputFigures, ScoreChange
from modelgate.rules.registry import RULES


def migrate(result: CheckResult) -> CheckResult:
    return replace(result, models=tuple(map(_model, result.models)))


def _model(model: ModelResult) -> ModelResult:
    diff = model.diff and replace(model.diff, behaviour=model.diff.behaviour and _behaviour(model.diff.behaviour))
    findings, behaviour = tuple(map(_finding, model.findings)), tuple(map(_behaviour, model.behaviour))
    return replace(model, findings=findings, diff=diff, behaviour=behaviour)


def _finding(finding: Finding) -> Finding:
    is_of_base_rule = finding.rule in RULES and RULES[finding.rule].scope == "change"
    return replace(finding, of_change=True) if is_of_base_rule else finding


def _behaviour(behaviour: Behaviour) -> Behaviour:
    return replace(behaviour, outputs=tuple(map(_output, behaviour.outputs)))


def _output(output: OutputFigures) -> OutputFigures:
    if output.scores or output.new_accuracy is None:
        return output
    return replace(output, scores={"accuracy": ScoreChange(output.old_accuracy, output.new_accuracy)})
