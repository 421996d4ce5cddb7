"""A model's contract: what its callers rely on, as plain data in no format's terms.

A baseline stores these types, so add fields with defaults, and change none.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from modelgate.analysis.language.stored import StoredLanguage
from modelgate.core.results.ports import PortInfo, SignatureInfo
from modelgate.core.served import Served
from modelgate.core.settings import Setting
from modelgate.core.tabular import Tabular

# The name of the part that holds the model's own key-value pairs.
METADATA = "metadata"


@dataclass(frozen=True)
class StoredPart:
    """A companion, a packed file or the metadata, reduced to a digest and its settings."""

    digest: str
    keys: Mapping[str, str] = field(default_factory=dict)
    is_companion: bool = False
    # Whether loading fails without it.
    is_needed: bool = False
    # Whether the contract's settings cover its keys, and whether it does not parse.
    has_settings: bool = False
    is_damaged: bool = False


@dataclass(frozen=True)
class StoredLabels:
    """The names of a model's classes, in order, and where they come from."""

    source: str
    names: tuple[str, ...] = ()
    is_companion: bool = False


@dataclass(frozen=True)
class LabelFile:
    """A file beside a model that may list its classes."""

    names: tuple[str, ...] = ()
    # The number of classes of the output that they fit, if any does.
    classes: int | None = None


@dataclass(frozen=True)
class Contract:
    """What a model's callers rely on. The format gives the ports; it and the release both add parts and labels."""

    # None where the file does not say.
    inputs: tuple[PortInfo, ...] | None = None
    outputs: tuple[PortInfo, ...] | None = None
    ordered_interface: bool = True
    # The key of the signature that `inputs` and `outputs` describe, and the other signatures.
    signature: str | None = None
    other_signatures: tuple[SignatureInfo, ...] = ()
    # By name. None in a baseline of a release that did not look at them.
    parts: Mapping[str, StoredPart] | None = None
    labels: StoredLabels | None = None
    # The label files beside it, by name, and how its inputs are prepared. None where there are none.
    label_files: Mapping[str, LabelFile] | None = None
    preprocessing: Mapping[str, Mapping[str, str]] | None = None
    # Of a tabular model, and of a model with a server's config.
    tabular: Tabular | None = None
    served: Served | None = None
    # The release's settings by key, and what `Settings` says of them. None where the model has none.
    settings: Mapping[str, Setting] | None = None
    saved_by: str | None = None
    newer_places: Mapping[str, str] = field(default_factory=dict)
    # Only a baseline has it, since it takes building the tokenizer.
    language: StoredLanguage | None = None
    # A baseline does not store these three, which only the new version is asked for. See `Model` for the last two.
    optional_inputs: tuple[str, ...] = field(default=(), repr=False)
    outputs_inferred: bool = field(default=False, repr=False)
    builds_itself: bool = field(default=False, repr=False)
