"""A PyTorch file as a `Model`, if it is one."""

import re
from functools import cache, partial
from typing import Any

from modelgate.analysis.pickle_names import runs_code
from modelgate.core import display
from modelgate.core.errors import NotAModelError, ReadError
from modelgate.core.model import Model
from modelgate.formats.common.pickles.machine import PickledObject, Pickles
from modelgate.formats.common.pickles.source import CutPickleError, PickleError
from modelgate.formats.pytorch import storages
from modelgate.formats.pytorch.magic import LEGACY_KEYS, LEGACY_MAGIC
from modelgate.formats.pytorch.walk import Found, find_tensors
from modelgate.formats.pytorch.weights import to_weights
from modelgate.sources.files import File, MemoryFile
from modelgate.sources.paths import suffix

# What Hugging Face's Trainer keeps in rng_state.pth.
_RANDOM_STATE = re.compile(r"(python|numpy|cpu|cuda|xla|npu|xpu|mlu|musa|hpu)(\.\d+)*")
_ANY_DATA = (".bin", ".pkl", ".pickle")
_NAME_THE_WEIGHTS = "Name the file that holds the model's weights."


def read(file: File) -> Model:
    pickles, head = Pickles(file.size), file.head(128)
    if re.match(LEGACY_KEYS, head) and not re.match(LEGACY_MAGIC, head):
        raise ReadError(file.path, f"damaged: it starts with {head[:8].hex(' ')}, not with PyTorch's magic number")
    is_archive = not head.startswith((b"\x80", b"L", b"(", b"c"))
    is_bare = not is_archive and not re.match(LEGACY_MAGIC, head)
    try:
        loaded = (storages.load_archive if is_archive else storages.load_legacy)(file, pickles)
        found = list(find_tensors(loaded.roots.items(), cache(partial(_nested_storage, file.path, pickles))))
    except PickleError as error:
        cause = f"its pickle cannot be read: {error}"
        # It may still do harm before a loader fails on it, so the names are not lost with it.
        if unsafe := runs_code(pickles.contents()):
            cause += f". Before that it names {display.listing(unsafe, 10)}"
        ours = not is_bare or unsafe or any(name.startswith("torch.") for name in pickles.names)
        # What is left may be too little to name PyTorch, so the file's name decides.
        is_cut = isinstance(error, CutPickleError) and head[0] == 0x80 and suffix(file.path) not in _ANY_DATA
        raise (ReadError if ours or is_cut else NotAModelError)(file.path, cause) from error
    container = loaded.metadata["container"]
    contents = pickles.contents(refusal=_refusal(pickles.protocols, container))
    # A pickle that runs code is kept, tensors or not, for the rules to see. TorchScript may be code alone.
    if not (runs_code(contents) or container == "torchscript"):
        _require_a_model(file.path, found, is_bare)
    weights = to_weights(file.path, ((name, view, in_optimizer) for name, view, in_optimizer in found if view))
    uncounted = loaded.unread
    if absent := [tensor.name for tensor in found if tensor.view is None]:
        cause = f"the file has no values for {display.listing(absent)}, saved from the meta device"
        uncounted += (f"{cause}; load the weights before saving",)
    return Model(
        file.path,
        "pytorch",
        {file.path: file.size},
        weights,
        metadata=loaded.metadata | ({"pickled_paths": "\n".join(pickles.paths)} if pickles.paths else {}),
        uncounted_variables=uncounted,
        secrets=tuple(pickles.secrets),
        undecoded=loaded.code,
        builds_itself=container == "torchscript" or _is_a_module(loaded.roots.get("")),
        pickle=lambda: contents,
    )


def _is_a_module(root: Any) -> bool:
    """Says whether a whole `nn.Module` was saved, and not a mapping of tensors."""
    return (
        isinstance(root, PickledObject)
        and isinstance(root.state, PickledObject)
        and "_modules" in root.state.pairs[::2]
    )


def _refusal(protocols: set[int], container: str) -> str | None:
    """Returns why `torch.load`'s restricted unpickler refuses a file, if it does: it takes only protocols 2 and 3."""
    if container == "torchscript" or (protocols and protocols <= {2, 3}):
        return None
    return f"it uses pickle protocol {max(protocols) if protocols else '0 or 1'}, which torch.load refuses by default"


def _require_a_model(path: str, found: list[Found], is_bare: bool) -> None:
    # A bare pickle of NumPy arrays could be anything, and has nothing to do with PyTorch.
    if all(is_bare and tensor.view and tensor.view.is_array for tensor in found):
        raise NotAModelError(path, "this pickle holds no tensors", _NAME_THE_WEIGHTS)
    if all(_RANDOM_STATE.fullmatch(tensor.name) for tensor in found):
        raise NotAModelError(path, "this is the state of random number generators, not a model", _NAME_THE_WEIGHTS)


def _nested_storage(path: str, pickles: Pickles, content: str | bytes) -> Any:
    return storages.load_legacy(MemoryFile(path, storages.as_bytes(content)), pickles).roots[""]
