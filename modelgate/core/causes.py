"""Why a figure is only a lower bound, and what to do about it."""

from typing import NamedTuple


class Remedy(NamedTuple):
    """One remedy in two wordings: the gate has a config, and the other commands have flags."""

    in_config: str
    with_flags: str


ALLOW = Remedy("set allow-incomplete to accept a lower bound", "")
MEASURE = Remedy(f"measure it in the runtime, or {ALLOW.in_config}", "measure it in the runtime")
UNROLL = Remedy(f"unroll it, or {ALLOW.in_config}", "unroll it")


def about_shapes(template: str, name: str = "") -> Remedy:
    """Builds advice on input shapes twice, with `{setting}` as the config key and as the command-line flag.

    `{name}` in the template becomes the input's name.
    """
    return Remedy(*(template.format(setting=setting, name=name) for setting in ("input-shapes", "--input-shape")))


class Cause(str):
    """Why a figure is incomplete, with the remedy. As a string it has the wording for a config, which results hold."""

    what: str
    remedy: Remedy

    def __new__(cls, what: str, remedy: Remedy | str = ALLOW) -> "Cause":
        remedy = Remedy(remedy, remedy) if isinstance(remedy, str) else remedy
        self = super().__new__(cls, f"{what}; {remedy.in_config}")
        self.what, self.remedy = what, remedy
        return self

    def __getnewargs__(self) -> tuple[str, Remedy]:  # type: ignore[override]
        return self.what, self.remedy

    def prefixed(self, words: str) -> "Cause":
        return Cause(words + self.what, self.remedy)


def for_flags(text: str) -> str:
    """Returns why a figure is incomplete, with advice that names command-line flags in place of config keys."""
    return "; ".join(filter(None, (text.what, text.remedy.with_flags))) if isinstance(text, Cause) else text
