"""A diff to paste into a pull request or a release note."""

from modelgate.core.results.diff import Attribution, Behaviour, DiffResult
from modelgate.report import behaviour_words, changes
from modelgate.report.markdown_text import code, prose, table

_MOST_ITEMS = 30


def render(result: DiffResult) -> str:
    metrics = [
        (row.title, row.old.text or "none", row.new.text or "none", row.change.replace("<", "&lt;"))
        for row in changes.telling_metrics(result)
    ]
    operators = [f"{code(kind)}: {prose(what)}" for kind, what in changes.operator_changes(result)]
    blocks = [
        f"### {code(result.old.path)} → {code(result.new.path)}",
        *(f"❌ **{prose(line)}**" for line in [behaviour_words.alarm(result.behaviour)] if line),
        f"**In short**: {prose(result.summary)}",
        *([f"**Values**: {prose(result.values_summary)}"] if result.values_summary else []),
        *(_behaviour(result.behaviour) if result.behaviour else ()),
        table(("metric", "before", "after", "change"), "<>>>", metrics),
        *map(_shares, result.attribution),
        *filter(None, [layers(result, _MOST_ITEMS)]),
        *_section("Function", [prose(line) for line in result.function]),
        *_section("Interface", [prose(text, name=name) for text, name in changes.interface_lines(result)]),
        *_section("What travels with it", [prose(line) for line in changes.part_lines(result)]),
        *_section("Operators", operators),
        *_section("Notes", [prose(note) for note in changes.diff_notes(result)]),
    ]
    return "\n\n".join(blocks) + "\n"


def layers(result: DiffResult, most: int) -> str:
    """Tabulates the layers whose values moved most."""
    noted = any(change.note for change in result.layers[:most])
    rows = [
        [code(layer.name, 56), behaviour_words.amount(layer).replace("<", "&lt;"), *[prose(layer.note or "")] * noted]
        for layer in result.layers[:most]
    ]
    rows += [[f"and {len(result.layers) - most:,} more", "", *[""] * noted]] if result.layers[most:] else []
    return table(["values by layer", "changed by", *[""] * noted], "<>" + "<" * noted, rows) if rows else ""


def _behaviour(behaviour: Behaviour) -> list[str]:
    titles, rows = behaviour_words.output_rows(behaviour)
    cells = [
        [code(name), *(changes.arrows(cell).replace("<", "&lt;") for cell in rest)]
        for name, *rest in rows[:_MOST_ITEMS]
    ]
    remarks = "\n".join(f"- {prose(line)}" for line in behaviour_words.remarks(behaviour))
    return list(
        filter(
            None,
            [prose(behaviour_words.headline(behaviour)), remarks, table(titles, "<" + ">" * (len(titles) - 1), cells)],
        )
    )


def _shares(attribution: Attribution) -> str:
    unit = changes.unit_of(attribution.metric)
    rows = [
        (
            f"*{row.name}*" if row.remainder else code(row.name),
            unit.signed(row.new - row.old),
            prose(changes.share_detail(row, unit)),
        )
        for row in attribution.rows
    ]
    return table((changes.attribution_title(attribution), "change", ""), "<><", rows)


def _section(title: str, items: list[str]) -> list[str]:
    more = [f"*And {len(items) - _MOST_ITEMS:,} more, which the JSON lists.*"] if items[_MOST_ITEMS:] else []
    return [f"#### {title}", "\n".join(f"- {item}" for item in (*items[:_MOST_ITEMS], *more))] if items else []
