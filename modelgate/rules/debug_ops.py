"""The rule against operators that only debugging needs."""

from modelgate.analysis.graph.usage import running_ops
from modelgate.rules.rule import Outcome, Target, rule
from modelgate.rules.wording import per_type


@rule("debug-ops", needs="operators")
def debug_ops(target: Target) -> Outcome:
    """Flags print, summary and numeric-check operators.

    ## Why
    They slow every request, write users' data to the logs, and keep the model off accelerators and mobile runtimes.

    ## Fix
    Take `tf.print`, `tf.summary` and `tf.debugging.check_numerics` out of the exported function, and do not ship the
    quantization debugger's model. The subject is the operator type.

    Not flagged: `Assert`, with which libraries validate inputs, and functions of a SavedModel that no signature calls.

    ```yaml
    rules:
      debug-ops: {ignore: [CheckNumerics]}
    ```
    """
    found = running_ops(target.analysis, "debug")
    return per_type((op for _, op in found), "is a debugging operator", "remove it before the export")
