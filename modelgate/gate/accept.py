"""The `accept:` setting, with which a config allows one exact model content through the base rules."""

from collections.abc import Sequence
from typing import NamedTuple

from modelgate.config.config import Config
from modelgate.config.patterns import for_config

REMOVED = "removed"
_SHORT = len("sha256:") + 12


class Acceptance(NamedTuple):
    """What a config accepts of one model's change."""

    covers_model: bool = False
    covers_companions: bool = False
    # The `accept` line that would accept the whole change, if the config lacks one.
    line: str | None = None


def acceptance(
    config: Config, path: str, digests: Sequence[str], companions: Sequence[str], *, is_in_new_baseline: bool
) -> Acceptance:
    """Returns whether the config's `accept` lines approve a changed model, and else the line to add.

    The model is looked up by its digests. If its config, tokenizer or labels break a rule, theirs must match too.
    """
    matching = lines_for(config, path, digests)
    covers_model = is_in_new_baseline or bool(matching)
    has_companions = not companions or any(_is_digest_of(f"sha256:{rest}", companions) for rest in matching)
    if is_in_new_baseline or (covers_model and has_companions):
        return Acceptance(True, True)
    rest = f"+{companions[0][:_SHORT].removeprefix('sha256:')}" if companions else ""
    return Acceptance(covers_model, False, line_for(config, path, digests[0]) + rest)


def lines_for(config: Config, path: str, digests: Sequence[str]) -> list[str]:
    """Finds the `accept` lines that match a model's digests, and returns the text after the `+` of each."""
    given = (node.text.lower().partition("+") for node in config.accepted(path))
    return [rest for text, _, rest in given if _is_digest_of(text, digests)]


def line_for(config: Config, path: str, digest: str) -> str:
    return f"{for_config(path, config.folder)}: {digest[:_SHORT]}"


def _is_digest_of(given: str, digests: Sequence[str]) -> bool:
    return any(given == digest or (len(given) >= _SHORT and digest.startswith(given)) for digest in digests)
