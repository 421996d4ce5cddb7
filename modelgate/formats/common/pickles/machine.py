"""A pickle as plain data. Nothing that it names is imported or called, and nothing in it is hashed or compared.

`pickle.Unpickler` with stand-in classes would not do: a memo index or a nested key can exhaust or crash it.
"""

from __future__ import annotations

import re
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
    "FLOAT BINFLOAT STRING BINSTRING SHORT_BINSTRING UNICODE BINUNICODE SHORT_BINUNICODE BINUNICODE8 BINBYTES "
    "SHORT_BINBYTES BINBYTES8 BYTEARRAY8 BININT BININT1 BININT2 NONE".split()
)
_TUPLE_SIZES = {"EMPTY_TUPLE": 0, "TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}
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
        # The keys under which it holds a token or a password, and the string that was read last.
        self.secret_keys: dict[str, None] = {}
        self._last_text = ""
        self._skips_blobs, self._skips_batches = skips_blobs, skips_batches
        self._bytes_left = limits.unpacked_structure(file_size)
        self._opcodes_left = limits.PICKLE_OPCODES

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
            code, argument = next_opcode(source, self._skips_blobs)
            self._opcodes_left -= 1
            if self._opcodes_left < 0:
                raise PickleLimitError(f"it has over {limits.PICKLE_OPCODES:,} opcodes, modelgate's limit")
            if code == "MARK" and self._skips_batches and (memo_writes := source.skip_batch()) is not None:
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
            elif built and code == "BUILD" and isinstance(machine.stack[-1], PickledObject):
                built(machine.stack[-1])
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
            self.secret_keys[masked(key)] = None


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

    def step(self, code: str, argument: Any) -> None:
        stack = self.stack
        if code in _LITERALS:
            stack.append(argument)
        elif code in ("BINPUT", "LONG_BINPUT", "PUT", "MEMOIZE"):
            if argument is not None and argument >= 2**32:
                raise ValueError(code)
            self._has_indices |= argument is not None
            self._memo[len(self._memo) + self._skipped if argument is None else argument] = stack[-1]
        elif code in ("BINGET", "LONG_BINGET", "GET"):
            stack.append(self._memo.get(argument, _SKIPPED) if self._skipped else self._memo[argument])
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
            self.stack.append(self._call(marked[0], tuple(marked[1:])))
        elif code != "POP_MARK":
            if code == "DICT":
                self.stack.append(PickledObject("builtins.dict"))
            self._fill(marked, as_pairs=code in ("DICT", "SETITEMS"))

    def _step_rare(self, code: str, argument: Any, stack: list[Any]) -> None:
        match code:
            case "REDUCE":
                stack.append(self._call(*self._pop(2)))
            case "NEWOBJ":
                stack.append(call(*self._pop(2)))
            case "NEWOBJ_EX":
                function, arguments, keywords = self._pop(3)
                stack.append(call(function, (arguments, keywords)))
            case "NEWTRUE" | "NEWFALSE":
                stack.append(code == "NEWTRUE")
            case "BINPERSID" | "PERSID":
                stack.append(self._persistent(stack.pop() if argument is None else argument))
            case "EMPTY_DICT":
                stack.append(PickledObject("builtins.dict"))
            case "EMPTY_LIST" | "EMPTY_SET":
                stack.append([])
            case "APPEND" | "SETITEM":
                self._fill(self._pop(1 if code == "APPEND" else 2), as_pairs=code == "SETITEM")
            case "BUILD":
                state = stack.pop()
                if isinstance(stack[-1], PickledObject):
                    stack[-1].state = state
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
