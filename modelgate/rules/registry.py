"""The built-in rules. A new module of rules is a row here."""

from modelgate.rules import (
    activations,
    array_length,
    behaviour,
    chat_template,
    config_mismatch,
    contents,
    debug_ops,
    float_fallback,
    frozen_weights,
    function_change,
    gpu_delegate,
    interface,
    interface_change,
    invalid_estimator,
    invalid_graph,
    labels,
    loads_on,
    max_growth,
    max_slowdown,
    maximums,
    metadata,
    missing_ops,
    new_ops,
    operator_lists,
    optimizer_state,
    precisions,
    preprocessing_change,
    prompt_change,
    required_weights,
    same_interface,
    scores,
    serving_interface,
    tokenizer_change,
    training_ops,
    unread_models,
    unsafe_pickle,
    unused,
    versions,
    weight_budgets,
    weight_values,
)
from modelgate.rules.rule import Rule

_MODULES = (
    activations, array_length, behaviour, chat_template, config_mismatch, contents, debug_ops, float_fallback,
    frozen_weights, function_change, gpu_delegate, interface, interface_change, invalid_estimator,
    invalid_graph, labels, loads_on, max_growth, max_slowdown, maximums, metadata, missing_ops, new_ops,
    operator_lists, optimizer_state, precisions, preprocessing_change, prompt_change, required_weights,
    same_interface, scores, serving_interface, tokenizer_change, training_ops, unread_models, unsafe_pickle,
    unused, versions, weight_budgets, weight_values,
)  # fmt: skip

# A module that makes its rules from a table lists them in `RULES`.
_DECLARED = (value for module in _MODULES for value in getattr(module, "RULES", vars(module).values()))
RULES = dict(sorted((value.name, value) for value in _DECLARED if isinstance(value, Rule)))
