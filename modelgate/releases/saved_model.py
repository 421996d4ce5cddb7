"""The stack traces that TensorFlow can save beside a SavedModel's graph. Loading does not need them."""

from modelgate.releases.release import Release
from modelgate.sources.paths import join, parent

_NAME = "debug/saved_model_debug_info.pb"

DEBUG_INFO = Release(
    companions=lambda tree, main: [join(main, _NAME)] if tree.kind(main) == "folder" else [],
    models=lambda tree, path: [parent(parent(path))] if f"/{path}".endswith(f"/{_NAME}") else [],
)
