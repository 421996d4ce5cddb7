"""How one setting of a rule is looser than another. An option with no known direction is listed if it differs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from modelgate.config.settings import RuleSetting
from modelgate.core import display
from modelgate.core.options import globs
from modelgate.core.options.document import Node
from modelgate.core.options.kinds import Option
from modelgate.core.results.check import LimitChange, Loosening
from modelgate.rules.max_growth import Allowance

_WIDTH = 80


def compare(old: RuleSetting, new: RuleSetting) -> Iterator[LimitChange]:
    name = new.rule.name
    if (old.severity, new.severity) == ("error", "warning"):
        where = new.nodes["severity"].location if "severity" in new.nodes else new.location
        yield LimitChange(
            "severity", name, f"{name}: lowered from error to warning", "error", "warning", location=where
        )
    known = [node.text for node in old.ignore]
    if fresh := [node for node in new.ignore if not _covered(node.text, known)]:
        texts = [node.text for node in fresh]
        message = f"{name}: now ignores {display.listing(texts, 6)}"
        yield LimitChange("ignore", name, message, None, ", ".join(texts), location=fresh[0].location)
    for option in new.rule.options:
        before, after = (_Value(side, option) for side in (old, new))
        for kind, words in _option(name, option.name, before, after) if before.text != after.text else ():
            line = after.node.location if after.node else None
            yield LimitChange(kind, name, f"{name}: {words}", before.text, after.text, location=line)


class _Value:
    def __init__(self, setting: RuleSetting, option: Option) -> None:
        self.parsed: Any = setting.arguments[option.name.replace("-", "_")]
        self.node = setting.nodes.get(option.name)
        self.text = self.node.spelling() if self.node else None

    def __str__(self) -> str:
        return display.shorten(self.text or "the default", _WIDTH)

    @property
    def items(self) -> list[tuple[Any, Node]]:
        return list(zip(self.parsed, self.node.items, strict=True)) if self.node else []


def _option(rule: str, name: str, old: _Value, new: _Value) -> Iterator[tuple[Loosening, str]]:
    before, after = old.parsed, new.parsed
    if before == after:
        return
    if rule in ("inputs", "outputs", "required-weights"):
        yield from (("pin", words) for words in _pins(old, new, exact=rule != "required-weights"))
    elif rule == "weight-budgets" and name == "budgets":
        yield from (("limit", words) for words in _budgets(old, new))
    elif isinstance(before, Allowance) or isinstance(after, Allowance):
        if after is None:
            yield "limit", f"the allowance of {old} for {name} is removed"
        elif before and (after.share > before.share or after.amount > before.amount):
            yield "limit", f"{name} raised from {old} to {new}"
    elif isinstance(before, bool) and isinstance(after, bool):
        # Of any other flag, neither way is known to be the stricter.
        if after or not name.startswith("allow"):
            yield "option", f"{name} turned {'on' if after else 'off'}"
    elif _is_figure(before) and _is_figure(after):
        # `min-bytes` too: what is smaller is passed over.
        if after > before:
            yield "limit", f"{name} raised from {old} to {new}"
    elif isinstance(before, Mapping) and isinstance(after, Mapping):
        if not all(key in after and after[key] <= limit for key, limit in before.items()):
            yield "limit", f"{name} changed from {old} to {new}"
    elif isinstance(before, tuple) and isinstance(after, tuple):
        yield from (("option", words) for words in _lists(rule, before, after))
    else:
        yield "option", f"{name} changed from {old} to {new}"


def _is_figure(value: Any) -> bool:
    """A number, or a version."""
    parts = value if isinstance(value, tuple) else (value,)
    return bool(parts) and all(isinstance(part, int | float) for part in parts)


def _lists(rule: str, before: tuple[Any, ...], after: tuple[Any, ...]) -> Iterator[str]:
    old, new = list(map(str, before)), list(map(str, after))
    if rule.startswith("allowed-"):
        words, names = "now allows", [glob for glob in new if not _covered(glob, old)]
    elif rule.startswith("forbidden-"):
        words, names = "no longer forbids", [glob for glob in old if not _covered(glob, new)]
    else:
        words, names = "no longer requires", [glob for glob in old if glob not in new]
    if names:
        yield f"{words} {display.listing(names, 6)}"


def _covered(glob: str, others: list[str]) -> bool:
    """Only `*` in another glob stands for a wildcard in this one."""
    return any(glob == other or ("?" not in other and globs.matches(glob, other)) for other in others)


def _pins(old: _Value, new: _Value, exact: bool) -> Iterator[str]:
    """A list that is exact allows whatever is added to it."""
    before, after = ({_name(node): _fields(node) for _, node in side.items} for side in (old, new))
    for name, fields in before.items():
        if name not in after:
            yield f"no longer expects {name}"
            continue
        for key, value in fields.items():
            if key not in after[name]:
                yield f"the {key} of {name} is no longer pinned (was {value})"
            elif after[name][key] != value:
                yield f"the {key} of {name} changed from {value} to {after[name][key]}"
    if exact:
        yield from (f"now expects {name}" for name in after if name not in before)
        if [name for name in before if name in after] != [name for name in after if name in before]:
            yield f"now expects the order {display.listing(list(after), 8)}"


def _name(node: Node) -> str:
    return node.fields.get("name", node).spelling()


def _fields(node: Node) -> dict[str, str]:
    return {key: value.spelling() for key, value in node.fields.items() if key != "name" and value.value is not None}


def _budgets(old: _Value, new: _Value) -> Iterator[str]:
    for budget, node in old.items:
        label = ("each of " if budget.each else "") + ", ".join(budget.match)
        same = [item for item in new.items if (item[0].match, item[0].each) == (budget.match, budget.each)]
        for amount, limit in budget.limits.items():
            key = f"max-{amount}"
            now = [(other.limits[amount], spelt.fields[key].text) for other, spelt in same if amount in other.limits]
            if not now:
                yield f"{key} of {node.fields[key].text} for {label} is removed"
            elif min(now)[0] > limit:
                yield f"{key} for {label} raised from {node.fields[key].text} to {min(now)[1]}"
