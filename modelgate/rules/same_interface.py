"""The rule that a model's inputs and outputs match those of its twin on another platform."""

from modelgate.analysis.analysis import Analysis
from modelgate.core.dependency import Dependency
from modelgate.core.errors import NotApplicableError, ReadError
from modelgate.core.options.kinds import Option
from modelgate.rules import differences
from modelgate.rules.rule import PATH, Note, Outcome, Problem, Target, rule


@rule(
    "same-interface-as",
    Option("path", PATH, "The other model, of any format, or the folder of its source.", required=True),
    dependencies=lambda model, /, path: [Dependency(path, "model")],
)
def same_interface_as(target: Target, path: str) -> Outcome:
    """Requires the same inputs and outputs as another model, or holds a conversion to its source.

    ## Why
    The iOS model gets a new class or a larger image, and the Android one does not. Each passes by itself, and the
    code that they share breaks on one of them.

    ## Fix
    Export both from the same weights. Ports are paired by name, and then by shape. These pass, and a note lists them:
    other names; channels first against channels last; further axes of size 1; a free batch against a batch of 1; and
    what Core ML makes of a type, such as an image, `int32` for `int64`, or a dictionary and a label for scores.
    It runs nothing. The subject is the port's name.

    Where one of the two is a GGUF file or a Hugging Face folder, they must have the same vocabulary, ids, stop tokens,
    prompts, context length and rope. [Releases](releases.md#a-conversion-against-its-source) has
    the details.

    ```yaml
    models:
      - path: android/digits.tflite
        rules:
          same-interface-as: ios/Digits.mlpackage
      - path: dist/chat-q4_k_m.gguf
        rules:
          same-interface-as: release/
    ```
    """
    from modelgate.analysis.compare import twins
    from modelgate.analysis.contract import collecting

    has_no_inputs = NotApplicableError(f"{target.a_file} does not say what its inputs are")
    if target.model.inputs is None and not target.analysis.once(collecting.settings).by_key:
        raise has_no_inputs
    assert target.read_other is not None
    try:
        twin = target.read_other(path)
    except ReadError as error:
        yield Problem(f"its twin cannot be read: {error}", unchecked=True)
        return
    if None in (target.model.inputs, twin.model.inputs) and twin.once(collecting.settings).by_key:
        yield from _against_source(target, twin, path)
        return
    if target.model.inputs is None:
        raise has_no_inputs
    if twin.model.inputs is None:
        yield Problem(f"{path} does not say what its inputs are; name a model that has a graph", unchecked=True)
        return
    verdicts = [verdict for role in ("input", "output") for verdict in twins.compare(role, target.analysis, twin)]
    for subject, kind, text in verdicts:
        if kind != "allowed":
            remedy = "; export it with its shapes and types" * (kind == "unknown")
            yield Problem(f"against {path}, {text}{remedy}", subject, unchecked=kind == "unknown")
    if allowed := [verdict.text for verdict in verdicts if verdict.kind == "allowed"]:
        yield Note(f"same-interface-as {path} allowed that {'; '.join(allowed)}")


def _against_source(target: Target, source: Analysis, path: str) -> Outcome:
    from modelgate.analysis.contract import release

    for difference in release.against_source(source, target.analysis):
        problem = differences.problem(difference)
        yield problem._replace(message=f"against {path}, {problem.message}")
