"""Pickled models: telling them from pickled data, and listing what they name. Nothing in them is run."""

import posixpath
import re
from typing import NamedTuple
from weakref import WeakKeyDictionary

from modelgate.analysis.pickle_names import runs_code
from modelgate.core import limits
from modelgate.core.model import PickleContents
from modelgate.formats.common.pickles import joblib
from modelgate.formats.common.pickles.machine import Pickles, SkippedTooMuchError
from modelgate.formats.common.pickles.names import PICKLES
from modelgate.formats.common.pickles.source import PickleError, PickleLimitError
from modelgate.formats.opaque.kinds import Family
from modelgate.sources import session
from modelgate.sources.files import File

_PIECE_BYTES = 2**16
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
_MODEL_NAME = re.compile(r"(.*[_.-])?(model|weights|params|checkpoint|classifier)([_-]?v?\d+)?")


class _Walk(NamedTuple):
    contents: PickleContents
    # Whether it is certainly a pickle: it starts as one of the binary protocols does, or it was read to its end.
    is_certain: bool
    # Whether modelgate, and not damage, is why it was not read to its end.
    is_over_limit: bool = False


# Several stages ask about one file, and a walk takes as long as its opcodes do.
_walks: WeakKeyDictionary[File, _Walk] = WeakKeyDictionary()


def kind_of(file: File) -> Family | None:
    """Returns which library's model a pickle holds, or None if it holds plain data or is no pickle."""
    name, walk = posixpath.basename(file.path).lower(), _walked(file)
    names = [name for name in walk.contents.names if not name.startswith(_NOT_MODELS)]
    for start, title in _LIBRARIES.items():
        if any(imported.startswith(start) for imported in names) and walk.is_certain:
            return Family(f"{title} in a pickle")
    # Lines of text can pass for a name, though hardly for a call.
    if any(walk.is_certain or imported in walk.contents.called for imported in runs_code(walk.contents)):
        return Family("a pickle that runs code")
    if ".joblib" in name and walk.contents.unread and not walk.contents.names and joblib.is_compressed(file):
        return Family("a compressed joblib file")
    if not (walk.is_certain and name.endswith(PICKLES)):
        return None
    if walk.is_over_limit:
        return Family("a pickle")
    is_a_table = any(imported.startswith(("pandas.", "polars.", "pyarrow.")) for imported in names)
    is_named = _MODEL_NAME.fullmatch(name.partition(".")[0])
    return Family("a model in a pickle") if names and is_named and not is_a_table else None


def contents(file: File) -> PickleContents | None:
    """Returns what a pickle names and calls, or None if the file is no pickle."""
    walk = _walked(file)
    may_be_one = (
        walk.is_certain or walk.contents.called or (joblib.is_compressed(file) and ".joblib" in file.path.lower())
    )
    return walk.contents if may_be_one else None


def _walked(file: File) -> _Walk:
    if file not in _walks:
        try:
            _walks[file] = _walk(file, skips_batches=file.size > _PIECE_BYTES)
        except SkippedTooMuchError:
            _walks[file] = _walk(file, skips_batches=False)
    return _walks[file]


def _walk(file: File, skips_batches: bool) -> _Walk:
    pickles, finished = Pickles(file.size, skips_blobs=True, skips_batches=skips_batches), 0
    source = joblib.source_of(file)
    is_partial = file.is_remote and not session.current().fetch
    source.allowance = joblib.REMOTE_BYTES if is_partial else limits.unpacked_archive(file.size)
    try:
        while source.has_more():
            pickles.load(source, built=lambda node: joblib.skip_array(node, source, pickles))
            finished += 1
    except PickleLimitError as error:
        remedy = "pass `--fetch`" if is_partial else "save it in another format, or exclude it if it is no model"
        return _Walk(pickles.contents(unread=f"{error}; {remedy}"), is_certain=True, is_over_limit=True)
    except (PickleError, RecursionError) as error:
        unread = f"{error}; save the model again, or in a format without pickles"
        return _Walk(pickles.contents(unread=unread), bool(pickles.protocols or (finished and pickles.called)))
    return _Walk(pickles.contents(), finished > 0)
