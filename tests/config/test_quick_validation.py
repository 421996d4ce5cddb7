"""Our quick pass over a config must say what jsonschema says."""

import jsonschema
from hypothesis import given, settings
from hypothesis import strategies as st

from modelgate.config.quick_validation import conforms
from modelgate.config.schema import schema
from modelgate.rules.registry import RULES

SCHEMA = schema(RULES)
VALIDATOR = jsonschema.Draft7Validator(SCHEMA)
KEYS = "version extends rules models exclude accept path tags x-a severity ignore limit name shape match CONV *"
SCALARS = st.sampled_from([None, True, False, 0.0, 1.0, 2.5, "1", "error", "off", "all", "a.onnx"])
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=2),
    max_leaves=5,
)
RULE_LINES = st.dictionaries(st.sampled_from(list(RULES)), VALUES, max_size=2)
ENTRIES = st.fixed_dictionaries(
    {}, optional={"path": VALUES, "rules": RULE_LINES, "input-shapes": VALUES, "tags": VALUES}
)
CONFIGS = VALUES | st.builds(dict, rules=RULE_LINES) | st.builds(dict, models=st.lists(ENTRIES, max_size=2) | ENTRIES)


@given(CONFIGS)
@settings(max_examples=1500, deadline=None)
def test_it_agrees_with_jsonschema(config):
    assert conforms(config, SCHEMA, SCHEMA) == VALIDATOR.is_valid(config)
