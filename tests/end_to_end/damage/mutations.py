"""Changes that keep a file well formed. Changed bytes alone seldom get past the JSON, XML or protobuf decoder."""

import json
import re

from modelgate.formats.common.protobuf import wire

NUMBERS = (0, 1, -1, 2, 3, 255, 2**31, 2**63 - 1, 2**64, -(2**63))
VALUES = (
    *NUMBERS,
    10**400,
    0.5,
    1e308,
    float("nan"),
    None,
    True,
    "",
    "a",
    "\0",
    "\ud800",
    "../a",
    [],
    {},
    [[]],
    [None],
)
_WORD = re.compile(rb"[\w.-]+|\"[^\"\n]*\"|\[[^][]*\]|\{[^{}]*\}")


def restructured(content, chance):
    try:
        return json.dumps(_of_json(json.loads(content), chance), separators=(",", ":")).encode()
    except (ValueError, RecursionError):
        pass
    if content.isascii() and b"\0" not in content and b"\x12" not in content:
        return _of_text(content, chance)
    return _of_message(content, chance)


def _of_json(value, chance):
    if not value or not isinstance(value, list | dict) or chance.random() < 0.05:
        return chance.choice((*VALUES, [value], {"a": value}))
    keys = list(value) if isinstance(value, dict) else range(len(value))
    key, way = chance.choice(keys), chance.random()
    if way < 0.05:
        del value[key]
    else:
        value[key] = value[chance.choice(keys)] if way < 0.1 else _of_json(value[key], chance)
    return value


def _of_text(content, chance):
    if not (words := list(_WORD.finditer(content, chance.randrange(len(content) // 2 + 1)))):
        return None
    word = chance.choice(words)
    new = chance.choice((chance.choice(words)[0], json.dumps(chance.choice(VALUES)).encode()))
    if word[0].startswith(b'"'):
        new = b'"%b"' % new.strip(b'"')
    return content[: word.start()] + new + content[word.end() :]


def _of_message(content, chance):
    """Returns None if it is no protobuf message."""
    fields, at = [], 0
    try:
        while at < len(content):
            fields.append((at, field := wire.field_at(content, at)))
            at = field.end
    except ValueError:
        return None
    if not fields or at != len(content):
        return None
    (start, field), way = chance.choice(fields), chance.random()
    inner = content[field.start : field.end]
    if way < 0.15:
        new = content[start : field.end] * chance.choice((0, 0, 2))
    elif field.wire_type == wire.LENGTH:
        new = wire.encode_field(field.number, _of_message(inner, chance) or inner[: chance.randrange(len(inner) + 1)])
    else:
        new = wire.encode_varint(field.number << 3) + wire.encode_varint(chance.choice(NUMBERS) % 2**64)
    return content[:start] + new + content[field.end :]
