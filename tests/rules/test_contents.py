import pytest

from tests.releases.hub.folders import SHAPES, gguf_file, release
from tests.rules.linting import findings, subjects

pytestmark = pytest.mark.usefixtures("project")


@pytest.mark.parametrize(
    ("rule", "passing", "failing"),
    [
        ("forbidden-weights", "*.lora_*", "lm_head.*"),
        ("min-params", 432, 433),
        ("allowed-formats", ["onnx", "SafeTensors"], "onnx"),
    ],
)
def test_each_beside_its_healthy_twin(run, rule, passing, failing):
    assert [len(findings(run, release(), rule, each)) for each in (passing, failing)] == [0, 1]


def test_a_metadata_value_by_glob(run):
    for glob, expected in (("ll*", []), ("qwen*", ["general.architecture"])):
        assert subjects(run, gguf_file(), "required-metadata", {"values": {"general.architecture": glob}}) == expected


def test_a_missing_template_is_not_about_licences(run):
    (found,) = findings(run, gguf_file(), "required-metadata", "tokenizer.chat_template.tools")
    assert "licen" not in str(found)


def test_inspect_counts_buffers(run):
    assert "8 of them are buffers" in run("inspect", release(SHAPES | {"bn.running_mean": (8,)})).out
