import pytest

from tests.releases.hub.chat import chat_model, edit, remove, said, save

MODULES = [
    {"path": path, "type": f"sentence_transformers.models.{path[2:] or 'Transformer'}"}
    for path in ("", "1_Pooling", "2_Normalize")
]
POOLING = "1_Pooling/config.json"


@pytest.fixture
def compare(as_base):
    chat_model(), save("modules.json", MODULES), save("sentence_bert_config.json", {"max_seq_length": 32})
    save(POOLING, {"word_embedding_dimension": 8, "pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False})
    save("config_sentence_transformers.json", {"prompts": {"query": "q: "}})
    return as_base()


@pytest.mark.parametrize(
    ("name", "stored", "expected"),
    [
        (POOLING, {"embedding_dimension": 8, "pooling_mode": "mean"}, "function-change pooling.pooling_mode"),
        ("modules.json", MODULES[:2], "function-change modules"),
        ("sentence_bert_config.json", {}, "preprocessing-change max_seq_length"),
        ("config_sentence_transformers.json", {}, "preprocessing-change prompts.query"),
    ],
)
def test_a_change(compare, name, stored, expected):
    save(name, stored)
    assert said(compare()) == [f"error {expected}"]


def test_a_resave_by_version_6(compare):
    save(POOLING, {"embedding_dimension": 8, "pooling_mode": "cls", "include_prompt": True})
    save("sentence_bert_config.json", {"transformer_task": "feature-extraction"})
    edit("tokenizer_config.json", model_max_length=32)
    edit("config_sentence_transformers.json", prompts={"query": "q: ", "document": ""}, similarity_fn_name="cosine")
    assert said(compare()) == []


def test_a_lost_module(compare):
    remove(POOLING)
    assert said(compare()) == [f"error config-mismatch {POOLING}", f"error interface-change {POOLING}"]
