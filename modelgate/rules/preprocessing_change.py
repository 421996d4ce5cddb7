"""The rule against changes to how a model's inputs are prepared."""

from modelgate.rules import differences
from modelgate.rules.rule import Outcome, Problem, Target, rule

_MOST_PORTS = 4


@rule("preprocessing-change", scope="change")
def preprocessing_change(target: Target) -> Outcome:
    """Flags another scale, mean, std, colour order, size, sample rate or length limit than the base's.

    ## Why
    A model that gets pixels from 0 to 255 in place of 0 to 1, or blue in place of red, runs without an error and gives
    wrong answers.

    ## Fix
    Export the model with the base's preprocessing. If you meant the change, change its callers and run
    `modelgate accept`.

    It reads Core ML's image inputs and their first operators, `TFLITE_METADATA`, keys such as `mean` and `sample_rate`
    in a graph's metadata, and the processor and tokenizer settings of a [release](releases.md). By default it only
    warns if the weights were trained too, if a value is no longer stated, and of a new quantization scale on an input
    or an output, which callers can read from the model. `ignore` takes that as `scales`.

    ```yaml
    rules:
      preprocessing-change: {severity: error, ignore: [scales]}
    ```
    """
    found = list(differences.of_kind(target, "preprocessing"))
    yield from (differences.problem(own) for own in found if own.change.change != "requantized")
    if scales := [str(own.change) for own in found if own.change.change == "requantized"]:
        more = [f"and {len(scales) - _MOST_PORTS:,} more"] * (len(scales) > _MOST_PORTS)
        details = (*scales[1:_MOST_PORTS], *more, "callers must read the scale from the model, and not hold a copy")
        yield Problem(scales[0], "scales", details, doubtful=True)
