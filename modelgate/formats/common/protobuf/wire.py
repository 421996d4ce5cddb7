"""Protobuf's wire format, as far as sniffing and skipping need it."""

from typing import NamedTuple

VARINT, FIXED64, LENGTH, FIXED32 = 0, 1, 2, 5


class Field(NamedTuple):
    number: int
    wire_type: int
    # A varint's value, or the length of the content.
    value: int
    # Where the content starts, and where the field ends.
    start: int
    end: int


def varint(data: bytes, position: int) -> tuple[int, int]:
    """Returns the varint at a position, and the position after it. Raises ValueError if there is none."""
    value = shift = 0
    for byte in data[position : position + 10]:
        value |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            return value, position + shift // 7
    raise ValueError("a number is cut short")


def encode_varint(value: int) -> bytes:
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])


def encode_field(number: int, content: bytes) -> bytes:
    return encode_varint(number << 3 | LENGTH) + encode_varint(len(content)) + content


def field_at(data: bytes, position: int) -> Field:
    """Returns the field that starts at a position, whose content need not be in `data`.

    Raises ValueError if none does.
    """
    tag, start = varint(data, position)
    number, wire_type = tag >> 3, tag & 7
    if number == 0 or wire_type not in (VARINT, FIXED64, LENGTH, FIXED32):
        raise ValueError("no field starts here")
    if wire_type in (FIXED64, FIXED32):
        return Field(number, wire_type, 0, start, start + (8 if wire_type == FIXED64 else 4))
    value, after = varint(data, start)
    if wire_type == VARINT:
        return Field(number, wire_type, value, start, after)
    return Field(number, wire_type, value, after, after + value)
