"""The arrays of bytes in a C or C++ source file, as files."""

import codecs
import contextlib
import re
from collections.abc import Iterator, Mapping
from functools import cache, cached_property

from modelgate.core import limits
from modelgate.core.errors import ReadError
from modelgate.sources.files import File, MemoryFile

HEADERS = (".h", ".hh", ".hpp")
SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".inc", ".ino", *HEADERS)
_FIRST_BYTES, _MIDDLE_BYTES, _PIECE = 8192, 512, 2**18
_STRING = rb'"[^"\\\r\n]*(?:\\.[^"\\\r\n]*)*"'
_LITERAL_OR_COMMENT = rb"(?s)%b?|'(?:\\.\w{0,3}|[^'\\])'|//[^\r\n]*|/\*.*?(?:\*/|\Z)" % _STRING
_NUMBER = rb"(?:\(\w+\))?-?\d\w*"
_LOOKS_LIKE_BYTES = rb",\s*%b(?:,\s*%b){3}" % (_NUMBER, _NUMBER)
_LOOKS_LIKE_ESCAPES = rb"\\[x0]\w{0,2}\\[x0]"
# What stands before `=`: a name and its brackets, perhaps with attributes; or a name after std::array's.
_DECLARED = rb"(\w+)\s*\[\s*([^\[\]]*?)\s*\](?:\[\[[^\]]*\]\]|[^\[\]])*\Z|,\s*(\w+)\s*>\s*(\w+)\s*\Z"
_LENGTH = rb"(?i)\b(%b_?(?:len|length|size|bytes))\b[\s=({]{1,40}(\d\w{0,20})[\s)}]{0,8}(?:;|$|[\r\n])"


