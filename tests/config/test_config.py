import pytest

from tests.support import copy, write

CLEAN = (
    "extends: []\nmodels:\n  - path: models/kws.tflite\n    rules:\n      max-params: 100\n      outputs: [scores]\n"
)


@pytest.fixture
def check(project, run):
    copy("core/kws.tflite", "models/kws.tflite")

    def with_config(text, *arguments):
        write("modelgate.yaml", text)
        return run("check", "--format", "json", *arguments)

    return with_config


def outcome(result):
    return [(finding["rule"], finding["severity"], finding["limit"]) for finding in result.findings]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-16"),
        f"---\n{CLEAN}...\n",
        CLEAN.replace("models/kws", ".\\models\\kws"),
        CLEAN.replace("models/kws.tflite", "./models/"),
        CLEAN.replace("models/kws.tflite", '["**/*.tflite"]'),
        CLEAN.replace("[scores]", "scores"),
        CLEAN.replace("100", '{limit: "100", ignore: , message: }'),
        CLEAN + "rules:\nexclude:\naccept:\nversion: '1'\n",
        "x-small: &small {max-params: 100}\n" + CLEAN.replace("max-params: 100", "<<: *small"),
        "x-small: &small {max-params: 1}\n" + CLEAN.replace("max-params: 100", "max-params: 100\n      <<: [*small]"),
    ],
)
def test_configs_as_people_type_them(check, text):
    assert outcome(check(text)) == [("max-params", "error", 100)]


@pytest.mark.parametrize("text", ["", "# nothing yet\n", "version: 1\nmodels:\n", "extends:\n"])
def test_an_empty_config_is_the_default(check, text):
    assert check(text).code == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rules:\n  max-parms: 5", "modelgate.yaml:2: unknown rule `max-parms`. Did you mean `max-params`?"),
        ("rules:\n  max_params: 5", "Did you mean `max-params`?"),
        ("modles: []", "modelgate.yaml:1: unknown key `modles`. Did you mean `models`?"),
        ("max-params: 5", "A rule goes under `rules:`"),
        ("rules:\n  max-params: {limt: 5}", "modelgate.yaml:2: unknown key `limt`. Did you mean `limit`?"),
        ("rules:\n  max-params: {limit: 25,000}", "a comma ends the value"),
        ("rules:\n  max-params: 5\n  max-params: 6", "modelgate.yaml:3: duplicate key: `max-params` is given twice"),
        ("rules:\n  max-params: warning", "modelgate.yaml:2: max-params needs `limit`"),
        ("rules:\n  max-params:", "modelgate.yaml:2: max-params needs `limit`"),
        ("rules:\n  max-params: warn", "Did you mean `warning`?"),
        ("rules:\n  max-params: [1]", "modelgate.yaml:2: `max-params` takes a count"),
        ("rules:\n  max-params: {limit: 1, severity: warn}", "Did you mean `warning`?"),
        ("rules:\n  max-file-bytes: 5 MBB", "modelgate.yaml:2: `5 MBB` is not a size: unknown unit `MBB`. Did you"),
        ("rules:\n  weight-budgets:\n    - match: x", "modelgate.yaml:3: a budget needs"),
        ("rules:\n  inputs:\n    - {dtype: int8}", "modelgate.yaml:3:"),
        ("rules:\n  forbidden-ops: Error", "Did you mean `error`?"),
        ("rules: [max-params]", "`rules` takes a mapping of rules"),
        ("models:\n  - rules: {}", "modelgate.yaml:2: a `models` entry needs `path`"),
        ("exclude:\n  - *.onnx", "needs quotes"),
        ("rules:\n\tmax-params: 5", "spaces"),
        ("# caf\xe9\nversion: 1".encode("cp1252"), "UTF-8"),
        ("version: 2", "Upgrade"),
        ("extends: [recomended]", "Did you mean `recommended`?"),
        ("extends: [modelgate.yaml]", "cycle"),
        ("- a\n- b", "modelgate.yaml:1: expected a modelgate config"),
        ("a: " + "[" * 100 + "]" * 100, "over the limit"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(20)), "over the limit"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_mistakes_stop_the_check_and_say_where(check, text, message):
    result = check(text)
    assert result.code == 2
    assert message in result.err


def test_later_wins_and_options_merge_by_key(check):
    write("team.yaml", "rules:\n  max-params: {limit: 1, severity: warning}\n  max-ops: 1\n  max-file-bytes: 1")
    write("packs/small.yaml", "extends: ../team.yaml\nrules: {max-params: 2, max-ops: 2, max-file-bytes: off}")
    result = check(
        "extends: [team.yaml]\nrules: {max-ops: warning, max-file-bytes: 3}\n"
        "models: [{path: models/*, extends: packs/small.yaml, rules: {max-weight-bytes: 4}}]"
    )
    assert sorted(outcome(result)) == [
        ("max-file-bytes", "error", 3),
        ("max-ops", "warning", 2),
        ("max-params", "warning", 2),
        ("max-weight-bytes", "error", 4),
    ]
    assert {f["rule"]: f["location"]["file"] for f in result.findings}["max-ops"] == "packs/small.yaml"


def test_a_shared_base_pack_does_not_undo_the_pack_built_on_it(check):
    write("base.yaml", "rules: {max-params: 1}")
    write("a.yaml", "extends: base.yaml\nrules: {max-params: 2}")
    write("b.yaml", "extends: base.yaml")
    assert outcome(check("extends: [a.yaml, b.yaml]")) == [("max-params", "error", 2)]


@pytest.mark.parametrize(("value", "rules"), [("true", {"static-shapes"}), ("", {"static-shapes"}), ("false", set())])
def test_true_and_false_turn_a_rule_on_and_off(check, value, rules):
    assert {finding["rule"] for finding in check(f"rules:\n  static-shapes: {value}").findings} == rules


def test_warnings_pass_unless_strict(check):
    text = "rules: {max-params: {limit: 1, severity: warning, message: Ask the firmware team.}}"
    assert (check(text).code, check(text, "--strict").code) == (0, 1)
    assert check(text).findings[0]["advice"] == "Ask the firmware team."


def test_an_ignore_that_matches_nothing_warns_only_in_a_whole_run(check):
    text = "extends: []\nrules:\n  forbidden-ops:\n    ops: '*CONV*'\n    ignore:\n      - '*CONV_2D'\n      - GONE"
    (stale,) = check(text).findings
    assert (stale["severity"], stale["subject"], stale["location"]["line"]) == ("warning", "GONE", 7)
    assert check(text, "models/kws.tflite").findings == []
