"""What to install beside modelgate. Only the workflow can name a package; a config can only lead to an extra."""

import os
import re
from collections.abc import Iterable
from typing import NamedTuple

import inputs

# The extra that brings each runtime's module.
RUNTIME_EXTRAS = {"ai_edge_litert": "litert"} | {
    name: name for name in ("executorch", "lightgbm", "onnxruntime", "openvino", "tensorflow", "torch", "xgboost")
}
EXTRAS = (*RUNTIME_EXTRAS.values(), "remote", "tensorboard")
_NOTHING_AUTOMATIC = "none"
_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")


class InstallError(Exception):
    """The message gives the cause and the remedy."""


class Packages(NamedTuple):
    extras: frozenset[str]
    # As pip takes them.
    requirements: tuple[str, ...]


def named() -> Packages:
    """Returns what the input `packages` asks for, and the extra that URLs in the other inputs need."""
    lines = [line for line in inputs.lines("packages") if line != _NOTHING_AUTOMATIC]
    if any(line.startswith("-") for line in lines):
        raise InstallError(
            "The input `packages` holds an option. Give one extra or requirement on each line, "
            "and set an index with PIP_INDEX_URL or PIP_EXTRA_INDEX_URL."
        )
    extras = {line for line in lines if line in EXTRAS}
    places = (line for name in ("paths", "against", "allow-urls") for line in inputs.lines(name))
    if _is_automatic() and any(map(_URL.match, places)):
        extras.add("remote")
    return Packages(frozenset(extras), tuple(_located(line) for line in lines if line not in EXTRAS))


def extras_for(missing_modules: Iterable[str]) -> set[str]:
    """Returns the extras that bring the runtimes among these modules."""
    return {RUNTIME_EXTRAS[name] for name in missing_modules if name in RUNTIME_EXTRAS} if _is_automatic() else set()


def _is_automatic() -> bool:
    return _NOTHING_AUTOMATIC not in inputs.lines("packages")


def _located(requirement: str) -> str:
    """Makes a relative path absolute, because the installer runs outside the workspace."""
    if not requirement.startswith("."):
        return requirement
    return os.path.abspath(os.path.join(os.environ["GITHUB_WORKSPACE"], inputs.text("working-directory"), requirement))
