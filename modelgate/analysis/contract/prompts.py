"""Compares the prompts that two versions of a model make of the same chats."""

import hashlib
import json
from collections.abc import Iterator, Mapping

from modelgate.analysis.contract.difference import Difference, Effect, first_difference
from modelgate.analysis.language import prompts
from modelgate.analysis.language.chats import CHATS
from modelgate.analysis.language.stored import Prompt
from modelgate.core.language import DEFAULT, OF_PROCESSOR, Templates
from modelgate.core.results.diff import InterfaceChange

# The prompts of a model, by the name of the template and then of the chat.
Prompts = Mapping[str, Mapping[str, Prompt]]
_BEFORE, _AFTER = 24, 40


def rendered(templates: Templates) -> Prompts:
    return {variant: prompts.render(templates, variant) for variant in prompts.variants(templates)}


def digest(templates: Templates | None) -> str | None:
    """Returns a digest of all that the prompts follow from: the templates, and the special tokens that they name."""
    if templates is None:
        return None
    texts = {name: template.text.replace("\r\n", "\n") for name, template in templates.by_name.items()}
    used = {name: token for name, token in templates.variables.items() if any(name in text for text in texts.values())}
    return hashlib.sha256(json.dumps([texts, used], sort_keys=True).encode()).hexdigest()[:16]


def differences(old: Prompts, new: Templates | None) -> Iterator[Difference]:
    """Yields, for each template, the first chat that the base could render and whose prompt is another now."""
    if new is None:
        if any(prompt.outcome in ("rendered", "unsupported") for own in old.values() for prompt in own.values()):
            yield _difference(InterfaceChange("removed", "prompt", "template"), "breaking", "no chat can be rendered")
        return
    for variant in dict.fromkeys((*old, *new.by_name.keys() & {OF_PROCESSOR})):
        name = "template" if variant == DEFAULT else f"template {variant}"
        before = old.get(variant) or old.get(DEFAULT, {})
        # Only transformers has processors.
        if variant == OF_PROCESSOR and not new.is_for_transformers:
            continue
        if variant not in (DEFAULT, OF_PROCESSOR, *new.by_name):
            yield _difference(InterfaceChange("removed", "prompt", name), "breaking", "a call that names it raises")
        elif difference := _first(name, before, new, variant):
            yield difference


def _first(name: str, before: Mapping[str, Prompt], new: Templates, variant: str) -> Difference | None:
    after = prompts.render(new, variant)
    chats = [chat for chat in CHATS if _is_supported(chat, before) and before[chat] != after[chat]]
    broken = [chat for chat in chats if after[chat].outcome != "unsupported"]
    if not broken:
        sides = (*(after[chat] for chat in chats), before.get("plain"))
        cause = next((prompt.text for prompt in sides if prompt and prompt.outcome == "unsupported"), None)
        change = InterfaceChange("changed", "prompt", name, None, "its prompts could not be compared")
        return _difference(change, "doubtful", f"it was not evaluated: {cause}") if cause else None
    chat, template = broken[0], prompts.template_for(new, variant, broken[0])
    others = [CHATS[other].title for other in broken[1:]]
    details = [f"for {CHATS[chat].title}" + (f", by {template.source}" if template else "")]
    details += [f"also for {'; '.join(others)}" if len(others) <= 3 else f"also for {len(others)} other chats"] * bool(
        others
    )
    if after[chat].outcome != "rendered":
        change = InterfaceChange("changed", "prompt", name, None, f"it now fails: {after[chat].text}")
    else:
        change = InterfaceChange("changed", "prompt", name, *_excerpts(before[chat].text, after[chat].text))
    return _difference(change, "breaking", *details)


def _is_supported(name: str, rendered: Mapping[str, Prompt]) -> bool:
    """Says whether a template made use of the whole chat, so that a caller may rely on its prompt."""
    chat, prompt = CHATS[name], rendered.get(name)
    if prompt is None or prompt.outcome != "rendered" or not all(text in prompt.text for text in chat.evidence):
        return False
    # A template that expects plain text prints a list of parts as Python would.
    is_dumped = "{'type': 'text'" in prompt.text
    return not is_dumped and (chat.without_option is None or rendered.get(chat.without_option) != prompt)


def _excerpts(old: str, new: str) -> tuple[str, str]:
    """Returns the two prompts around their first difference, quoted."""
    first = first_difference(old, new)
    start, end = max(first - _BEFORE, 0), first + _AFTER
    quoted = [
        "..." * bool(start) + json.dumps(text[start:end], ensure_ascii=False) + "..." * (len(text) > end)
        for text in (old, new)
    ]
    return quoted[0], quoted[1]


def _difference(change: InterfaceChange, effect: Effect, *details: str) -> Difference:
    if change.change == "removed":
        outcome = "is removed"
    else:
        outcome = f"gives another prompt: {change.old} -> {change.new}" if change.old else f"changed, and {change.new}"
    return Difference(change, effect, kind="prompt", details=details, message=f"the chat {change.name} {outcome}")
