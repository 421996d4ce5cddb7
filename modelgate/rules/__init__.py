"""The rules. Each module here declares one, or a family, with `rule.rule`; a rule is pure and prints nothing."""

from __future__ import annotations

import importlib
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from modelgate.rules.rule import Rule


@cache
def catalogue() -> Mapping[str, Rule]:
    found: dict[str, Rule] = {}
    for path in Path(__file__).parent.glob("[!_]*.py"):
        members = vars(importlib.import_module(f"{__name__}.{path.stem}"))
        for rule in (*members.values(), *members.get("RULES", ())):
            if isinstance(rule, Rule):
                found[rule.name] = rule
    return dict(sorted(found.items()))
