"""Operators that only debugging needs."""

from __future__ import annotations

from modelgate.analysis.usage import running_ops
from modelgate.rules._findings import per_type
from modelgate.rules.rule import Outcome, Target, rule

_DEBUG = frozenset(
    "Print PrintV2 CheckNumerics CheckNumericsV2 NumericVerify DebugIdentity DebugIdentityV2 DebugIdentityV3 "
    "DebugNanCount DebugNumericSummary DebugNumericSummaryV2 DebugGradientIdentity DebugGradientRefIdentity "
    "AudioSummary AudioSummaryV2 HistogramSummary ImageSummary ScalarSummary TensorSummary TensorSummaryV2 "
    "WriteSummary WriteAudioSummary WriteGraphSummary WriteHistogramSummary WriteImageSummary WriteRawProtoSummary "
    "WriteScalarSummary".split()
)


@rule("debug-ops")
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
    target.graphs()
    found = running_ops(target.analysis, lambda kind: kind.removeprefix("Flex") in _DEBUG)
    return per_type((op for _, op in found), "is a debugging operator", "remove it before the export")
