"""Rules on what a model must not be or contain, and on the least that it must contain."""

from collections.abc import Sequence

from modelgate.analysis import metrics
from modelgate.analysis.weights.names import names_by_weight
from modelgate.core import display
from modelgate.core.options import globs
from modelgate.core.options.kinds import COUNT, NAME_GLOBS, Option
from modelgate.core.options.looser import if_fewer_forbidden, if_lowered, if_more_allowed
from modelgate.rules.rule import FORMATS, Outcome, Problem, Target, rule


@rule(
    "forbidden-weights", Option("weights", NAME_GLOBS.looser_by(if_fewer_forbidden), "Globs of names.", required=True)
)
def forbidden_weights(target: Target, weights: Sequence[str]) -> Outcome:
    """Forbids weights by name.

    ## Why
    A teacher, a discriminator or an auxiliary head is only needed in training, and may not be yours to publish.

    ## Fix
    Leave them out when saving. Names match as in `weight-budgets`. The subject is the weight's name.

    ```yaml
    rules:
      forbidden-weights: ["teacher.*", "*.lora_?.*"]
    ```
    """
    for weight, names in target.analysis.once(names_by_weight).items():
        if name := next((name for name in names if globs.matches_any(name, weights)), None):
            message = f"{display.shorten(name)} ({display.tensor(weight.dtype, weight.shape)}) is forbidden"
            yield Problem(message, name, (f"remove it to save {display.size(weight.bytes)}",), series="forbidden")
    for cause in target.model.uncounted_weights[:1]:
        yield Problem(f"not all weights are known: {cause}", "unknown-weights", unchecked=True)


@rule("min-params", Option("limit", COUNT.looser_by(if_lowered), "The fewest that pass.", required=True))
def min_params(target: Target, limit: int) -> Outcome:
    """Requires a number of parameters.

    ## Why
    A model that lost a shard's worth of layers, or a stand-in from a test, passes every maximum.

    ## Fix
    Save the whole model, or lower the limit.

    ```yaml
    rules:
      min-params: 7B
    ```
    """
    figure = metrics.figure(target.analysis, "params")
    if (count := figure.value or 0) >= limit:
        return
    if figure.incomplete:
        yield Problem(f"only a lower bound ({count:,}) is known: {figure.incomplete}", unchecked=True)
    else:
        yield Problem(f"{count:,} is under the least of {limit:,} by {limit - count:,}", actual=count, limit=limit)


@rule(
    "allowed-formats",
    Option("allow", FORMATS.looser_by(if_more_allowed), "As `format` spells them in a report.", required=True),
    takes_unread=True,
)
def allowed_formats(target: Target, allow: Sequence[str]) -> Outcome:
    """Limits the formats that models may have.

    ## Why
    A pickle can run code, and a format that the servers do not take is found out late.

    ## Fix
    Convert the model. A model that is not read has the format `opaque`. The subject is the format.

    ```yaml
    rules:
      allowed-formats: [safetensors, onnx, tflite]
    ```
    """
    if (own := target.model.format) not in allow:
        yield Problem(f"its format is {own}, which is not one of {display.listing(allow, 12)}", own)
