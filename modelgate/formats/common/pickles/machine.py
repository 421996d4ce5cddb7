"""A pickle as plain data. Nothing that it names is imported or called, and nothing in it is hashed or compared.

`pickle.Unpickler` with stand-in classes would not do: a memo index or a nested key can exhaust or crash it.
"""

from __future__ import annotations

import re
import struct
import sys
import warnings
from _compat_pickle import IMPORT_MAPPING, NAME_MAPPING
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from modelgate.analysis.pickle_names import COMPUTED
from modelgate.core import limits
from modelgate.core.model import PickleContents
from modelgate.core.secrets import has_secret, masked
from modelgate.formats.common.pickles.source import (
    BLOB_HEAD_BYTES,
    CutPickleError,
    PickleError,
    PickleLimitError,
    Source,
    next_opcode,
)

_LITERALS = frozenset(
    "FLOAT STRING BINSTRING SHORT_BINSTRING UNICODE BINUNICODE SHORT_BINUNICODE BINUNICODE8 BINBYTES "
    "SHORT_BINBYTES BINBYTES8 BYTEARRAY8".split()
)
# The opcodes of `step_common`, by their byte.
_BINGET, _LONG_BINGET, _MEMOIZE, _BININT1, _MARK, _EMPTY_DICT, _SETITEMS, _TUPLE = b"hj\x94K(}ut"
_NEWOBJ, _REDUCE, _BUILD = b"\x81Rb"
_PUTS = b"qr"
_CONSTANTS = dict(zip(b"N\x88\x89)", (None, True, False, ()), strict=True))
_NUMBERS = dict(zip(b"GJMjqr", map(struct.Struct, (">d", "<i", "<H", "<I", "B", "<I")), strict=True))
_TUPLE_SIZES = dict(zip(b"\x85\x86\x87", (1, 2, 3), strict=True))
_LONGEST_NAME = 500
_ABSOLUTE_PATH = re.compile(r"(?<![\w/.:])(?:/\w+/|[A-Za-z]:[\\/])[^\x00-\x1f\"']{1,200}")
_MOST_PATHS = 100
# What cloudpickle and dill call to get a type, which they then call in turn.
_TYPE_MAKERS = ("._builtin_type", "._load_type", "._make_skeleton_enum", "._make_skeleton_class", "._create_type")
# Stands for an entry of the memo that lies in a skipped batch.
_SKIPPED = object()


class Global:
    """A class, a function or a constant, by name."""

    __slots__ = ("name",)

    def __init__(self, name: str) -> None:
        self.name = name


class PickledObject:
    """A stand-in for the object that a call in a pickle would return, with all that is put into it.

    A dict is one too.
    """

    __slots__ = ("arguments", "items", "name", "pairs", "state")

    def __init__(self, name: str, arguments: tuple[Any, ...] = ()) -> None:
        self.name, self.arguments = name, arguments
        self.items: list[Any] = []
        # Keys and values, alternating.
        self.pairs: list[Any] = []
        self.state: Any = None

    def fields(self) -> dict[str, Any]:
        """Returns the values of a dict whose keys are text."""
        pairs = iter(self.pairs)
        return {key: value for key, value in zip(pairs, pairs, strict=True) if type(key) is str}


def call(function: Any, arguments: Any) -> PickledObject:
    given = arguments if isinstance(arguments, tuple) else (arguments,)
    return PickledObject(function.name, given) if isinstance(function, Global) else PickledObject("", (function, given))


