"""An estimator in a pickle or a joblib file. Nothing that the pickle names is imported."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from modelgate.analysis.pickle_names import runs_code
from modelgate.core.errors import NotAModelError, ReadError
from modelgate.core.model import Model
from modelgate.formats.common.pickles import joblib
from modelgate.formats.common.pickles.machine import Pickles
from modelgate.formats.common.pickles.source import PickleError, PickleLimitError
from modelgate.formats.opaque import pickled as unread
from modelgate.formats.pytorch.magic import LEGACY_MAGIC
from modelgate.sources import session
from modelgate.sources.files import File

_HEAD_BYTES = 2**14
# scikit-learn's `utils` and `datasets` hold data sets.
_ESTIMATORS = r"(sklearn|imblearn)\.(?!utils|datasets|externals)|(xgboost|lightgbm|catboost)\.(sklearn|core|basic)"


def names_an_estimator(file: File, *, looks_throughout: bool) -> bool:
    """Says whether a pickle names a class of these libraries near its start or, with `looks_throughout`, anywhere."""
    source = joblib.source_of(file)
    with suppress(PickleError):
        source.has_more(_HEAD_BYTES)
    head = source.window()[0][:_HEAD_BYTES]
    if re.match(LEGACY_MAGIC, head) or b"torch._utils" in head:
        return False
    if re.search(_ESTIMATORS.encode(), head):
        return True
    contents = unread.contents(file) if looks_throughout else None
    return contents is not None and any(re.match(_ESTIMATORS, name) for name in contents.names)


def read(file: File) -> Model:
    """Raises NotAModelError for a pickle that is better described by the reader of unread models."""
    if file.is_remote and file.size > joblib.REMOTE_BYTES and not session.current().fetch:
        raise NotAModelError(file.path, "its pickle is too large to read without `--fetch`")
    pickles = Pickles.of_estimator(file.size)
    try:
        roots = list(_load(file, pickles))
    except PickleLimitError as error:
        raise NotAModelError(file.path, str(error)) from error
    except (PickleError, RecursionError) as error:
        # What it would run before it fails matters more than the damage.
        is_named = not pickles.names or any(re.match(_ESTIMATORS, name) for name in pickles.names)
        is_ours = is_named and not runs_code(pickles.contents())
        raise (ReadError if is_ours else NotAModelError)(
            file.path, f"its pickle is truncated or damaged: {error}"
        ) from error
    from modelgate.formats.sklearn import model

    contents = pickles.contents()
    try:
        found = model.from_objects(file, roots, contents.names)
    except ReadError as error:
        if runs_code(contents):
            raise NotAModelError(file.path, error.cause) from error
        raise
    return found.updated(pickle=lambda: contents, secrets=tuple(pickles.secrets))


def _load(file: File, pickles: Pickles) -> Iterator[Any]:
    """Yields the object of each pickle in the file."""
    source = joblib.source_of(file)
    read_array = partial(joblib.read_array, source, pickles)
    yield pickles.load(source, built=read_array)
    while source.has_more():
        try:
            yield pickles.load(source, built=read_array)
        except PickleError as error:
            # A loader stops after the first, so the model may be sound.
            raise PickleLimitError(f"after its first object, {error}") from error
