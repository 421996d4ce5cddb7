"""The rule against changes to how a model's inputs are prepared."""

from modelgate.rules import differences
from modelgate.rules.rule import Outcome, Target, rule


@rule("preprocessing-change", scope="change")
def preprocessing_change(target: Target) -> Outcome:
    """Flags another scale, mean, std, colour order, size, sample rate or length limit than the base's.

    ## Why
    A model that gets pixels from 0 to 255 in place of 0 to 1, or blue in place of red, runs without an error and gives
    wrong answers.

    ## Fix
    Export the model with the base's preprocessing. If it was trained for the new one, change its callers and accept
    the change.

    ```yaml
    rules:
      preprocessing-change: error
    ```
    """
    yield from differences.problems(target, "preprocessing")
