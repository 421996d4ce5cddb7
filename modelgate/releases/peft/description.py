"""This module describes a PEFT adapter by its `adapter_config.json`."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from modelgate.core.description import Description, Mismatch, Part
from modelgate.core.model import Model
from modelgate.core.settings import Settings
from modelgate.releases import defaults
from modelgate.releases.hub import structure
from modelgate.releases.hub.folder import Folder, unreadable
from modelgate.releases.peft import adapter
from modelgate.releases.peft.files import CONFIG
from modelgate.releases.settings import Value, effective, settings_of
from modelgate.sources.tree import Tree

_BASE = "base_model_name_or_path"
# These say how training began, or are held against the tensors by `config-mismatch`.
_HARMLESS = re.compile(
    r"(r|rank_pattern|revision|auto_mapping|(loftq|eva|corda|lora_ga|runtime)_config|megatron_\w+)(\..*)?"
)


class AdapterDescription(Description):
    def __init__(self, tree: Tree, model: Model, companions: Sequence[str]) -> None:
        self._model, self._folder = model, Folder(tree, companions)

    def parts(self) -> Mapping[str, Part]:
        return {CONFIG: self._folder.part(CONFIG, is_needed=True)}

    def secrets(self) -> Iterator[str]:
        return self._folder.secrets()

    def settings(self) -> Settings:
        config = dict(self._folder.json_or_empty(CONFIG))
        for key, value in config.items():
            # PEFT keeps these as sets, and writes them in any order.
            if key.endswith(("_modules", "modules_to_save", "target_parameters")) and isinstance(value, list):
                config[key] = sorted(map(str, value))
        if isinstance(config.get(_BASE), str):
            # The same model goes by a path on one machine, and by its name on another.
            config[_BASE] = re.split(r"[/\\]", config[_BASE].rstrip("/\\"))[-1]
        values = effective(config, defaults.entry("peft", config.get("peft_type")))
        alpha, rank = (values.get(key, Value(None)).value for key in ("lora_alpha", "r"))
        if all(type(number) in (int, float) and 0 < number < 2**32 for number in (alpha, rank)):
            # An update is scaled by the quotient, so another rank with a matching alpha changes no setting.
            values["lora_alpha/r"] = Value(alpha / rank, values.pop("lora_alpha").is_default)
        by_key = {}
        for key, setting in settings_of(values, CONFIG):
            setting = replace(
                setting, is_doubtful=key in (_BASE, "task_type"), may_be_introduced=key in (_BASE, "task_type")
            )
            by_key[f"adapter.{key}"] = replace(setting, kind="harmless") if _HARMLESS.fullmatch(key) else setting
        return Settings(by_key, f"peft {config['peft_version']}"[:60] if config.get("peft_version") else None)

    def mismatches(self, read_values: bool) -> Iterator[Mismatch]:
        yield from unreadable(self._folder.failures([CONFIG]))
        config, name = self._folder.json_or_empty(CONFIG), posixpath.basename(self._model.path)
        if config and re.fullmatch(r"adapter_model\b.*\.(safetensors|bin|json)", name) and not self._model.graphs:
            weights = structure.by_name(self._model)
            yield from structure.wrappers(weights)
            yield from structure.empty_tensors(weights)
            yield from adapter.mismatches(config, weights, read_values)
