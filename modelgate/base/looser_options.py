"""How one setting of a rule is looser than another. An option with no known direction is listed if it differs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from modelgate import display
from modelgate.config.settings import RuleSetting
from modelgate.options import globs
from modelgate.options.document import Node
from modelgate.options.kinds import Option
from modelgate.results.check import LimitChange, Loosening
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
    elif rule == "forbidden-ops":
        if freed := [glob for glob in before if not _covered(glob, after)]:
            yield "option", f"no longer forbids {display.listing(freed, 6)}"
    elif isinstance(after, tuple) and "allow" in rule + name:
        if fresh := [glob for glob in after if not _covered(glob, before or ())]:
            yield "option", f"now allows {display.listing(fresh, 6)}"
    elif isinstance(after, bool) and name.startswith("allow"):
        if after:
            yield "option", f"{name} turned on"
    elif isinstance(before, Allowance):
        if after is None:
            yield "limit", f"the allowance of {old} for {name} is removed"
        elif after.share > before.share or after.amount > before.amount:
            yield "limit", f"{name} raised from {old} to {new}"
    elif type(before) in (int, float) and type(after) in (int, float):
        is_floor = name.startswith("min") or (rule.startswith("min-") and name == "limit")
        if (after < before) == is_floor:
            yield "limit", f"{name} {'lowered' if is_floor else 'raised'} from {old} to {new}"
    elif not isinstance(after, Allowance):
        yield "option", f"{name} changed from {old} to {new}"


def _covered(glob: str, others: Any) -> bool:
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
