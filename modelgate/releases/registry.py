"""The release layouts that modelgate knows. A new one is a module or a folder here, and a row."""

from modelgate.releases.diffusers.layout import DIFFUSERS
from modelgate.releases.hub.layout import HUB
from modelgate.releases.label_files import LABEL_FILES
from modelgate.releases.mlflow.layout import MLFLOW
from modelgate.releases.peft.layout import PEFT
from modelgate.releases.release import Release, Version
from modelgate.releases.saved_model import DEBUG_INFO
from modelgate.releases.sentence_transformers.layout import SENTENCE_TRANSFORMERS
from modelgate.releases.tensorflow_serving import TENSORFLOW_SERVING
from modelgate.releases.triton.layout import TRITON
from modelgate.sources.paths import join
from modelgate.sources.tree import Tree

# Where two describe the same setting, the later one's value holds.
RELEASES: list[Release] = [
    HUB,
    SENTENCE_TRANSFORMERS,
    DIFFUSERS,
    PEFT,
    DEBUG_INFO,
    TENSORFLOW_SERVING,
    TRITON,
    MLFLOW,
    LABEL_FILES,
]


def companions(tree: Tree, main: str) -> list[str]:
    """Returns the existing files that libraries save with a model, such as config.json and the tokenizer."""
    return [path for release in RELEASES for path in companions_in(release, tree, main)]


def companions_in(release: Release, tree: Tree, main: str) -> list[str]:
    return list(filter(tree.is_file, release.companions(tree, main)))


def models_described_by(tree: Tree, path: str) -> list[str]:
    """Returns the paths of the models that a config or tokenizer file, present or deleted, may belong to."""
    return [model for release in RELEASES for model in release.models(tree, path)]


def is_superseded(tree: Tree, main: str) -> bool:
    return any(release.is_superseded(tree, main) for release in RELEASES if release.is_superseded)


def version_of(tree: Tree, main: str) -> Version | None:
    """Returns a model's place in a server's folder of numbered versions, or None if it lies in none."""
    return next(filter(None, (release.version(tree, main) for release in RELEASES if release.version)), None)


def family_glob(tree: Tree, main: str) -> str | None:
    """Returns a glob for all the numbered versions of a model, such as `rank/*/model.onnx`, or None if it has none."""
    version = version_of(tree, main)
    return version and join(version.folder, "*", version.inner)
