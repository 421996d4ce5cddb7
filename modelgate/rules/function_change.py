"""The rule against a model that computes something else with the base's weights."""

from modelgate.rules import differences
from modelgate.rules.rule import Outcome, Problem, Target, rule


@rule("function-change", scope="change")
def function_change(target: Target) -> Outcome:
    """Flags the base's weights in a graph, or under settings, that compute something else.

    ## Why
    Most models that break have good weights. The export lost a softmax, a division by 255 or a channel swap; a stride
    or `rope_theta` changed; two outputs traded places. The file loads and runs, and its answers are wrong. Training
    moves every weight a little, and never does any of this.

    ## Fix
    Export the model again as the base was. If you meant the change, change its callers and run `modelgate accept`. The
    subject is the output, the layer, the weight or the setting.

    It also flags a few weights that are the base's but permuted, transposed or multiplied, and a lost backend or
    delegate. After a retraining it compares only the kind of each output: probabilities, unit length or unbounded. By
    default it only warns if some layers were trained too, and of quantized ranges that are far from what the base
    implies. [The same function](function.md) says what it sees through, and what it cannot tell.

    ```yaml
    rules:
      function-change: {severity: error, ignore: ["debug_*"]}
    ```
    """
    from modelgate.analysis.function import verdict

    comparison = target.compared
    yield from differences.problems(target, "function")
    for change in verdict.changes(comparison):
        yield Problem(change.message, change.subject, change.details, doubtful=change.doubtful)
    if comparison.have_graphs and comparison.old.contract.outputs and comparison.has_same_files is False:
        if comparison.unread:
            yield Problem(comparison.unread, unchecked=True)
        elif not (comparison.old.origin or comparison.old.flow):
            yield Problem("the baseline does not hold its graph; save the baseline again", unchecked=True)
