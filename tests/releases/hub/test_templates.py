"""A chat template is judged by the prompts that it makes, wherever it is kept."""

import pytest

from tests.releases.hub.chat import IDS, TEMPLATE, chat_model, edit, remove, said, save, words
from tests.support import write

FILE = "llm/chat_template.jinja"
TOOLS = "{% if tools %}{{ tools|tojson }}{% endif %}"
CHANGED = ["error prompt-change template"]


@pytest.mark.parametrize(
    ("old", "new", "expected", "named"),
    [
        (TEMPLATE, TEMPLATE.replace("assistant\n", "assistant"), CHANGED, 'assistant\\n" -> '),
        (TEMPLATE, TEMPLATE.replace("m.content", "m.content|trim"), CHANGED, "spaces"),
        (TOOLS + TEMPLATE, TEMPLATE, CHANGED, "for tools"),
        (TEMPLATE, "{{ raise_exception('no') if messages[0].role == 'system' }}" + TEMPLATE, CHANGED, "now fails: no"),
        (TEMPLATE, "{{ 'a b'.rsplit()[0] }}" + TEMPLATE, ["warning prompt-change template"], "not evaluated"),
        (TEMPLATE, TOOLS + TEMPLATE, [], ""),
        (TEMPLATE, "{{ '' if enable_thinking is not false else '<think>' }}" + TEMPLATE, [], ""),
        ("{{ raise_exception('no') if messages[0].role == 'system' }}" + TEMPLATE, TEMPLATE, [], ""),
        (TEMPLATE, "{# a note #}\n" + TEMPLATE.replace("m.role", "m['role']").replace("\n", "\r\n"), [], ""),
    ],
)
def test_an_edit(as_base, old, new, expected, named):
    chat_model(), write(FILE, old)
    compare = as_base()
    write(FILE, new)
    done = compare()
    assert said(done) == expected and named in words(done)


def test_it_may_move_but_not_vanish(as_base):
    chat_model()
    compare = as_base()
    remove("chat_template.jinja")
    assert said(compare()) == CHANGED
    edit("tokenizer_config.json", chat_template=[{"name": "default", "template": TEMPLATE}])
    assert said(compare()) == []


def test_the_start_token_is_part_of_the_prompt(as_base):
    chat_model()
    compare = as_base()
    edit("tokenizer_config.json", bos_token="</s>")
    assert said(compare()) == CHANGED


def test_further_templates(as_base):
    chat_model()
    write("llm/additional_chat_templates/tool_use.jinja", TOOLS + TEMPLATE)
    write("llm/additional_chat_templates/rag.jinja", TEMPLATE)
    save("chat_template.json", {"chat_template": f"Look. {TEMPLATE}"})
    compare = as_base()
    remove("additional_chat_templates/tool_use.jinja", "additional_chat_templates/rag.jinja", "chat_template.json")
    assert said(compare()) == [f"error prompt-change template{name}" for name in ("", " processor", " rag")]


@pytest.mark.parametrize(
    ("template", "expected", "named"),
    [
        (TEMPLATE.removesuffix("{% endif %}"), ["error chat-template chat_template.jinja"], "does not parse"),
        ("{{ pad_token + 'a' }}" + TEMPLATE, ["error chat-template chat_template.jinja"], "fails on a plain chat"),
        ("{% for t in tools %}{% endfor %}" + TEMPLATE, ["error chat-template chat_template.jinja"], "loops over none"),
        (TEMPLATE.replace("m.content", "m.text"), ["error chat-template chat_template.jinja"], "leaves out"),
        (TEMPLATE.replace("<|turn|>", "<|im_start|>"), ["error chat-template <|im_start|>"], "not in tokenizer.json"),
        (TEMPLATE.replace("<|done|>", "</s>"), ["error chat-template </s>"], f"add {IDS['</s>']} to the stop tokens"),
        # What published templates do, and still work with.
        ("Think inside <|begin_of_thought|> first. " + TEMPLATE, [], ""),
        (TEMPLATE.replace("<|turn|>{{ m.role }}", "<|{{ m.role }}|>[INST]"), [], ""),
        (TEMPLATE.replace("m.content", "m.content[0].text"), [], ""),
        ("{% for m in messages %}{{ m.role }}: {{ m.content }}\n\n{% endfor %}", [], ""),
        ("{{ raise_exception('no') if messages[0].role != 'system' }}" + TEMPLATE, [], ""),
        (TEMPLATE.replace("{{ m.content }}", "{% generation %}{{ m.content }}{% endgeneration %}"), [], ""),
    ],
)
def test_alone(repo, check, template, expected, named):
    chat_model(), write(FILE, template)
    done = check()
    assert said(done) == expected and named in words(done)


def test_an_embedding_model_needs_no_stop_token(repo, check):
    chat_model(), edit("generation_config.json", eos_token_id=IDS["</s>"])
    save("modules.json", [{"path": "", "type": "sentence_transformers.models.Transformer"}])
    assert said(check()) == []
