"""This module describes a model by the companion files in its folder."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

from modelgate.analysis.companions import listed_labels
from modelgate.core.description import Cache, Description, Labels, Mismatch, Part
from modelgate.core.errors import ReadError
from modelgate.core.model import Model, Weight
from modelgate.core.settings import Settings
from modelgate.releases.hub import cache, files, processors, structure, token_checks, tower, vocabularies
from modelgate.releases.hub.folder import TOKEN_FILES, Folder, unreadable
from modelgate.releases.hub.language import CONFIG, GENERATION, HubLanguage
from modelgate.sources import content
from modelgate.sources.paths import join, parent
from modelgate.sources.tree import Tree

_NEVER_STOPS = "the model never gives it, so generation does not stop"
_STOPS_LOADING = "loading may raise, or padding does"


class HubDescription(Description):
    def __init__(self, tree: Tree, model: Model, companions: Sequence[str]) -> None:
        self._model, self._name = model, posixpath.basename(model.path)
        self._folder = Folder(tree, companions)

    @cached_property
    def _weights(self) -> Mapping[str, Weight]:
        return structure.by_name(self._model)

    @property
    def _config(self) -> Mapping[str, Any]:
        """Returns the content of config.json, which is empty unless it is a transformers config."""
        config = self._folder.json(CONFIG)
        return config if "model_type" in config or "architectures" in config else {}

    @cached_property
    def _language(self) -> HubLanguage:
        home = parent(self._folder.paths.get(CONFIG, self._model.path))
        return HubLanguage(self._folder, only_embeds=self._folder.tree.is_file(join(home, "modules.json")))

    def language(self) -> HubLanguage:
        return self._language

    def settings(self) -> Settings:
        from modelgate.releases.hub import settings

        has_graph = bool(self._model.graphs)
        return settings.of(self._folder, self._language, has_graph=has_graph, has_own_head=self._has_own_head())

    def _has_own_head(self) -> bool:
        """Says whether an output head is stored that is no copy of the embedding, as far as their first bytes tell."""
        tables = tower.towers({}, self._weights)[0].embeddings.values()
        pairs = [
            (head, table)
            for head in structure.output_heads(self._weights)
            for table in tables
            if head.shape == table.shape
        ]
        if not pairs or content.to_download(self._folder.tree, self._model.files):
            return bool(pairs)
        starts = ([next(iter(weight.values.read(4096)), b"") for weight in pair if weight.values] for pair in pairs)
        return not any(len(start) == 2 and start[0] == start[1] for start in starts)

    def parts(self) -> Mapping[str, Part]:
        folder = self._folder
        needed = {"params.json", *(source for source, _ in processors.sections(folder).values())}
        # The file above an `onnx/` folder may be an application's own.
        if "model_type" in folder.json_or_empty(CONFIG) or not files.is_export(self._model.path):
            needed.add(CONFIG)
        found = {name: folder.part(name, is_needed=name in needed) for name in folder.paths if name not in TOKEN_FILES}
        return found | tokenizer_parts(folder, self._language)

    def secrets(self) -> Iterator[str]:
        return self._folder.secrets()

    def replaces(self, name: str) -> bool:
        if name in files.PROCESSOR_FILES:
            return processors.has_what_was_in(self._folder, name)
        # The runtimes of an export read no older layout.
        if name == "tokenizer.json" and files.is_export(self._model.path):
            return False
        return name in files.TOKENIZER_FILES and has_whole_tokenizer(self._folder, name)

    def labels(self) -> Labels | None:
        if not (stored := self._folder.json(CONFIG).get("id2label")):
            return None
        names = listed_labels(self._folder.paths[CONFIG], stored)
        # The library writes these into the config of any model.
        is_default = names == ["LABEL_0", "LABEL_1"][: len(names)] and not structure.classifiers(self._weights)
        return None if is_default else Labels("id2label", names, is_companion=True)

    def classes(self) -> int | None:
        return next((weight.shape[0] for weight in structure.classifiers(self._weights)), None)

    def cache(self) -> Cache | None:
        config = {} if self._name.startswith("adapter_") else self._config
        return cache.of(config, tower.towers(config, self._weights)[0]) if config else None

    def mismatches(self, read_values: bool) -> Iterator[Mismatch]:
        folder = self._folder
        # Beside tokenizer.json, loading does not read the other layouts.
        unread = ("vocab.json", "tekken.json") if self._language.vocabulary_file == "tokenizer.json" else ()
        failures = folder.failures(name for name in folder.paths if name not in unread)
        try:
            # Only weights in these formats have the tensor names that the config describes.
            if re.fullmatch(r"(pytorch_)?model\b.*\.(safetensors|bin|json)", self._name) and not self._model.graphs:
                yield from self._of_weights(read_values)
            yield from token_checks.lowered(folder, self._language)
            yield from token_checks.contradicted_stops(self._language)
        except ReadError as error:
            failures[error.path] = error
        yield from unreadable(failures)

    def _of_weights(self, read_values: bool) -> Iterator[Mismatch]:
        weights, config = self._weights, self._config
        if not config:
            return
        yield from structure.wrappers(weights)
        is_packed = tower.is_quantized(config)
        yield from () if is_packed else structure.empty_tensors(weights)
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
        yield from token_checks.special_ids(CONFIG, text.config, stated, name, rows)
        yield from token_checks.special_ids(GENERATION, self._folder.json(GENERATION), ending, name, rows)
        yield from token_checks.beyond(self._folder, name, rows)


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


def tokenizer_parts(folder: Folder, language: HubLanguage) -> dict[str, Part]:
    """Returns the parts for the files that hold a tokenizer's tokens. Loading needs those of one layout."""
    needed = (language.vocabulary_file, "merges.txt" if language.vocabulary_file == "vocab.json" else None)
    found = {}
    for name in folder.paths.keys() & TOKEN_FILES:
        tokens = None if name == "merges.txt" else partial(vocabularies.ids, folder, name)
        found[folder.prefix + name] = folder.part(name, is_needed=name in needed)._replace(tokens=tokens)
    return found


def has_whole_tokenizer(folder: Folder, lost: str) -> bool:
    """Says whether a folder still has a tokenizer in some layout, after it lost the file of that name."""
    others = folder.paths.keys() & set(files.VOCABULARIES) - {"vocab.json"}
    return bool(others) or (lost != "merges.txt" and {"vocab.json", "merges.txt"} <= folder.paths.keys())
