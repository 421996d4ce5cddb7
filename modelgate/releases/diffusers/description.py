"""This module describes a model of a diffusers pipeline by the pipeline's files that belong to it."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from modelgate.core.description import Description, Mismatch, Part
from modelgate.core.model import Model
from modelgate.core.settings import Setting, Settings, spelled
from modelgate.releases import defaults
from modelgate.releases.diffusers.files import INDEX, PROCESSOR, SCHEDULER
from modelgate.releases.hub import processors, settings
from modelgate.releases.hub.description import has_whole_tokenizer, tokenizer_parts
from modelgate.releases.hub.folder import TOKEN_FILES, Folder, unreadable
from modelgate.releases.hub.language import HubLanguage
from modelgate.releases.settings import effective, settings_of
from modelgate.sources.paths import join, parent
from modelgate.sources.tree import Tree


def describe(tree: Tree, model: Model, companions: Sequence[str]) -> Description:
    component = posixpath.basename(parent(model.path))
    if "text_encoder" in component:
        return _TokenizerDescription(
            Folder(tree, companions, prefix=component.replace("text_encoder", "tokenizer") + "/")
        )
    root = parent(parent(model.path))
    return _PipelineDescription(Folder(tree, companions, root), root)


class _TokenizerDescription(Description):
    """The tokenizer of a text encoder, which has a folder of its own."""

    def __init__(self, folder: Folder) -> None:
        self._folder, self._language = folder, HubLanguage(folder, only_embeds=True)

    def parts(self) -> Mapping[str, Part]:
        folder = self._folder
        found = {folder.prefix + name: folder.part(name) for name in folder.paths if name not in TOKEN_FILES}
        return found | tokenizer_parts(folder, self._language)

    def secrets(self) -> Iterator[str]:
        return self._folder.secrets()

    def replaces(self, name: str) -> bool:
        return name.startswith(self._folder.prefix) and has_whole_tokenizer(self._folder, posixpath.basename(name))

    def language(self) -> HubLanguage:
        return self._language

    def settings(self) -> Settings:
        return settings.of_tokenizer(self._folder, self._language)

    def mismatches(self, read_values: bool) -> Iterator[Mismatch]:
        return unreadable(self._folder.failures(self._folder.paths))


class _PipelineDescription(Description):
    """The index, the schedulers and the image processors of a pipeline."""

    def __init__(self, folder: Folder, root: str) -> None:
        self._folder, self._root = folder, root

    def parts(self) -> Mapping[str, Part]:
        return {name: self._folder.part(name, is_needed=True) for name in self._folder.paths}

    def secrets(self) -> Iterator[str]:
        return self._folder.secrets()

    def _components(self) -> dict[str, str | None]:
        """Returns the class of each component in the index, or None for one that is turned off."""
        listed = self._folder.json_or_empty(INDEX).items()
        return {
            name: entry[1] and str(entry[1])
            for name, entry in listed
            if isinstance(entry, list) and len(entry) == 2 and all(isinstance(item, str | None) for item in entry)
        }

    def settings(self) -> Settings:
        components, by_key = self._components(), dict[str, Setting]()
        options = {key: value for key, value in self._folder.json_or_empty(INDEX).items() if key not in components}
        by_key |= settings_of(effective(options, {}), INDEX, "pipeline.")
        for name, class_name in components.items():
            present = class_name and class_name.removesuffix("Fast").replace("FeatureExtractor", "ImageProcessor")
            by_key[f"pipeline.{name}"] = Setting(spelled(present), INDEX, is_default=not present, is_needed=True)
        for name in self._folder.paths:
            stored, prefix = self._folder.json_or_empty(name), f"{posixpath.dirname(name)}."
            if name.endswith(SCHEDULER):
                # A pipeline builds the class that its index names.
                class_name = components.get(posixpath.dirname(name)) or stored.get("_class_name")
                entry = defaults.entry("diffusers", class_name)
                # A config keeps the keys of the schedulers that it was converted from, and the class ignores them.
                taken = {key: value for key, value in stored.items() if key in entry.get("defaults", stored)}
                by_key |= settings_of(effective(taken, entry), name, prefix)
            elif name.endswith(PROCESSOR):
                by_key |= processors.of_one(stored, "image_processor", name, prefix)
        if checker := by_key.get("pipeline.requires_safety_checker"):
            by_key["pipeline.requires_safety_checker"] = replace(checker, kind="harmless")
        return Settings(by_key)

    def mismatches(self, read_values: bool) -> Iterator[Mismatch]:
        yield from unreadable(self._folder.failures(self._folder.paths))
        tree = self._folder.tree
        if not tree.names(self._root) or not tree.has_listed(self._root):
            return
        for name, class_name in self._components().items():
            if class_name and name.isidentifier() and not tree.names(join(self._root, name)):
                message = f"{INDEX} lists the component {name} ({class_name}), but there is no folder {name}"
                # Pipelines are often kept without the checker, and loaded with `safety_checker=None`.
                is_optional = name in ("safety_checker", "feature_extractor", "image_encoder")
                yield Mismatch(name, message, "loading raises, unless the caller passes one", doubtful=is_optional)
