"""A PyTorch file as a `Model`, if it is one."""

import io
import re
import sys
from collections.abc import Iterable
from functools import cache, partial
from typing import Any

from modelgate.core import display
from modelgate.core.errors import NotAModelError, ReadError
from modelgate.core.model import Model, PickleContents
from modelgate.formats.common.pickles import CutPickleError, PickleError, Pickles
from modelgate.formats.pytorch import storages
from modelgate.formats.pytorch.magic import LEGACY_KEYS, LEGACY_MAGIC
from modelgate.formats.pytorch.walk import Found, find_tensors
from modelgate.formats.pytorch.weights import to_weights
from modelgate.sources.files import File
from modelgate.sources.paths import suffix

_PLAIN_DATA = re.compile(
    r"builtins\.(set|frozenset|dict|list|tuple|bytes|bytearray|int|float|complex|bool|str|slice|range|object)"
    r"|(collections|datetime|decimal|fractions|enum|array)\.\w+|pathlib\.(_local\.)?\w*Path|uuid\.UUID|re\._compile"
    r"|argparse\.Namespace|types\.SimpleNamespace|copyreg\._reconstructor|_codecs\.encode|typing\.[A-Z]\w*"
    # How Python 3.11 pickles an enum, and what a learning rate schedule holds.
    r"|builtins\.getattr|functools\.partial|math\.\w+"
)
# What Hugging Face's Trainer keeps in rng_state.pth.
_RANDOM_STATE = re.compile(r"(python|numpy|cpu|cuda|xla|npu|xpu|mlu|musa|hpu)(\.\d+)*")
_ANY_DATA = (".bin", ".pkl", ".pickle")
_NAME_THE_WEIGHTS = "Name the file that holds the model's weights."


def read(file: File) -> Model:
    pickles, head = Pickles(file.size), file.head(128)
    if LEGACY_KEYS.match(head) and not LEGACY_MAGIC.match(head):
        raise ReadError(file.path, f"damaged: it starts with {head[:8].hex(' ')}, not with PyTorch's magic number")
    is_archive = not head.startswith((b"\x80", b"L", b"(", b"c"))
    is_bare = not is_archive and not LEGACY_MAGIC.match(head)
    try:
        if is_archive:
            loaded = storages.load_archive(file, pickles)
        else:
            with file.open() as stream:
                loaded = storages.load_legacy(file.path, stream, file.size, file.chunks, pickles)
        found = list(find_tensors(loaded.roots.items(), cache(partial(_nested_storage, file.path, pickles))))
    except PickleError as error:
        cause = f"its pickle cannot be read: {error}"
        # It may still do harm before a loader fails on it, so the names are not lost with it.
        if foreign := sorted(name for name in pickles.names if not _is_expected(name)):
            cause += f". Before that it names {display.listing(_system_names(foreign) or foreign, 10)}"
        ours = not is_bare or _system_names(pickles.names) or any(name.startswith("torch.") for name in pickles.names)
        # What is left may be too little to name PyTorch, so the file's name decides.
        is_cut = isinstance(error, CutPickleError) and head[0] == 0x80 and suffix(file.path) not in _ANY_DATA
        raise (ReadError if ours or is_cut else NotAModelError)(file.path, cause) from error
    # A pickle that reaches into the system is kept, tensors or not, for the rules to see.
    if not _system_names(pickles.names):
        _require_a_model(file.path, found, is_bare)
    weights = to_weights(file.path, ((name, view, in_optimizer) for name, view, in_optimizer in found if view))
    uncounted = loaded.unread
    if absent := [each.name for each in found if each.view is None]:
        cause = f"the file has no values for {display.listing(absent)}, saved from the meta device"
        uncounted += (f"{cause}; load the weights before saving",)
    contents = PickleContents(tuple(sorted(pickles.names)), _refusal(pickles.protocols, loaded.metadata["container"]))
    return Model(
        file.path,
        "pytorch",
        {file.path: file.size},
        weights,
        metadata=loaded.metadata | ({"pickled_paths": "\n".join(pickles.paths)} if pickles.paths else {}),
        uncounted_variables=uncounted,
        pickle=lambda: contents,
    )


def _refusal(protocols: set[int], container: str) -> str | None:
    """`torch.load`'s restricted unpickler lacks the opcodes of every protocol but 2 and 3."""
    if container == "torchscript" or (protocols and protocols <= {2, 3}):
        return None
    return f"it uses pickle protocol {max(protocols) if protocols else '0 or 1'}, which torch.load refuses by default"


def _require_a_model(path: str, found: list[Found], is_bare: bool) -> None:
    # A bare pickle of NumPy arrays could be anything, and has nothing to do with PyTorch.
    if all(is_bare and each.view and each.view.is_array for each in found):
        raise NotAModelError(path, "this pickle holds no tensors", _NAME_THE_WEIGHTS)
    if all(_RANDOM_STATE.fullmatch(each.name) for each in found):
        raise NotAModelError(path, "this is the state of random number generators, not a model", _NAME_THE_WEIGHTS)


def _nested_storage(path: str, pickles: Pickles, content: str | bytes) -> Any:
    stream, chunks = io.BytesIO(storages.as_bytes(content)), storages.chunks_in_memory(content)
    return storages.load_legacy(path, stream, len(content), chunks, pickles).roots[""]


def _is_expected(name: str) -> bool:
    return name.startswith(("torch.", "__torch__.")) or _PLAIN_DATA.fullmatch(name) is not None


def _system_names(names: Iterable[str]) -> list[str]:
    """Returns those of Python's own library that are more than data: os.system, builtins.eval."""
    return [name for name in names if name.partition(".")[0] in sys.stdlib_module_names and not _is_expected(name)]
