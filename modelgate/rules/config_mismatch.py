"""The rule that checks weights against what their config and their tokenizer say."""

from modelgate.analysis import classes
from modelgate.analysis.weights import indices
from modelgate.core.errors import NotApplicableError
from modelgate.core.options.kinds import FLAG, Option
from modelgate.rules.rule import Outcome, Problem, Target, rule


@rule(
    "config-mismatch",
    Option("read-values", FLAG, "Also check what needs the weights' values.", default=False),
)
def config_mismatch(target: Target, read_values: bool) -> Outcome:
    """Checks weights against their config, tokenizer, adapter config and modules; and a GGUF file against its keys.

    ## Why
    A wrong number of layers, a lost head or a `module.` prefix loads with only a line in the log, and gives a model
    that runs and is wrong. A token past the embedding fails only when a user first types it.

    ## Fix
    Save the model, its config and its tokenizer together again. Each finding has the key, both values and what loading
    would do, and its subject is the key or the file. [Releases](releases.md) lists the checks.
    A classifier's own labels must fit its output, give or take a background class.
    It also checks Triton's `config.pbtxt` and MLflow's `MLmodel`: see [Model servers](serving.md).

    ```yaml
    rules:
      config-mismatch: {severity: error, read-values: true}
    ```
    """
    descriptions = target.analysis.descriptions
    found = [own for description in descriptions if (own := description.mismatches(read_values)) is not None]
    if buffers := indices.stored_as_floats(target.analysis):
        found.append(indices.mismatches(buffers))
    if (of_labels := classes.mismatches(target.analysis)) is not None:
        found.append(of_labels)
    if not found:
        raise NotApplicableError("it has no config beside it")
    for contradiction in (mismatch for own in found for mismatch in own):
        yield Problem(
            contradiction.message,
            contradiction.subject,
            (contradiction.effect,),
            unchecked=contradiction.unchecked,
            doubtful=contradiction.doubtful,
        )
