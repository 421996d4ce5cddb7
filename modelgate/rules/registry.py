"""The rules that modelgate has. A new one is a module here, and a row."""

import importlib
from collections import UserDict
from typing import Any

from modelgate.analysis.metrics import METRICS
from modelgate.rules.rule import Rule

# By module. A run imports only those whose rules its configs name.
_ROWS = {
    "activations": "dead-activations saturated-activations",
    "array_length": "array-length",
    "behaviour": "runs output-drift output-parity min-accuracy",
    "config_mismatch": "config-mismatch",
    "contents": "forbidden-weights min-params allowed-formats",
    "debug_ops": "debug-ops",
    "float_fallback": "float-fallback",
    "frozen_weights": "frozen-weights",
    "gpu_delegate": "gpu-delegate",
    "interface": "inputs outputs",
    "interface_change": "interface-change",
    "invalid_graph": "invalid-graph",
    "labels": "labels",
    "loads_on": "loads-on",
    "max_growth": "max-growth",
    "maximums": " ".join(f"max-{metric.key}" for metric in METRICS.values()),
    "metadata": "leaked-paths leaked-secrets required-metadata",
    "missing_ops": "custom-ops flex-ops",
    "new_ops": "new-ops",
    "operator_lists": "allowed-ops forbidden-ops",
    "optimizer_state": "optimizer-state",
    "precisions": "allowed-dtypes float64-weights",
    "required_weights": "required-weights",
    "same_interface": "same-interface-as",
    "serving_interface": "static-shapes dynamic-batch signatures",
    "training_ops": "training-ops",
    "unread_models": "unread-models",
    "unsafe_pickle": "unsafe-pickle",
    "unused": "unused-weights unused-inputs",
    "versions": "max-opset max-ir-version max-op-versions max-runtime-version",
    "weight_budgets": "weight-budgets",
    "weight_values": "non-finite-weights empty-weights weight-range duplicate-weights",
}


class Rules(UserDict[str, Any]):
    """By name. Until a rule is asked for, the name of its module stands in."""

    def __getitem__(self, name: str) -> Rule:
        if isinstance(module := self.data[name], str):
            declared = vars(importlib.import_module(f"{__package__}.{module}"))
            # A module that makes its rules from a table lists them.
            rules = (each for each in declared.get("RULES", declared.values()) if isinstance(each, Rule))
            self.data[name] = next(each for each in rules if each.name == name)
        rule: Rule = self.data[name]
        return rule


RULES = Rules(sorted((name, module) for module, names in _ROWS.items() for name in names.split()))
