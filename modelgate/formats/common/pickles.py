"""A pickle as plain data. Nothing that it names is imported or called, and nothing in it is hashed or compared.

`pickle.Unpickler` with stand-in classes would not do: a memo index or a nested key can exhaust or crash it.
"""

import pickletools
import re
import warnings
from _compat_pickle import IMPORT_MAPPING, NAME_MAPPING
from collections.abc import Callable
from typing import IO, Any, cast

from modelgate.core import limits

_LITERALS = frozenset(
    "FLOAT BINFLOAT STRING BINSTRING SHORT_BINSTRING UNICODE BINUNICODE SHORT_BINUNICODE BINUNICODE8 BINBYTES "
    "SHORT_BINBYTES BINBYTES8 BYTEARRAY8 BININT BININT1 BININT2 NONE".split()
)
_TUPLE_SIZES = {"EMPTY_TUPLE": 0, "TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}
_LONGEST_NAME = 500
_ABSOLUTE_PATH = re.compile(r"(?<![\w/.:])(?:/\w+/|[A-Za-z]:[\\/])[^\x00-\x1f\"']{1,200}")
_MOST_PATHS = 100


class PickleError(Exception):
    """The pickle is damaged, or over a limit."""


class CutPickleError(PickleError):
    """The file ends before the pickle does."""


class Global:
    """A class, a function or a constant, by name."""

    __slots__ = ("name",)

    def __init__(self, name: str) -> None:
        self.name = name


class Node:
    """What a call would have returned, with all that the pickle then put into it. A dict is one too."""

    __slots__ = ("arguments", "items", "name", "pairs", "state")

    def __init__(self, name: str, arguments: tuple[Any, ...] = ()) -> None:
        self.name, self.arguments = name, arguments
        self.items: list[Any] = []
        # Keys and values in turn.
        self.pairs: list[Any] = []
        self.state: Any = None


def call(function: Any, arguments: Any) -> Node:
    given = arguments if isinstance(arguments, tuple) else (arguments,)
    return Node(function.name, given) if isinstance(function, Global) else Node("", (function, given))


class Pickles:
    """The pickles of one file. They share a budget, and `names` grows even when one cannot be finished."""

    def __init__(self, file_size: int) -> None:
        self.names: set[str] = set()
        self.protocols: set[int] = set()
        # The first absolute paths in its strings, such as those of a training run's arguments.
        self.paths: dict[str, None] = {}
        self._bytes_left = limits.unpacked_structure(file_size)
        self._opcodes_left = limits.PICKLE_OPCODES

    def load(
        self,
        stream: IO[bytes],
        end: int,
        persistent: Callable[[Any], Any] = lambda key: None,
        built: Callable[[Node], None] | None = None,
    ) -> Any:
        """Returns the pickle at the stream's position.

        `persistent` turns the ids of objects stored elsewhere into values. `built` gets each finished object.
        """
        source = _Source(stream, min(end - stream.tell(), self._bytes_left))
        machine, start, frame_end = _Machine(self.names, persistent), stream.tell(), 0
        try:
            # pickletools warns of bad escapes in the oldest protocol.
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                for opcode, argument, _ in pickletools.genops(cast("IO[bytes]", source)):
                    self._opcodes_left -= 1
                    if self._opcodes_left < 0:
                        raise PickleError(f"it has over {limits.PICKLE_OPCODES:,} opcodes, modelgate's limit")
                    machine.step(opcode.name, argument)
                    if opcode.name == "PROTO" and isinstance(argument, int):
                        self.protocols.add(argument)
                    elif opcode.name == "FRAME" and isinstance(argument, int):
                        frame_end = stream.tell() + argument
                    elif built and opcode.name == "BUILD" and isinstance(machine.stack[-1], Node):
                        built(machine.stack[-1])
                    if isinstance(argument, str) and len(self.paths) < _MOST_PATHS:
                        self._note_path(argument)
            if frame_end > end:
                raise CutPickleError(f"its last frame lacks {frame_end - end:,} of its bytes")
            return machine.stack.pop()
        except (ValueError, LookupError) as error:
            if stream.tell() < end and end - start > self._bytes_left and source.ran_out:
                raise PickleError(f"it is larger than the {self._bytes_left:,} bytes that modelgate reads") from error
            kind, what = (CutPickleError, "it ends too soon") if source.ran_out else (PickleError, "it is malformed")
            raise kind(f"{what}, after {stream.tell() - start:,} bytes") from error
        finally:
            self._bytes_left -= stream.tell() - start

    def _note_path(self, text: str) -> None:
        if len(text) < 2**16 and ("/" in text or "\\" in text) and (found := _ABSOLUTE_PATH.search(text)):
            self.paths[found[0]] = None


class _Source:
    """Refuses a declared length before anything is allocated for it."""

    def __init__(self, stream: IO[bytes], size: int) -> None:
        self._stream, self._left, self.ran_out = stream, size, False

    def read(self, size: int) -> bytes:
        if size > self._left:
            self.ran_out = True
            return b""
        self._left -= size
        return self._stream.read(size)

    def readline(self) -> bytes:
        line = self._stream.readline(max(self._left, 0))
        self._left -= len(line)
        self.ran_out = not line.endswith(b"\n")
        return line


class _Machine:
    def __init__(self, names: set[str], persistent: Callable[[Any], Any]) -> None:
        self.stack: list[Any] = []
        self._names, self._persistent = names, persistent
        self._below: list[list[Any]] = []
        self._memo: dict[int, Any] = {}

    def step(self, code: str, argument: Any) -> None:
        stack = self.stack
        if code in _LITERALS:
            stack.append(argument)
        elif code in ("BINPUT", "LONG_BINPUT", "PUT", "MEMOIZE"):
            if argument is not None and argument >= 2**32:
                raise ValueError(code)
            self._memo[len(self._memo) if argument is None else argument] = stack[-1]
        elif code in ("BINGET", "LONG_BINGET", "GET"):
            stack.append(self._memo[argument])
        elif code == "MARK":
            self._below.append(stack)
            self.stack = []
        elif code in _TUPLE_SIZES:
            stack.append(tuple(self._pop(_TUPLE_SIZES[code])))
        elif code in ("TUPLE", "LIST", "FROZENSET", "DICT", "APPENDS", "ADDITEMS", "SETITEMS", "POP_MARK", "OBJ"):
            self.stack = self._below.pop()
            self._use_marked(code, stack)
        else:
            self._step_rare(code, argument, stack)

    def _use_marked(self, code: str, marked: list[Any]) -> None:
        if code in ("TUPLE", "FROZENSET", "LIST"):
            self.stack.append(marked if code == "LIST" else tuple(marked))
        elif code == "OBJ":
            self.stack.append(call(marked[0], tuple(marked[1:])))
        elif code != "POP_MARK":
            if code == "DICT":
                self.stack.append(Node("builtins.dict"))
            self._fill(marked, as_pairs=code in ("DICT", "SETITEMS"))

    def _step_rare(self, code: str, argument: Any, stack: list[Any]) -> None:
        match code:
            case "REDUCE" | "NEWOBJ":
                stack.append(call(*self._pop(2)))
            case "NEWOBJ_EX":
                function, arguments, keywords = self._pop(3)
                stack.append(call(function, (arguments, keywords)))
            case "NEWTRUE" | "NEWFALSE":
                stack.append(code == "NEWTRUE")
            case "BINPERSID" | "PERSID":
                stack.append(self._persistent(stack.pop() if argument is None else argument))
            case "EMPTY_DICT":
                stack.append(Node("builtins.dict"))
            case "EMPTY_LIST" | "EMPTY_SET":
                stack.append([])
            case "APPEND" | "SETITEM":
                self._fill(self._pop(1 if code == "APPEND" else 2), as_pairs=code == "SETITEM")
            case "BUILD":
                state = stack.pop()
                if isinstance(stack[-1], Node):
                    stack[-1].state = state
            case "GLOBAL" | "INST":
                named = self._global(*argument.split(" ", 1))
                if code == "INST":
                    self.stack = self._below.pop()
                self.stack.append(call(named, tuple(stack)) if code == "INST" else named)
            case "STACK_GLOBAL":
                stack.append(self._global(*self._pop(2)))
            case "EXT1" | "EXT2" | "EXT4":
                stack.append(self._global("copyreg", f"extension_{argument}"))
            case "INT" | "LONG" | "LONG1" | "LONG4":
                # No size or key is that large, and Python is slow to print or hash such a number.
                stack.append(argument if argument.bit_length() <= 128 else None)
            case "POP" if not stack:
                self.stack = self._below.pop()
            case "POP":
                stack.pop()
            case "DUP":
                stack.append(stack[-1])
            case "NEXT_BUFFER":
                stack.append(None)

    def _pop(self, count: int) -> list[Any]:
        return [self.stack.pop() for _ in range(count)][::-1]

    def _fill(self, values: list[Any], as_pairs: bool) -> None:
        target = self.stack[-1]
        if as_pairs and len(values) % 2:
            raise ValueError("a key without a value")
        if isinstance(target, Node):
            (target.pairs if as_pairs else target.items).extend(values)
        elif isinstance(target, list):
            target.extend(values)

    def _global(self, module: Any, name: Any) -> Global:
        if not isinstance(module, str) or not isinstance(name, str):
            raise ValueError("a name that is not text")
        module, name = module[:_LONGEST_NAME], name[:_LONGEST_NAME]
        # Protocol 2 uses Python 2's spellings, such as __builtin__.
        full = ".".join(NAME_MAPPING.get((module, name), (IMPORT_MAPPING.get(module, module), name)))
        self._names.add(full)
        return Global(full)