class Pickles:
    """The pickles of one file. They share a budget, and `names` grows even when one cannot be finished."""

    def __init__(self, file_size: int, *, skips_blobs: bool = False, skips_batches: bool = False) -> None:
        """Prepares to read a file's pickles without running them.

        `skips_blobs` cuts long strings short, and `skips_batches` drops long lists.
        """
        self.names: set[str] = set()
        # The names that loading calls. It only refers to the others, or makes objects of them without a call.
        self.called: set[str] = set()
        self.protocols: set[int] = set()
        # The first absolute paths in its strings, such as those of a training run's arguments.
        self.paths: dict[str, None] = {}
        # The places where it holds a token or a password, and the string that was read last.
        self.secrets: dict[str, None] = {}
        self._last_text = ""
        self._skips_blobs, self._skips_batches = skips_blobs, skips_batches
        self._bytes_left = limits.unpacked_structure(file_size)
        self._most_opcodes = self.opcodes_left = limits.PICKLE_OPCODES

    @staticmethod
    def of_estimator(file_size: int) -> Pickles:
        """Prepares to read a model whose pickle holds all its values, and an object for each of its trees."""
        pickles = Pickles(file_size)
        pickles._bytes_left = min(limits.unpacked_archive(file_size), limits.ENSEMBLE_BYTES)
        pickles._most_opcodes = pickles.opcodes_left = limits.estimator_opcodes(file_size)
        return pickles

    def contents(self, *, refusal: str | None = None, unread: str | None = None) -> PickleContents:
        return PickleContents(tuple(sorted(self.names | self.called)), frozenset(self.called), refusal, unread)

    def load(
        self,
        source: Source,
        persistent: Callable[[Any], Any] = lambda key: None,
        built: Callable[[PickledObject], None] | None = None,
    ) -> Any:
        """Parses the next pickle into inert stand-ins, importing and calling nothing. Raises PickleError.

        `persistent` turns the ids of objects stored elsewhere into values. `built` gets each finished object.
        """
        start = source.tell()
        if not self._skips_blobs:
            source.allowance = self._bytes_left
        try:
            # pickletools warns of bad escapes in the oldest protocol.
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                return self._run(source, _Machine(self, persistent), built)
        except (ValueError, LookupError) as error:
            raise PickleError(f"it is malformed, after {source.tell() - start:,} bytes") from error
        except CutPickleError as error:
            raise CutPickleError(f"{error}, after {source.tell() - start:,} bytes") from error
        finally:
            self._bytes_left -= source.tell() - start

    def scan(self, source: Source) -> str | None:
        """Records the globals in all the pickles that follow.

        Returns the error text if one is malformed, or else None.
        """
        try:
            while source.has_more():
                self.load(source)
        except PickleError as error:
            return str(error)
        return None

    def _run(self, source: Source, machine: _Machine, built: Callable[[PickledObject], None] | None) -> Any:
        frame_end = 0
        while True:
            machine.step_common(source, built, self._skips_batches)
            self.opcodes_left -= 1
            if self.opcodes_left < 0:
                raise PickleLimitError(f"it has over {self._most_opcodes:,} opcodes, modelgate's limit")
            code, argument = next_opcode(source, self._skips_blobs)
            if code == "MARK" and (memo_writes := source.skip_batch()) is not None:
                machine.note_skipped(memo_writes)
                continue
            machine.step(code, argument)
            if code == "STOP":
                if not source.has_more(frame_end - source.tell()):
                    raise CutPickleError("its last frame is cut")
                return machine.stack.pop()
            if code == "PROTO":
                self.protocols.add(argument)
            elif code == "FRAME":
                frame_end = source.tell() + argument
            elif isinstance(argument, str) and len(argument) < 2**16 and not self._skips_blobs:
                self._note_text(argument)

    def note_call(self, function: Any, arguments: tuple[Any, ...]) -> None:
        """Records that a pickle calls a function, and any function that a known wrapper would call in turn."""
        match function, arguments:
            case Global(name="torch._tensor._rebuild_from_type" | "torch._tensor._rebuild_from_type_v2"), (
                inner,
                _,
                tuple() as given,
                *_,
            ):
                self.note_call(inner, given)
            case Global(name="copyreg._reconstructor"), (_, Global() as base, *_):
                self.called.add(base.name)
            case Global(name="torch.storage._load_from_bytes"), _:
                self._note_nested(arguments)
        if isinstance(function, Global):
            self.called.add(function.name)
        elif not (isinstance(function, PickledObject) and function.name.endswith(_TYPE_MAKERS)):
            self.called.add(COMPUTED)

    def _note_nested(self, arguments: tuple[Any, ...]) -> None:
        """Records the pickles nested in a tensor's bytes.

        `pickle.dump` of a tensor stores a whole legacy file: five short pickles, and then the values.
        """
        match arguments:
            case (bytes() | str() as content,) | (
                PickledObject(name="_codecs.encode", arguments=(str() as content, *_)),
            ):
                head = content[:BLOB_HEAD_BYTES]
                source = Source(iter([head.encode("latin-1", "replace") if isinstance(head, str) else head]))
                with suppress(PickleError):
                    for _ in range(5):
                        self.load(source)
                    return
        self.called.add(COMPUTED)

    def _note_text(self, text: str) -> None:
        if len(self.paths) < _MOST_PATHS and ("/" in text or "\\" in text) and (found := _ABSOLUTE_PATH.search(text)):
            self.paths[found[0]] = None
        # In a mapping, a value follows its key.
        key, self._last_text = self._last_text[:100], text
        if has_secret(text, key):
            self.secrets[f"its pickle, after {masked(key)}"] = None


