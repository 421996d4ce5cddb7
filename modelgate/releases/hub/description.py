"""This module describes a model by the companion files in its folder."""

import json
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

from modelgate.analysis.companions import listed_labels, text_of
from modelgate.core.description import Cache, Description, Labels, Mismatch, Part
from modelgate.core.errors import PointerError, ReadError
from modelgate.core.model import Model, Weight
from modelgate.core.secrets import has_secret, masked
from modelgate.releases.hub import adapter, cache, structure, tokenizer, tower
from modelgate.releases.hub.folder import Folder
from modelgate.sources import content
from modelgate.sources.tree import Tree

_CONFIG, _GENERATION, _ADAPTER = "config.json", "generation_config.json", "adapter_config.json"
_NEEDED = (_CONFIG, _ADAPTER, "tokenizer.json", "preprocessor_config.json", "chat_template.jinja")
# These are compared as labels.
_NOT_SETTINGS = ("id2label", "label2id")
_DEEPEST_KEY = 4
_NEVER_STOPS = "the model never gives it, so generation does not stop"
_STOPS_LOADING = "loading may raise, or padding does"


class HubDescription(Description):
    def __init__(self, tree: Tree, model: Model, companions: Sequence[str]) -> None:
        self._model, self._name = model, posixpath.basename(model.path)
        self._folder = Folder(tree, companions)

    @cached_property
    def _weights(self) -> Mapping[str, Weight]:
        return {
            name: weight
            for weight in self._model.weights
            if weight.role == "model"
            for name in (weight.name, *weight.aliases)
        }

    @property
    def _config(self) -> Mapping[str, Any]:
        """Returns the content of config.json, which is empty unless it is a transformers config."""
        config = self._folder.json(_CONFIG)
        return config if "model_type" in config or "architectures" in config else {}

    def parts(self) -> Mapping[str, Part]:
        found, folder = {}, self._folder
        for name, path in folder.paths.items():
            keys, has_tokens = dict[str, str](), name in (*tokenizer.VOCABULARIES, "added_tokens.json")
            with suppress(ReadError):
                keys = dict(_flat(folder.json(name), ())) if name.endswith(".json") and not has_tokens else {}
            keys = {key: masked(text, key) for key, text in keys.items()}
            tokens = partial(tokenizer.ids, folder, name) if has_tokens else None
            found[name] = Part(content.of_text_file(folder.tree.stored(path)), keys, tokens, True, name in _NEEDED)
        return found

    def secrets(self) -> Iterator[str]:
        for name in sorted(self._folder.paths.keys() - {*tokenizer.VOCABULARIES, "added_tokens.json", "merges.txt"}):
            with suppress(ReadError):
                if has_secret(text_of(self._folder.file(name))):
                    settings = _flat(self._folder.json(name), ()) if name.endswith(".json") else ()
                    yield from [f"{name} {key}" for key, text in settings if has_secret(text, key)] or [name]

    def replaces(self, name: str) -> bool:
        folder = self._folder
        with suppress(ReadError):
            match name:
                case "chat_template.jinja":
                    return any(
                        "chat_template" in folder.json(name) for name in ("tokenizer_config.json", "chat_template.json")
                    )
                case "preprocessor_config.json":
                    return (
                        not folder.json("processor_config.json")
                        .keys()
                        .isdisjoint(("image_processor", "feature_extractor"))
                    )
                case "tokenizer.json":
                    return any(vocabulary in folder.paths for vocabulary in tokenizer.VOCABULARIES)
        return False

    def labels(self) -> Labels | None:
        if not (stored := self._folder.json(_CONFIG).get("id2label")):
            return None
        names = listed_labels(self._folder.paths[_CONFIG], stored)
        # The library writes these into the config of any model.
        is_default = names == ["LABEL_0", "LABEL_1"][: len(names)] and not structure.classifiers(self._weights)
        return None if is_default else Labels("id2label", names, is_companion=True)

    def classes(self) -> int | None:
        return next((weight.shape[0] for weight in structure.classifiers(self._weights)), None)

    def cache(self) -> Cache | None:
        config = {} if self._name.startswith("adapter_") else self._config
        return cache.of(config, tower.towers(config, self._weights)[0]) if config else None

    def mismatches(self, read_values: bool) -> Iterator[Mismatch]:
        folder, failures = self._folder, dict[str, ReadError]()
        for name in folder.paths:
            try:
                # Beside tokenizer.json, loading does not read the older layout.
                if name.endswith(".json") and not (name == "vocab.json" and "tokenizer.json" in folder.paths):
                    folder.json(name)
            except ReadError as error:
                failures[error.path] = error
        try:
            # Only weights in these formats have the tensor names that the config describes.
            if (
                re.fullmatch(r"(adapter_|pytorch_)?model\b.*\.(safetensors|bin|json)", self._name)
                and not self._model.graphs
            ):
                yield from self._of_weights(read_values)
        except ReadError as error:
            failures[error.path] = error
        for path, failure in failures.items():
            message, is_absent = f"{path} cannot be read: {failure.cause}", isinstance(failure, PointerError)
            yield Mismatch(posixpath.basename(path), message, failure.remedy, unchecked=is_absent)

    def _of_weights(self, read_values: bool) -> Iterator[Mismatch]:
        weights, is_adapter = self._weights, self._name.startswith("adapter_")
        config = self._folder.json(_ADAPTER) if is_adapter else self._config
        if not config:
            return
        yield from structure.wrappers(weights)
        is_packed = tower.is_quantized(config)
        yield from () if is_packed else structure.empty_tensors(weights)
        if is_adapter:
            yield from adapter.mismatches(config, weights, read_values)
            return
        if not weights:
            yield Mismatch(self._name, "config.json describes a model, but there are no tensors", structure.FRESH)
        towers = tower.towers(config, weights)
        for each in towers:
            yield from (*structure.depth(each), *structure.width(each), *structure.experts(each))
            yield from () if is_packed else structure.heads(each)
        yield from (*structure.vocabulary(towers[0]), *structure.output_head(config, towers[0], weights))
        # A variant, as in model.fp16.safetensors, shares its config with the others.
        if not is_packed and re.fullmatch(r"\w+\.\w+(\.index\.json)?", self._name):
            yield from structure.dtype(config, weights)
        yield from () if is_packed else structure.labels(config, weights)
        yield from self._of_tokens(config, towers[0])
        yield from _untied(config, towers[0]) if read_values else ()

    def _of_tokens(self, config: Mapping[str, Any], text: tower.Tower) -> Iterator[Mismatch]:
        if not text.embeddings:
            return
        name, table = max(text.embeddings.items(), key=lambda item: item[1].shape[0])
        rows, ending = table.shape[0], {"eos_token_id": _NEVER_STOPS}
        generates = tower.architecture(config).endswith(tower.GENERATIVE)
        stated = {"pad_token_id": _STOPS_LOADING} | (ending if generates else {})
        yield from tokenizer.special_ids(_CONFIG, text.config, stated, name, rows)
        yield from tokenizer.special_ids(_GENERATION, self._folder.json(_GENERATION), ending, name, rows)
        yield from tokenizer.beyond(self._folder, name, rows)


def _untied(config: Mapping[str, Any], text: tower.Tower) -> Iterator[Mismatch]:
    head, tables = text.weights.get("lm_head.weight"), text.embeddings.values()
    if config.get("tie_word_embeddings") is not True or not head or not head.values:
        return
    alike = [
        table.values for table in tables if table.values and (table.dtype, table.shape) == (head.dtype, head.shape)
    ]
    pairs = (zip(head.values.read(2**22), stored.read(2**22), strict=False) for stored in alike)
    if alike and not any(all(left == right for left, right in chunks) for chunks in pairs):
        message = "tie_word_embeddings is true, but lm_head.weight has other values than the embedding"
        yield Mismatch(
            "tie_word_embeddings", message, "a loader that ties them loses the head; set it to false", doubtful=True
        )


def _flat(stored: Mapping[str, Any], above: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    for key, value in stored.items():
        if value and isinstance(value, dict) and len(above) < _DEEPEST_KEY:
            yield from () if key in _NOT_SETTINGS else _flat(value, (*above, key))
        else:
            yield ".".join((*above, key)), json.dumps(value, ensure_ascii=False)
