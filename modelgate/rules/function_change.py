"""The rule against a model that computes something else with the base's weights."""

from modelgate.rules import differences
from modelgate.rules.rule import Outcome, Target, rule


@rule("function-change", scope="change")
def function_change(target: Target) -> Outcome:
    """Flags the base's weights in a graph, or under settings, that compute something else.

    ## Why
    Most models that break have good weights: the export lost an activation, or a setting changed. The file loads and
    runs, and its outputs are wrong.

    ## Fix
    Export the model again as the base was, or change its callers and accept the change.

    ```yaml
    rules:
      function-change: error
    ```
    """
    yield from differences.problems(target, "function")