class SkippedTooMuchError(Exception):
    """A name or a call depends on an item of a batch that was skipped, so the pickle must be read in full."""


class _Machine:
    """The stack and the memo of one pickle."""

    def __init__(self, pickles: Pickles, persistent: Callable[[Any], Any]) -> None:
        self.stack: list[Any] = []
        self._pickles, self._persistent = pickles, persistent
        # How many entries skipped batches added to the memo; and whether any opcode chose an entry's index itself.
        self._skipped, self._has_indices = 0, False
        self._below: list[list[Any]] = []
        self._memo: dict[int, Any] = {}

    def note_skipped(self, memo_writes: list[bytes]) -> None:
        self._skipped += len(memo_writes)
        self._has_indices |= memo_writes.count(b"\x94") < len(memo_writes)

    def step_common(self, source: Source, built: Callable[[PickledObject], None] | None, stops_at_marks: bool) -> None:
        """Executes the opcodes that a pickle mostly consists of, up to another one or to the limit.

        A forest has a million of them, so this loop reads the buffer itself, and tests for the most frequent first.
        """
        stack, memo, absent = self.stack, self._memo, self._absent_from_memo
        source.require_opcode()
        buffer, at, last = source.window()
        left = self._pickles.opcodes_left
        while left > 0:
            left -= 1
            if at > last:
                source.move_to(at)
                source.require_opcode()
                buffer, at, last = source.window()
            code = buffer[at]
            at += 1
            if code == _BINGET:
                index = buffer[at]
                stack.append(memo[index] if index in memo else absent())
                at += 1
            elif code == _MEMOIZE:
                memo[len(memo) + self._skipped] = stack[-1]
            elif code == _BININT1:
                stack.append(buffer[at])
                at += 1
            elif code in _CONSTANTS:
                stack.append(_CONSTANTS[code])
            elif code in _NUMBERS:
                layout = _NUMBERS[code]
                (number,) = layout.unpack_from(buffer, at)
                at += layout.size
                if code == _LONG_BINGET:
                    stack.append(memo[number] if number in memo else absent())
                elif code in _PUTS:
                    memo[number], self._has_indices = stack[-1], True
                else:
                    stack.append(number)
            elif code == _MARK and not stops_at_marks:
                self._below.append(stack)
                stack = self.stack = []
            elif code in _TUPLE_SIZES:
                if len(stack) < (size := _TUPLE_SIZES[code]):
                    raise ValueError("a tuple without its items")
                stack[-size:] = (tuple(stack[-size:]),)
            elif code == _EMPTY_DICT:
                stack.append(PickledObject("builtins.dict"))
            elif code == _SETITEMS:
                marked, stack = stack, self._below.pop()
                self.stack = stack
                self._fill(marked, as_pairs=True)
            elif code == _TUPLE:
                marked, stack = stack, self._below.pop()
                self.stack = stack
                stack.append(tuple(marked))
            elif code in (_NEWOBJ, _REDUCE):
                arguments = stack.pop()
                stack[-1] = call(stack[-1], arguments) if code == _NEWOBJ else self._call(stack[-1], arguments)
            elif code == _BUILD:
                state = stack.pop()
                if isinstance(target := stack[-1], PickledObject):
                    target.state = state
                    if built:
                        # It may read on, as joblib does to get an array's bytes.
                        source.move_to(at)
                        self._pickles.opcodes_left = left
                        built(target)
                        left = self._pickles.opcodes_left
                        buffer, at, last = source.window()
            else:
                source.move_to(at - 1)
                left += 1
                break
        self._pickles.opcodes_left = left

    def _absent_from_memo(self) -> object:
        if not self._skipped:
            raise ValueError("an entry that the memo does not have")
        return _SKIPPED

    def step(self, code: str, argument: Any) -> None:
        """Executes one of the opcodes that `step_common` leaves."""
        stack = self.stack
        if code in _LITERALS:
            stack.append(argument)
        elif code == "PUT":
            if argument >= 2**32:
                raise ValueError(code)
            self._memo[argument], self._has_indices = stack[-1], True
        elif code == "GET":
            stack.append(self._memo[argument] if argument in self._memo else self._absent_from_memo())
        elif code == "MARK":
            self._below.append(stack)
            self.stack = []
        elif code in ("LIST", "FROZENSET", "DICT", "APPENDS", "ADDITEMS", "POP_MARK", "OBJ"):
            self.stack = self._below.pop()
            self._use_marked(code, stack)
        else:
            self._step_rare(code, argument, stack)

    def _use_marked(self, code: str, marked: list[Any]) -> None:
        if code in ("FROZENSET", "LIST"):
            self.stack.append(marked if code == "LIST" else tuple(marked))
        elif code == "OBJ":
            self.stack.append(self._call(marked[0], tuple(marked[1:])))
        elif code != "POP_MARK":
            if code == "DICT":
                self.stack.append(PickledObject("builtins.dict"))
            self._fill(marked, as_pairs=code == "DICT")

    def _step_rare(self, code: str, argument: Any, stack: list[Any]) -> None:
        match code:
            case "NEWOBJ_EX":
                function, arguments, keywords = self._pop(3)
                stack.append(call(function, (arguments, keywords)))
            case "BINPERSID" | "PERSID":
                stack.append(self._persistent(stack.pop() if argument is None else argument))
            case "EMPTY_LIST" | "EMPTY_SET":
                stack.append([])
            case "APPEND" | "SETITEM":
                self._fill(self._pop(1 if code == "APPEND" else 2), as_pairs=code == "SETITEM")
            case "GLOBAL" | "INST":
                named = self._global(*argument.split(" ", 1))
                if code == "INST":
                    self.stack = self._below.pop()
                self.stack.append(self._call(named, tuple(stack)) if code == "INST" else named)
            case "STACK_GLOBAL":
                if self._skipped and (self._has_indices or any(part is _SKIPPED for part in stack[-2:])):
                    raise SkippedTooMuchError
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

    def _call(self, function: Any, arguments: Any) -> Global | PickledObject:
        if function is _SKIPPED:
            raise SkippedTooMuchError
        self._pickles.note_call(function, arguments if isinstance(arguments, tuple) else (arguments,))
        match function, arguments:
            # The older protocols reach a class's members in this way.
            case Global(name="builtins.getattr"), (Global(name=owner), str() as member):
                return self._global(owner, member)
        return call(function, arguments)

    def _pop(self, count: int) -> list[Any]:
        return [self.stack.pop() for _ in range(count)][::-1]

    def _fill(self, values: list[Any], as_pairs: bool) -> None:
        target = self.stack[-1]
        if as_pairs and len(values) % 2:
            raise ValueError("a key without a value")
        if isinstance(target, PickledObject):
            (target.pairs if as_pairs else target.items).extend(values)
        elif isinstance(target, list):
            target.extend(values)

    def _global(self, module: Any, name: Any) -> Global:
        if not isinstance(module, str) or not isinstance(name, str):
            raise ValueError("a name that is not text")
        module, name = module[:_LONGEST_NAME], name[:_LONGEST_NAME]
        # Protocol 2 uses Python 2's spellings, such as __builtin__.
        full = ".".join(NAME_MAPPING.get((module, name), (IMPORT_MAPPING.get(module, module), name)))
        # A dotted name can reach another module through one that imports it, as in `torch.serialization.os.system`.
        full = name if "." in name and name.partition(".")[0] in sys.stdlib_module_names else full
        self._pickles.names.add(full)
        return Global(full)
