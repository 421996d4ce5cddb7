"""Renders the fixed chats with a model's templates."""

import atexit
from collections.abc import Iterable, Mapping

from modelgate.analysis.language.chats import CHATS
from modelgate.analysis.language.stored import Prompt
from modelgate.core import limits
from modelgate.core.child import Child, StoppedError
from modelgate.core.language import DEFAULT, FOR_TOOLS, OF_PROCESSOR, Template, Templates
from modelgate.core.secrets import masked

_worker = Child("modelgate.analysis.language.template_worker", "Worker")
atexit.register(_worker.close)
# transformers always passes these.
_USUAL = {"tools": None, "documents": None, "add_generation_prompt": True}


def variants(templates: Templates) -> list[str]:
    """Returns the names that a caller can ask a prompt of. The template for tools is picked by the chat."""
    return [DEFAULT, *sorted(templates.by_name.keys() - {DEFAULT, FOR_TOOLS})]


def template_for(templates: Templates, variant: str, chat: str) -> Template | None:
    """Returns the template that transformers takes for a chat, or None if it has none."""
    by_name = templates.by_name
    if variant == OF_PROCESSOR and variant not in by_name:
        variant = DEFAULT
    if variant == DEFAULT and "tools" in CHATS[chat].variables and FOR_TOOLS in by_name:
        return by_name[FOR_TOOLS]
    return by_name.get(variant)


def render(templates: Templates, variant: str = DEFAULT, chats: Iterable[str] = CHATS) -> Mapping[str, Prompt]:
    """Returns the prompt of each chat, by the chat's name."""
    by_template: dict[Template | None, list[str]] = {}
    for chat in chats:
        by_template.setdefault(template_for(templates, variant, chat), []).append(chat)
    prompts = dict.fromkeys(by_template.pop(None, ()), Prompt(f"there is no template called {variant}", "failed"))
    for template, names in by_template.items():
        assert template is not None
        prompts.update(zip(names, _rendered(template.text, templates, names), strict=True))
    return prompts


def _rendered(source: str, templates: Templates, chats: list[str]) -> list[Prompt]:
    if len(source) > limits.TEMPLATE_CHARACTERS:
        return [Prompt(f"it has over {limits.TEMPLATE_CHARACTERS:,} characters", "stopped")] * len(chats)
    contexts = [
        {**templates.variables, **_USUAL, **CHATS[name].variables, "messages": list(CHATS[name].messages)}
        for name in chats
    ]
    try:
        _worker.call("start", seconds=limits.CHILD_START_SECONDS)
    except StoppedError as error:
        return [Prompt(f"the engine did not start: it {error}", "unsupported")] * len(chats)
    try:
        answers = _worker.call(
            "render", source, contexts, templates.is_for_transformers, seconds=limits.TEMPLATE_SECONDS
        )
    except StoppedError as error:
        return [Prompt(f"its engine {error}", "stopped")] * len(chats)
    return [Prompt(masked(text), outcome) for outcome, text in answers]
