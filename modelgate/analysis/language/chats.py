"""The fixed chats that each template renders. A baseline keeps their prompts by name: add, and change none."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

QUESTION, ANSWER, FOLLOW_UP = "How deep is Lake Tana?", "About fifteen metres", "And how wide?"
_INSTRUCTION, _THOUGHT, _RESULT, _DOCUMENT = (
    "Answer as a geographer.",
    "It is shallow",
    "depth 15 m",
    "Tana feeds the Nile",
)
_TOOL = {
    "type": "function",
    "function": {
        "name": "look_up_lake",
        "description": "Gives a lake's figures.",
        "parameters": {
            "type": "object",
            "properties": {"lake": {"type": "string", "description": "The name of the lake."}},
            "required": ["lake"],
        },
    },
}
# Some templates insist on an id of nine letters and digits.
_CALL = {"id": "call00001", "type": "function", "function": {"name": "look_up_lake", "arguments": {"lake": "T'ana"}}}


class Chat(NamedTuple):
    # What a finding calls it.
    title: str
    messages: Sequence[Mapping[str, Any]]
    # Further variables, such as `tools`.
    variables: Mapping[str, Any] = {}
    # A prompt that lacks one of these texts comes from a template that ignores part of the chat.
    evidence: tuple[str, ...] = ()
    # The chat that this one adds an option to. Equal prompts mean that the template ignores the option.
    without_option: str | None = None


def _said(role: str, content: Any, **more: Any) -> dict[str, Any]:
    return {"role": role, "content": content, **more}


def _parts(text: str) -> list[dict[str, str]]:
    return [{"type": "text", "text": text}]


_SYSTEM, _USER = _said("system", _INSTRUCTION), _said("user", QUESTION)
_ASSISTANT, _AGAIN = _said("assistant", ANSWER), _said("user", FOLLOW_UP)
_FINISHED = {"add_generation_prompt": False}
_IN_PARTS = [_said("user", _parts(QUESTION)), _said("assistant", _parts(ANSWER)), _said("user", _parts(FOLLOW_UP))]
_CALLING = [
    _USER,
    _said("assistant", "", tool_calls=[_CALL]),
    _said("tool", _RESULT, name="look_up_lake", tool_call_id=_CALL["id"]),
]

CHATS = {
    "plain": Chat("one question", [_USER]),
    "unprompted": Chat("one question without the generation prompt", [_USER], _FINISHED),
    "system": Chat("a system message", [_SYSTEM, _USER], evidence=(_INSTRUCTION,)),
    "turns": Chat("several turns", [_USER, _ASSISTANT, _AGAIN]),
    "system-turns": Chat(
        "a system message and several turns", [_SYSTEM, _USER, _ASSISTANT, _AGAIN], {}, (_INSTRUCTION,)
    ),
    "finished": Chat("a finished chat", [_USER, _ASSISTANT], _FINISHED),
    "spaces": Chat(
        "messages with spaces and markup",
        [_said("user", ' Is 1 < 2 & "é" 好?\n\nSay.\n'), _said("assistant", "\n Yes. "), _AGAIN],
    ),
    "parts": Chat("content as a list of parts", _IN_PARTS, evidence=(QUESTION, ANSWER)),
    "parts-finished": Chat("a finished chat in parts", _IN_PARTS[:2], _FINISHED, (QUESTION, ANSWER)),
    "parts-plain": Chat("one question in parts", _IN_PARTS[:1], evidence=(QUESTION,)),
    "image": Chat("an image", [_said("user", [{"type": "image"}, *_parts(QUESTION)])], {}, (QUESTION,), "parts-plain"),
    "thinking": Chat("thinking turned on", [_USER], {"enable_thinking": True}, without_option="no-thinking"),
    "no-thinking": Chat("thinking turned off", [_USER], {"enable_thinking": False}, without_option="thinking"),
    "reasoning": Chat(
        "an answer with its reasoning",
        [_USER, _said("assistant", ANSWER, reasoning_content=_THOUGHT, thinking=_THOUGHT)],
        _FINISHED,
        (_THOUGHT,),
    ),
    "documents": Chat("documents", [_USER], {"documents": [{"title": "Lakes", "text": _DOCUMENT}]}, (_DOCUMENT,)),
    "tools": Chat("tools", [_USER], {"tools": [_TOOL]}, ("look_up_lake",)),
    "system-tools": Chat(
        "a system message and tools", [_SYSTEM, _USER], {"tools": [_TOOL]}, ("look_up_lake", _INSTRUCTION)
    ),
    "tool-call": Chat("a tool's call and result", _CALLING, {"tools": [_TOOL]}, ("Gives a lake", "T'ana", _RESULT)),
    "tool-history": Chat("a tool's call and result, with no tools given", _CALLING, {}, ("T'ana", _RESULT)),
}
