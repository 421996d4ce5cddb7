"""Finds what keeps a model's chat template from serving a plain chat. Published ones have many lesser oddities."""

import re
from collections.abc import Iterator

from modelgate.analysis.language import prompts
from modelgate.analysis.language.chats import ANSWER, FOLLOW_UP, QUESTION
from modelgate.analysis.language.stored import Prompt
from modelgate.core import display
from modelgate.core.description import Mismatch
from modelgate.core.errors import NotApplicableError
from modelgate.core.language import DEFAULT, Language, Stops, Templates, Tokenizer

# The forms in which a template may want a plain chat: a question, a finished chat, and several turns.
_FORMS = (("plain", "finished", "turns"), ("parts-plain", "parts-finished", "parts"), ("system", "", "system-turns"))
# These spellings are only ever meant as one token.
_MARKER = re.compile(r"<[|\uff5c][^<>\s]{1,60}>|<[^<>\s]{1,60}\|>|<(?:start|end)_of_\w{1,20}>")
# These are tokens in some models, and plain text in others.
_MAYBE_MARKER = re.compile(r"</?s>|<[be]os>|\[/?INST\]")
# Many models were trained with the names of roles as plain text in this dress.
_ROLE = re.compile(r"<\W(system|user|assistant|human|bot|model|prompt|prompter|answer|question|context)\W>", re.I)


def faults(language: Language, templates: Templates) -> Iterator[Mismatch]:
    """Yields the faults of a model's template. Raises NotApplicableError if it cannot be rendered here."""
    if DEFAULT not in templates.by_name:
        names = display.listing(sorted(templates.by_name))
        source = next(iter(templates.by_name.values())).source
        yield Mismatch(source, f"none of the chat templates ({names}) is the default", "every chat must name one")
        return
    source = templates.by_name[DEFAULT].source
    rendered = prompts.render(templates, DEFAULT, [chat for form in _FORMS for chat in form if chat])
    form = next((form for form in _FORMS if _shows(rendered[form[0]], QUESTION)), None)
    if form is None:
        yield _unusable(source, rendered["plain"], generates=language.stops() is not None)
        return
    question, finished, turns = (rendered.get(chat, Prompt("", "failed")) for chat in form)
    if turns.outcome == "stopped":
        yield _unusable(source, turns, generates=True)
    if tokenizer := language.tokenizer():
        text = "".join(prompt.text for prompt in (question, finished, turns) if prompt.outcome == "rendered")
        yield from _split_tokens(text, tokenizer, language.added_token)
        if (stops := language.stops()) and not stops.is_partial:
            yield from _endless_turn(finished, turns, tokenizer, stops)


def _shows(prompt: Prompt, text: str) -> bool:
    return prompt.outcome == "rendered" and text in prompt.text


def _unusable(source: str, prompt: Prompt, *, generates: bool) -> Mismatch:
    where = f"the chat template in {source}"
    match prompt.outcome:
        case "unsupported":
            raise NotApplicableError(f"{where} was not evaluated: {prompt.text}")
        case "unparsed":
            return Mismatch(source, f"{where} does not parse: {prompt.text}", "every chat raises")
        case "stopped":
            return Mismatch(source, f"{where} is over modelgate's limits: {prompt.text}", "a server would hang on it")
        case "failed" | "refused":
            # A model for one task, such as translation, may ask for content in a form of its own.
            has_own_form = prompt.outcome == "refused" and re.search("content|expects", prompt.text) is not None
            message = f"{where} fails on a plain chat: {prompt.text}"
            return Mismatch(source, message, "a chat of one question raises", doubtful=has_own_form or not generates)
    return Mismatch(source, f"{where} leaves out what the user says", "the model never sees it", doubtful=not generates)


def _split_tokens(prompt: str, tokenizer: Tokenizer, added_token: str) -> Iterator[Mismatch]:
    """Yields the special tokens of a prompt that the tokenizer would spell out in pieces."""
    # A system message may speak of markers for the answer's own use, in the middle of a sentence.
    prompt = re.sub(rf"(?<=[\w:,.}}] )(?:{_MARKER.pattern})(?=[ ,.])", "", prompt)
    added = "\n".join(tokenizer.added)
    for marker in dict.fromkeys((*_MARKER.findall(prompt), *_MAYBE_MARKER.findall(prompt))):
        if marker in tokenizer.added or marker in added:
            continue
        effect = "it is split into pieces, which the model was not trained on"
        if marker in tokenizer.ids:
            yield Mismatch(marker, f"the chat template writes {marker}, which is not {added_token}", effect)
        elif _MARKER.fullmatch(marker) and not _ROLE.fullmatch(marker) and tokenizer.ids:
            yield Mismatch(marker, f"the chat template writes {marker}, which is not in {tokenizer.source}", effect)


def _endless_turn(finished: Prompt, turns: Prompt, tokenizer: Tokenizer, stops: Stops) -> Iterator[Mismatch]:
    """Yields a fault if no stop token follows the assistant's answer, at the end of a chat or before the next turn."""
    last, between = (
        prompt.text.rpartition(ANSWER)[2].partition(FOLLOW_UP)[0] if _shows(prompt, ANSWER) else ""
        for prompt in (finished, turns)
    )
    names = tokenizer.names(stops.ids)
    if any(token and token in ending for token in names.values() for ending in (last, between)):
        return
    # With no special token there, the turn ends on plain text, and its callers give that as a stop string.
    if closing := _first_special(last, tokenizer) or _first_special(between, tokenizer):
        stopping = display.listing([f"{names.get(token_id, 'id')} ({token_id})" for token_id in stops.ids], 6)
        yield Mismatch(
            closing,
            f"the chat template ends a turn with {closing} ({tokenizer.added[closing]}), "
            f"but {stops.source} stops on {stopping or 'nothing'}",
            f"generation runs on past the answer; add {tokenizer.added[closing]} to the stop tokens",
            doubtful=stops.is_base_model,
        )


def _first_special(text: str, tokenizer: Tokenizer) -> str | None:
    found = [token for token in tokenizer.added if token.strip() and token in text]
    return min(found, key=lambda token: (text.index(token), -len(token)), default=None)