def may_have_one(file: File) -> bool:
    """True if a C source may hold a byte array.

    Only its start and its middle are looked at, since a search may have thousands of sources to pass over.
    """
    with file.open() as stream:
        seen = stream.read(_FIRST_BYTES)
        if file.size > _FIRST_BYTES:
            stream.seek(file.size // 2)
            seen += stream.read(_MIDDLE_BYTES)
    seen = seen.replace(b"\0", b"")
    return bool(re.search(_LOOKS_LIKE_BYTES, seen) or (b"\\" in seen and re.search(_LOOKS_LIKE_ESCAPES, seen)))


class CSource:
    def __init__(self, file: File) -> None:
        self._file = file
        self.file = cache(self._whole)

    @cached_property
    def _text(self) -> bytes:
        """Returns the source without comments or the zeros of UTF-16, and with each character literal as its number."""
        # Only the start of a source that is too large is read. That still shows a model, which is then refused and not
        # passed over.
        size = self._file.size if self._file.size <= limits.SOURCE_BYTES else _PIECE
        return re.sub(_LITERAL_OR_COMMENT, _plain, self._file.head(size).replace(b"\0", b""))

    @cached_property
    def _arrays(self) -> Mapping[str, tuple[int, bytes]]:
        """Returns, for each array's name, the offset of its first element and the text in its brackets."""
        found, text, after = {}, self._text, 0
        for equals in re.finditer(rb'=\s*(?=(?:\{\s*){1,2}[-\d("]|")', text):
            before, after = text[max(equals.start() - 400, after) : equals.start()], equals.end()
            if declared := re.search(_DECLARED, before.rpartition(b";")[2]):
                found[(declared[1] or declared[4]).decode()] = after, declared[2] or declared[3] or b""
        return found

    @property
    def members(self) -> list[str]:
        return list(self._arrays)

    def head(self, name: str, length: int) -> bytes:
        """Returns an array's first bytes, up to anything that is not a byte."""
        found = b""
        with contextlib.suppress(ValueError):
            for piece in self._pieces(name, 64):
                if len(found := found + piece) >= length:
                    break
        return found[:length]

    def _whole(self, name: str) -> File:
        limits.require_within(self._file.path, "bytes of source", self._file.size, limits.SOURCE_BYTES)
        path = f"{self._file.path}/{name}"
        try:
            return MemoryFile(path, b"".join(self._pieces(name, _PIECE)))
        except ValueError as error:
            raise ReadError(self._file.path, f"in the array {name}, {error}", "Generate the file again.") from error

    def declared_length(self, name: str) -> int | None:
        """Returns the length that an array's brackets declare, if any.

        A string's brackets may count its closing zero.
        """
        start, brackets = self._arrays[name]
        length = _number(brackets)
        has_zero = self._text[start : start + 1] == b'"' and length == self.file(name).size + 1
        return None if has_zero else length

    def lengths(self, name: str) -> dict[str, int]:
        """Returns the constants that are named as an array's length."""
        stem = re.escape(name.removesuffix("_data").encode())
        pattern = re.compile(_LENGTH % (stem + rb"(?:_data)?"))
        # Most of the text is numbers, so it is searched only where a statement ends or a macro starts.
        marks = (mark for sign in (b";", b"#") for mark in _places(self._text, sign))
        found = (
            match for mark in marks for match in pattern.findall(self._text[max(mark - 200, 0) : mark + 200] + b"?")
        )
        return {constant.decode(): length for constant, digits in found if (length := _number(digits)) is not None}

    def _pieces(self, name: str, size: int) -> Iterator[bytes]:
        text, start = self._text, self._arrays[name][0]
        if re.compile(rb'[\s{]*"').match(text, start):
            yield from _strings(text, start)
            return
        end, numbers = text.find(b"}", start), _Bytes()
        stop = len(text) if end < 0 else end
        while start < stop:
            cut = text.find(b",", start + size, stop) + 1 or stop
            tokens = text[start:cut].translate(None, b" \t\r\n\f\\{").removesuffix(b",")
            yield bytes(map(numbers.__getitem__, tokens.split(b","))) if tokens else b""
            start = cut
        if end < 0:
            raise ValueError("the closing brace is missing, as in a file that was cut short")


def _places(text: bytes, sign: bytes) -> Iterator[int]:
    at = -1
    while (at := text.find(sign, at + 1)) >= 0:
        yield at


def _plain(match: re.Match[bytes]) -> bytes:
    if match[0][:1] != b"'":
        return match[0] if match[0][:1] == b'"' else b" "
    try:
        return b"%d" % _unescaped(match[0][1:-1])[0]
    except (ValueError, IndexError):
        return b"?"


def _unescaped(content: bytes) -> bytes:
    """Returns the bytes of a C string literal. C's escapes are Python's, except `\\?` and a lone hexadecimal digit."""
    known = re.sub(rb"\\(?:x([0-9a-fA-F])(?![0-9a-fA-F])|([^abfnrtvx0-7\\])|\\)", _escape, content)
    return codecs.decode(known, "unicode_escape").encode("latin-1")


def _escape(match: re.Match[bytes]) -> bytes:
    return b"\\x0" + match[1] if match[1] else match[2] or match[0]


def _strings(text: bytes, start: int) -> Iterator[bytes]:
    literal, pieces = re.compile(rb"[\s{]*(%b)" % _STRING), []
    while match := literal.match(text, start):
        pieces.append(_unescaped(match[1][1:-1]))
        start = match.end()
    yield b"".join(pieces)
    if not re.compile(rb"[\s}]*;").match(text, start):
        raise ValueError("the string does not end, as in a file that was cut short")


def _number(token: bytes) -> int | None:
    digits = token.rstrip(b"uUlL")
    try:
        return int(digits, 8 if digits[:1] == b"0" and digits.isdigit() else 0)
    except ValueError:
        return None


class _Bytes(dict[bytes, int]):
    """A cache from the spelling of an array element to its byte value, so that each spelling is parsed once."""

    def __missing__(self, token: bytes) -> int:
        number = _number(token.rpartition(b")")[2])
        if number is None or not -128 <= number < 256:
            raise ValueError(f"`{token[:20].decode('latin-1')}` is not a byte")
        self[token] = number % 256
        return number % 256
