"""What a `config.pbtxt` promises to clients, and where it contradicts itself, its files or a model that it serves."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from google.protobuf import text_format

from modelgate.analysis.companions import labels_in
from modelgate.core import secrets
from modelgate.core.description import Labels, Mismatch, Part
from modelgate.core.model import Model, Port
from modelgate.core.served import Served, ServedPort, ServerDescription
from modelgate.releases.release import Version
from modelgate.releases.triton import backends, ensemble, files, settings, tensors
from modelgate.releases.triton import config as configs
from modelgate.releases.triton.folders import CONFIG, model_name, versions_in
from modelgate.sources import content
from modelgate.sources.paths import join, parent
from modelgate.sources.tree import Tree


class TritonDescription(ServerDescription):
    def __init__(
        self, tree: Tree, model: Model, folder: str, version: Version | None, label_files: Sequence[str]
    ) -> None:
        """Describes a model in a version's folder or, without a `version`, the config by itself."""
        self._tree, self._model, self._folder, self._label_files = tree, model, folder, label_files
        self._version = None if posixpath.basename(model.path) == CONFIG else version
        self._config, self._problem = tree.once(configs.parse, folder)
        self._present = versions_in(tree, folder)

    def parts(self) -> Mapping[str, Part]:
        digest = content.of_text_file(self._tree.stored(join(self._folder, CONFIG)))
        keys = {key: secrets.masked(value, key) for key, value in self._settings()}
        return {CONFIG: Part(digest, keys, is_companion=True)}

    def secrets(self) -> Iterator[str]:
        return (f"{key} in {CONFIG}" for key, value in self._settings() if secrets.has_secret(value, key))

    def _settings(self) -> Iterator[tuple[str, str]]:
        """Yields the config's settings on one line each. Its tensors are left to `served`."""
        if self._config is None:
            return
        for field, value in self._config.ListFields():
            if field.name == "parameters":
                yield from ((f"parameters.{key}", value[key].string_value) for key in sorted(value))
            elif field.name not in ("input", "output"):
                alone = type(self._config)(**{field.name: value})
                text = text_format.MessageToString(alone, as_one_line=True)
                yield field.name, text.removeprefix(field.name).removeprefix(":").strip()

    def labels(self) -> Labels | None:
        named = (join(self._folder, tensor.label_filename) for tensor in self._config.output) if self._config else ()
        path = next((path for path in named if path in self._label_files), None)
        return Labels(posixpath.basename(path), labels_in(self._tree.file(path)), is_companion=True) if path else None

    def served(self) -> Served | None:
        config = self._config
        if config is None:
            return None

        def port(tensor: Any, is_optional: bool = False) -> ServedPort:
            sizes = configs.with_batch(tensor.dims, config.max_batch_size > 0)
            shape = tuple(None if size == configs.ANY_SIZE else size for size in sizes)
            # Without both sides, it depends on the model whether Triton adds a batch.
            is_known = tensor.dims and (config.max_batch_size or (config.input and config.output))
            return ServedPort(tensor.name, configs.dtype_of(tensor), shape if is_known else None, is_optional)

        inputs = tuple(port(tensor, tensor.optional) for tensor in config.input)
        outputs = tuple(map(port, config.output)) or self._all_outputs()
        return Served(CONFIG, inputs or None, outputs or None, largest_batch=config.max_batch_size or None)

    def _all_outputs(self) -> tuple[ServedPort, ...]:
        """Returns the outputs that Triton serves if the config lists none."""
        return tuple(ServedPort(port.names[0]) for port in self._model.outputs or ())

    def mismatches(self, read_values: bool) -> list[Mismatch] | None:
        # For a model that is not read, the config is checked by itself.
        if self._model.seems:
            return None
        is_newest = self._version is None or self._version.number == max(self._present, default=None)
        found = [self._problem] if self._problem and is_newest else []
        if self._config is None:
            return found
        first = self._tree.names(join(self._folder, str(min(self._present, key=str)))) if self._present else ()
        backend = backends.choose(self._config, first)
        if is_newest:
            found += settings.mismatches(self._config, backend)
            found += files.mismatches(self._tree, self._folder, self._config, backend)
            if self._config.HasField("ensemble_scheduling"):
                found += ensemble.mismatches(self._tree, self._folder, self._config)
        if backend and self._is_served(backend):
            found += tensors.mismatches(self._config, backend, self._model)
            found += self._in_ensembles(backend)
        return found

    def _is_served(self, backend: backends.Backend) -> bool:
        version, name = self._version, files.file_name(self._config, backend)
        if version is None or name not in (version.inner, posixpath.dirname(version.inner)):
            return False
        # A script beside the file loads it in its own way.
        is_scripted = backend.needs_program and self._tree.is_file(join(parent(self._model.path), backends.SCRIPT))
        return not is_scripted and version.number in configs.served_versions(self._config, self._present)

    def _in_ensembles(self, backend: backends.Backend) -> Iterator[Mismatch]:
        """Yields what an ensemble's own check cannot see, since this config leaves its tensors to the model."""
        config, name, repository = self._config, model_name(self._folder), parent(self._folder)
        is_current = self._version and [self._version.number] == configs.served_versions(config, self._present)[-1:]
        if (config.input and config.output) or not (backend.checks_tensors and is_current):
            return
        own = tensors.Tensors(config, backend, self._model)

        def end(port: Port) -> ensemble.End:
            sizes = tensors.sizes_of(port)
            dims = None if sizes is None else sizes[own.is_batched :] or [1]
            return ensemble.End(name, port.dtype, dims, own.is_batched)

        inputs, outputs = ({port.names[0]: end(port) for port in own.ports[role]} for role in ("input", "output"))
        completed = ensemble.Member(inputs, outputs)
        for folder in self._tree.once(ensemble.with_step, repository).get(name, ()):
            wiring = self._tree.once(ensemble.Wiring, folder)
            yield from wiring.of_completed(f"the ensemble {model_name(folder)}", name, completed)
