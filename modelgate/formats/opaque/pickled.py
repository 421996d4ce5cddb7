"""Pickled models: telling them from pickled data, and listing what they name. Nothing in them is run."""

import bz2
import io
import lzma
import math
import posixpath
import re
import zlib
from typing import IO, Any

from modelgate.core import limits
from modelgate.core.model import PickleContents
from modelgate.formats.common.parsing import is_sizes
from modelgate.formats.common.pickles import Node, PickleError, Pickles
from modelgate.formats.opaque.kinds import PICKLES, Kind
from modelgate.sources.files import File

_WINDOW = 2**17
_LZ4 = b"\x04\x22\x4d\x18"
# A module and a name, as protocols 0 to 3 spell them, and as the later ones do.
_GLOBAL = re.compile(
    rb"c([A-Za-z_][\w.]{0,200})\n([\w.]{1,200})\n|\x8c.([A-Za-z_][\w.]{0,200})\x94?\x8c.([\w.]{1,200})\x94?\x93", re.S
)
# By the start of a name. The first that a pickle has gives its title.
_LIBRARIES = {
    "xgboost.": "an XGBoost model",
    "lightgbm.": "a LightGBM model",
    "catboost.": "a CatBoost model",
    "sklearn.": "a scikit-learn model",
    "imblearn.": "a scikit-learn model",
    "statsmodels.": "a statsmodels model",
    "prophet.": "a Prophet model",
    "gensim.models.": "a Gensim model",
    "keras.": "a Keras model",
    "flax.": "a Flax checkpoint",
    "mlflow.": "an MLflow model",
    "cloudpickle.": "code saved by cloudpickle",
    "dill._dill._create_function": "code saved by dill",
}
# These hold data sets.
_NOT_MODELS = ("sklearn.utils.", "sklearn.datasets.")
_RUNS_CODE = re.compile(r"(posix|nt|os|subprocess)\.(?!stat|PathLike).*|(builtins|__builtin__)\.(eval|exec|__import__)")
_MODEL_NAME = re.compile(r"(.*[_.-])?(model|weights|params|checkpoint|classifier)([_-]?v?\d+)?")


def kind_of(file: File) -> Kind | None:
    """Only the two ends are searched, so that a large data frame costs no more than a small one."""
    name, head = posixpath.basename(file.path).lower(), file.head(_WINDOW)
    if head.startswith(_LZ4):
        return Kind("a compressed joblib file") if ".joblib" in name else None
    content = _unpacked(unpacker, head, _WINDOW) if (unpacker := _unpacker(head)) else None
    # bzip2 gives nothing before the end of a block, which may be cut off or lie further on.
    if content == b"" and ".joblib" in name:
        return Kind("a compressed joblib file")
    content = head + file.tail(min(_WINDOW, file.size - len(head))) if content is None else content
    names = {b".".join(filter(None, parts)).decode() for parts in _GLOBAL.findall(content)}
    names = {each for each in names if not each.startswith(_NOT_MODELS)}
    for start, title in _LIBRARIES.items():
        if any(each.startswith(start) for each in names):
            return Kind(f"{title} in a pickle")
    if not name.endswith(PICKLES):
        return None
    if any(map(_RUNS_CODE.fullmatch, names)):
        return Kind("a pickle that runs code")
    is_a_table = any(each.startswith(("pandas.", "polars.", "pyarrow.")) for each in names)
    is_named = _MODEL_NAME.fullmatch(name.partition(".")[0])
    return Kind("a model in a pickle") if names and is_named and not is_a_table else None


def contents(file: File) -> PickleContents | None:
    """Returns None if the file is no pickle."""
    head, pickles = file.head(_WINDOW), Pickles(file.size)
    if head.startswith(_LZ4):
        return PickleContents(unread="it is compressed with LZ4; save it with another compressor")
    most = limits.unpacked_structure(file.size)
    unpacker = _unpacker(head)
    is_packed = unpacker is not None
    content = _unpacked(unpacker, file.head(most), most) if is_packed else head
    if is_packed and not content:
        return PickleContents(unread="it does not unpack; restore it, or save the model again")
    if not re.match(rb"\x80[\2-\5]|\(*c[\w.]+\n|\([dl]p\d", content):
        return None
    unread = "its compressed content ends too soon; restore it" if is_packed and not unpacker.eof else None
    with io.BytesIO(content) if is_packed else file.open() as stream:
        end = len(content) if is_packed else file.size
        try:
            while stream.tell() < end:
                pickles.load(stream, end, built=lambda node: _skip_array(node, stream, end, pickles))
        except (PickleError, RecursionError) as error:
            cause = f"it unpacks to over {most:,} bytes" if len(content) >= most else error
            unread = f"{cause}; save the model again, or in a format without pickles"
    return PickleContents(tuple(sorted(pickles.names)), unread=unread)


def _unpacker(head: bytes) -> Any:
    """Returns None unless the file is compressed in one of joblib's ways."""
    if head.startswith((b"\x78", b"\x1f\x8b")):
        return zlib.decompressobj(zlib.MAX_WBITS | 32)
    if head.startswith(b"BZh"):
        return bz2.BZ2Decompressor()
    return (
        lzma.LZMADecompressor(memlimit=limits.STRUCTURE_BYTES) if head.startswith((b"\xfd7zXZ", b"\x5d\0\0")) else None
    )


def _unpacked(unpacker: Any, content: bytes, most: int) -> bytes:
    try:
        return bytes(unpacker.decompress(content, most))
    except (zlib.error, OSError, lzma.LZMAError):
        return b""


def _skip_array(node: Node, stream: IO[bytes], end: int, pickles: Pickles) -> None:
    """joblib writes an array's bytes into the pickle, straight after the object that describes them."""
    if not node.name.endswith("joblib.numpy_pickle.NumpyArrayWrapper") or not isinstance(node.state, Node):
        return
    pairs = node.state.pairs
    fields = {key: value for key, value in zip(pairs[::2], pairs[1::2], strict=True) if isinstance(key, str)}
    match fields.get("dtype"), fields.get("shape"):
        case Node(arguments=(str(code), *_), state=(_, _, _, _, _, int(size), _, int(flags), *_)), shape if is_sizes(
            shape
        ) and re.fullmatch(r"[A-Za-z]\d{1,9}", code):
            if flags & 1:
                # Objects are a pickle of their own.
                pickles.load(stream, end)
                return
            padding = int.from_bytes(stream.read(1), "little") if fields.get("numpy_array_alignment_bytes") else 0
            length = padding + math.prod(shape) * (size if size >= 0 else int(code[1:]))
            stream.seek(min(stream.tell() + length, end))
        case _:
            raise PickleError("one of its arrays is malformed")
