"""This module describes an embedding model by its sentence-transformers files: modules, pooling, prompts and length."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from modelgate.core.description import Description, Mismatch, Part
from modelgate.core.errors import ReadError
from modelgate.core.model import Model
from modelgate.core.settings import Setting, Settings, spelled
from modelgate.releases import defaults
from modelgate.releases.hub import tower
from modelgate.releases.hub.folder import Folder, unreadable
from modelgate.releases.hub.language import CONFIG
from modelgate.releases.hub.settings import MAX_LENGTH, length_limit
from modelgate.releases.hub.tokenizer_config import TOKENIZER_CONFIG, TokenizerConfig
from modelgate.releases.sentence_transformers.files import MODULES, SETTINGS, TRANSFORMER, root_of, transformer_folder
from modelgate.releases.settings import as_dict, effective, settings_of
from modelgate.sources.paths import join
from modelgate.sources.tree import Tree

# Older versions have a flag for each way to pool. The results are joined in this order.
_POOLING_FLAGS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
_MODEL_DEFAULTS = {"default_prompt_name": None, "similarity_fn_name": "cosine", "truncate_dim": None}
# `encode_query` and `encode_document` look for these by themselves.
_USUAL_PROMPTS = {"query": "", "document": ""}


class EmbedderDescription(Description):
    def __init__(self, tree: Tree, model: Model, companions: Sequence[str]) -> None:
        self._root, self._own = root_of(model.path), transformer_folder(model.path)
        self._folder = Folder(tree, companions, self._root)

    def _modules(self) -> list[tuple[str, str]]:
        """Returns the class and the folder of each module, in order. Raises ReadError."""
        listed = self._folder.parsed(MODULES) if MODULES in self._folder.paths else []
        if not (isinstance(listed, list) and all(isinstance(module, dict) for module in listed)):
            raise ReadError(self._folder.paths[MODULES], "it is not a list of modules", "Correct it, or restore it.")
        return [(str(module.get("type")).rpartition(".")[2], str(module.get("path", ""))) for module in listed]

    def parts(self) -> Mapping[str, Part]:
        folder = self._folder
        return {name: folder.part(name, is_needed=name == MODULES or "Pooling/" in name) for name in folder.paths}

    def secrets(self) -> Iterator[str]:
        return self._folder.secrets()

    def settings(self) -> Settings | None:
        modules = []
        with suppress(ReadError):
            modules = self._modules()
        # Without the list of modules, the library reads none of its other files.
        if not modules:
            return None
        by_key = {"modules": Setting(spelled([name for name, _ in modules]), MODULES)}
        for class_name, path in modules:
            if (name := posixpath.join(path, CONFIG)) in self._folder.paths:
                stored = self._folder.json_or_empty(name)
                stored = _with_pooling_mode(stored) if class_name == "Pooling" else stored
                values = effective(stored, defaults.entry("sentence_transformers", class_name))
                for key, setting in settings_of(values, name, f"{class_name.lower()}."):
                    # Only version 6 gives `Normalize` a file, and that repeats the defaults.
                    by_key[key] = replace(setting, is_default=setting.is_default or class_name == "Normalize")
        return Settings(by_key | dict(self._of_model()) | dict(self._of_transformer()))

    def _of_model(self) -> Iterator[tuple[str, Setting]]:
        stated = {key: value for key, value in self._folder.json_or_empty(SETTINGS).items() if value is not None}
        prompts = {**_USUAL_PROMPTS, **as_dict(stated.pop("prompts", None))}
        stated.pop("model_type", None)
        yield from settings_of(effective(stated, {"defaults": _MODEL_DEFAULTS}), SETTINGS)
        for name, prompt in prompts.items():
            # A caller that asks for a prompt by its name fails without it.
            yield f"prompts.{name}", Setting(spelled(prompt), SETTINGS, "preprocessing", not prompt, is_needed=True)

    def _of_transformer(self) -> Iterator[tuple[str, Setting]]:
        source = next((name for name in self._folder.paths if name.endswith(TRANSFORMER)), TRANSFORMER)
        stated = dict(self._folder.json_or_empty(source))
        tokenizer_limit, model_limit = self._limits()
        limit = stated.pop("max_seq_length", None) or min(filter(None, (tokenizer_limit, model_limit)), default=None)
        for key, setting in settings_of(
            effective(stated, {"defaults": {"do_lower_case": False}}), source, "transformer."
        ):
            yield key, replace(setting, is_default=True)
        yield "max_seq_length", Setting(spelled(limit), source, "preprocessing", is_default=True)
        # Newer versions keep the limit in the tokenizer's config, where it replaces the tokenizer's own.
        yield MAX_LENGTH, Setting(spelled(limit), source, "harmless", is_default=True)

    def _limits(self) -> tuple[int | None, int]:
        """Returns the most tokens that the tokenizer keeps, and that the transformer has positions for."""
        folder = self._transformer_files()
        config = folder.json_or_empty(CONFIG)
        positions = tower.towers(config, {})[0].number("max_position_embeddings n_positions")
        return length_limit(TokenizerConfig(folder, config)), positions

    def _transformer_files(self) -> Folder:
        tree = self._folder.tree
        return Folder(tree, [join(self._own, name) for name in tree.among(self._own, (CONFIG, TOKENIZER_CONFIG))])

    def mismatches(self, read_values: bool) -> Iterator[Mismatch]:
        failures = self._folder.failures(name for name in self._folder.paths if name != MODULES)
        try:
            for class_name, path in self._modules():
                name = posixpath.join(path, CONFIG)
                if (
                    class_name in ("Pooling", "Dense")
                    and ".." not in path
                    and not self._folder.tree.is_file(join(self._root, name.lstrip("/")))
                ):
                    yield Mismatch(
                        name, f"{MODULES} lists a {class_name} module, but there is no {name}", "loading raises"
                    )
        except ReadError as error:
            failures[error.path] = error
        yield from unreadable(failures)


def _with_pooling_mode(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a pooling config with one list of modes in place of the flags."""
    modes = stored.get("pooling_mode") or [mode for flag, mode in _POOLING_FLAGS.items() if stored.get(flag)] or "mean"
    rest = {key: value for key, value in stored.items() if key not in _POOLING_FLAGS}
    return rest | {"pooling_mode": modes[0] if isinstance(modes, list) and len(modes) == 1 else modes}
