"""What an `MLmodel` promises to clients, and where it contradicts its files or the model inside."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

from modelgate.analysis.companions import text_of
from modelgate.core import display, limits, secrets
from modelgate.core.description import Mismatch, Part
from modelgate.core.errors import ConfigError, ReadError
from modelgate.core.model import Model
from modelgate.core.options import yaml_parser
from modelgate.core.options.document import Node
from modelgate.core.served import Served, ServerDescription
from modelgate.core.tabular import minor_release
from modelgate.releases.mlflow import signature
from modelgate.sources import content
from modelgate.sources.paths import join, parent
from modelgate.sources.tree import Tree

_FAILS = "MLflow fails to load the model"
# The keys of a flavor that hold a path, or a mapping of paths.
_PATH_KEYS = ("data", "code", "env", "model_path", "pickled_model", "python_model", "model_data", "saved_model_dir")
# These differ with each save, or are compared in other ways.
_INCIDENTAL = frozenset(
    "signature saved_input_example_info model_uuid model_id model_size_bytes run_id utc_time_created "
    "artifact_path".split()
)
# Around a package's name, in pip's list and in conda's.
_LINE_START = r"""^[ \t]*(?:-[ \t]*)?["']?"""
_PINNED = r"(?:\[[^\]\n]*\])?[ \t]*={1,3}[ \t]*(\d+(?:\.\d+)*)"
_ENVIRONMENTS = ("requirements.txt", "conda.yaml")


class MlflowDescription(ServerDescription):
    def __init__(self, tree: Tree, model: Model, manifest: str) -> None:
        self._tree, self._model, self._path = tree, model, manifest
        self._folder, self._name = parent(manifest), posixpath.basename(manifest)
        self._fields: Mapping[str, Node] = {}
        self._served: Served | None = None
        self._problem = self._parse()

    def _parse(self) -> Mismatch | None:
        """Reads the file and its signature, and returns why that failed, if it did."""
        name = self._name
        try:
            file = self._tree.file(self._path)
            limits.require_within(file.path, "bytes", file.size, limits.CONFIG_BYTES)
            self._fields = yaml_parser.parse(file.head(file.size), name).fields
            if not self._at("flavors"):
                return Mismatch("flavors", f"{name} names no flavors, so it is cut or is something else", _FAILS)
            self._served = signature.parse(name, self._at("signature"))
        except ReadError as error:
            return Mismatch.of_unreadable(name, name, error)
        except ConfigError as error:
            return Mismatch(name, str(error).strip(), _FAILS)
        except ValueError as error:
            return Mismatch("signature", f"the signature in {name} does not parse: {error}", _FAILS)
        return None

    def _at(self, key: str) -> Mapping[str, Node]:
        return self._fields[key].fields if key in self._fields else {}

    def parts(self) -> Mapping[str, Part]:
        keys = {key: secrets.masked(value, key) for key, value in self._settings()}
        digest = content.of_text_file(self._tree.stored(self._path))
        return {self._name: Part(digest, keys, is_companion=True, is_needed=True)}

    def secrets(self) -> Iterator[str]:
        return (f"{key} in {self._name}" for key, value in self._settings() if secrets.has_secret(value, key))

    def _settings(self) -> Iterator[tuple[str, str]]:
        pending = [(key, node) for key, node in reversed(list(self._fields.items())) if key not in _INCIDENTAL]
        while pending:
            key, node = pending.pop()
            if node.fields:
                pending += ((f"{key}.{name}", inner) for name, inner in reversed(node.fields.items()))
            elif node.value is not None:
                yield key, node.spelling()

    def served(self) -> Served | None:
        return self._served

    def mismatches(self, read_values: bool) -> list[Mismatch] | None:
        # For a model that is not read, the file is checked by itself.
        if self._model.seems:
            return None
        if self._problem:
            return [self._problem]
        named = dict(self._named_paths())
        found = [mismatch for path, key in named.items() if (mismatch := self._absent(path, key))]
        # Another file of a model's name may lie in the folder, and code of the user's may stand before the model.
        is_loaded = any(
            f"{self._model.path}/".startswith(f"{join(self._folder, path)}/") for path in self._model_paths()
        )
        if self._served and is_loaded:
            found += signature.mismatches(self._served, self._model)
        return [*found, *self._other_versions()]

    def _model_paths(self) -> Iterator[str]:
        for name, flavor in self._at("flavors").items():
            if name != "python_function":
                yield from (node.text for key, node in flavor.fields.items() if key in _PATH_KEYS and node.text)

    def _named_paths(self) -> Iterator[tuple[str, str]]:
        """Yields each path that loading or serving opens, with the key that names it."""
        for flavor in self._at("flavors").values():
            for key in _PATH_KEYS:
                if node := flavor.fields.get(key):
                    yield from ((path.text, key) for path in (node, *node.fields.values()) if path.text)
            artifacts = flavor.fields["artifacts"].fields if "artifacts" in flavor.fields else {}
            for name, artifact in artifacts.items():
                if (path := artifact.fields.get("path")) and path.text:
                    yield path.text, f"artifact {display.shorten(name)}"

    def _absent(self, path: str, key: str) -> Mismatch | None:
        named = f"{self._name} names {display.shorten(path, 100)} as its {key}"
        if posixpath.isabs(path) or re.match(r"[A-Za-z][\w+]*:", path) or ".." in re.split(r"[\\/]", path):
            effect = f"{_FAILS} wherever that is not there"
            return Mismatch(path, f"{named}, which lies outside the model's folder", effect, doubtful=True)
        if self._exists(path):
            return None
        if "\\" in path and self._exists(path.replace("\\", "/")):
            return Mismatch(
                path, f"{named}, with a backslash", f"{_FAILS} anywhere but on Windows; write / in its place"
            )
        return Mismatch(
            path, f"{named}, which is missing", f"{_FAILS}; restore it, with its name in the same letter case"
        )

    def _exists(self, path: str) -> bool:
        """Says whether a path exists in exactly this spelling, as Linux requires."""
        folder = self._folder
        for name in (name for name in path.split("/") if name not in ("", ".")):
            if name not in self._tree.names(folder):
                return False
            folder = join(folder, name)
        return True

    def _other_versions(self) -> Iterator[Mismatch]:
        """Yields each library that the environment pins to another release than the one that wrote the pickle."""
        pickled_by = self._model.tabular.pickled_by if self._model.tabular else {}
        for package, written in pickled_by.items():
            pins = ((name, pin) for name in _ENVIRONMENTS if (pin := self._pin(name, package)))
            other = [(name, pin) for name, pin in pins if not f"{written}.".startswith(f"{pin}.")]
            for name, pin in sorted(other, key=lambda item: minor_release(item[1]) == minor_release(written))[:1]:
                message = f"{name} pins {package} {pin}, but {package} {display.shorten(written)} wrote the pickle"
                effect = "the server may fail to load it, or predict wrongly; pin the release that trained it"
                yield Mismatch(package, message, effect, doubtful=minor_release(pin) == minor_release(written))

    def _pin(self, name: str, package: str) -> str | None:
        """Returns the release of a package that a file of the environment asks for, such as `1.5.2` or `1.5`."""
        spelled = package.replace("-", "[-_.]")
        with suppress(ReadError):
            text = text_of(self._tree.file(join(self._folder, name)))
            pattern = rf"(?im){_LINE_START}{spelled}(?:-cpu)?{_PINNED}"
            return found[1] if (found := re.search(pattern, text)) else None
        return None
