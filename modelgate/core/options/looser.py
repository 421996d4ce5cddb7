"""Says in which way an option's new value is looser than its old one. Each function gets two values that differ."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from modelgate.core import display
from modelgate.core.options import globs
from modelgate.core.options.document import Node
from modelgate.core.results.check import Loosening


class Given(NamedTuple):
    value: Any
    # None where it is the default.
    node: Node | None

    @property
    def text(self) -> str | None:
        return self.node.spelling() if self.node else None

    @property
    def items(self) -> list[tuple[Any, Node]]:
        return list(zip(self.value, self.node.items, strict=True)) if self.node else []

    def __str__(self) -> str:
        return display.shorten(self.text or "the default", 80)


Ways = Iterator[tuple[Loosening, str]]
# Takes the option's name, its old value and its new one.
Looser = Callable[[str, Given, Given], Ways]


def if_changed(name: str, old: Given, new: Given) -> Ways:
    """Reports any change to an option as loosening the config, where neither direction is known to be stricter."""
    yield "option", f"{name} changed from {old} to {new}"


def if_switched(name: str, old: Given, new: Given) -> Ways:
    yield "option", f"{name} turned {'on' if new.value else 'off'}"


def if_turned_on(name: str, old: Given, new: Given) -> Ways:
    return if_switched(name, old, new) if new.value else iter(())


def if_raised(name: str, old: Given, new: Given) -> Ways:
    if old.value is None or new.value is None:
        yield from if_changed(name, old, new)
    elif new.value > old.value:
        yield "limit", f"{name} raised from {old} to {new}"


def if_lowered(name: str, old: Given, new: Given) -> Ways:
    if old.value is None or new.value is None:
        yield from if_changed(name, old, new)
    elif new.value < old.value:
        yield "limit", f"{name} lowered from {old} to {new}"


def if_any_raised(name: str, old: Given, new: Given) -> Ways:
    before, after = old.value or {}, new.value or {}
    if not all(key in after and after[key] <= limit for key, limit in before.items()):
        yield "limit", f"{name} changed from {old} to {new}"


def _if_listed(words: str, find: Callable[[Sequence[str], Sequence[str]], list[str]]) -> Looser:
    def looser(name: str, old: Given, new: Given) -> Ways:
        if old.value is None or new.value is None:
            yield from if_changed(name, old, new)
        elif names := find(old.value, new.value):
            yield "option", f"{words} {display.listing(names, 6)}"

    return looser


if_more_allowed = _if_listed("now allows", lambda old, new: globs.not_covered(new, old))
if_fewer_forbidden = _if_listed("no longer forbids", globs.not_covered)
if_fewer_required = _if_listed("no longer requires", lambda old, new: [item for item in old if item not in new])


def if_unpinned(name: str, old: Given, new: Given, *, exact: bool = False) -> Ways:
    """Yields the ways in which a list of expected inputs, outputs or weights became less strict.

    In an `exact` list, an added item allows something new.
    """
    return (("pin", words) for words in _pins(old, new, exact))


def _pins(old: Given, new: Given, exact: bool) -> Iterator[str]:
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
