"""Summaries as a page: a histogram for each activation and each weight."""

from typing import Any
from xml.etree.ElementTree import Element

from modelgate.core import display
from modelgate.core.activations import DEAD_SHARE, SATURATED_SHARE
from modelgate.core.results.summarize import SummarizeResult, Summary
from modelgate.report.html import parts
from modelgate.report.html.page import document, el, widget
from modelgate.report.html.parts import Cell, Column
from modelgate.report.summarize import _words
from modelgate.report.summarize._words import number, share

_FIGURES = ("min", "max", "mean", "std")
_WEIGHT_COLUMNS = (
    Column("weight", "name"),
    Column("kind"),
    Column("stored as"),
    Column("histogram", "histogram"),
    *(Column(title, "number") for title in ("magnitude", *_FIGURES, "zeros", "non-finite")),
    Column("name in the file", "name"),
)
_SCALAR_COLUMNS = (Column("scalar", "name"), Column("stored as"), Column("value", "number"))
_FUSED = "Where the function is fused into its layer, zeros and sixes count outputs at 0 and at 6."


def render(result: SummarizeResult) -> str:
    weights, scalars, activations = _words.groups(result)
    # A file with no graph mostly stores its weights in the order of their names' characters.
    if not any(summary.op for summary in weights):
        weights.sort(key=lambda summary: display.natural_order(summary.name))
    broken = [summary.label or summary.name for summary in result.summaries if summary.non_finite]
    hint = "Zeros are inputs below 0, and sixes are inputs above 6. Red is past the rules' default limits."
    scale = f"{_words.SCALE.capitalize()}."
    return document(
        "summarize",
        result.path,
        _words.facts(result),
        el("p.banner.fail", f"NaN or infinite values in {display.listing(broken)}") if broken else None,
        *(el("p.finding.warning", remark) for remark in _words.remarks(result)),
        parts.section(
            "Activations",
            el("div.panels", *map(_panel, _words.labels(activations), activations)) if activations else None,
            hint=" ".join([hint, *([_FUSED] if any(summary.fused for summary in activations) else []), scale]),
        ),
        parts.section(
            "Weights",
            parts.table("weights", _WEIGHT_COLUMNS, list(map(_row, weights)), 50),
            hint=f"{scale} Select one to enlarge it. The magnitude is the largest absolute value."
            + (" Quantized weights are shown dequantized." if any(summary.dequantized for summary in weights) else ""),
        ),
        parts.section("Scalars", parts.table("scalars", _SCALAR_COLUMNS, list(map(_scalar_row, scalars)), 10)),
    )


def _histogram(summary: Summary) -> dict[str, Any]:
    """Returns a histogram's data for the page.

    The inner edges are evenly spaced, so only the first and last are given.
    """
    assert summary.histogram
    edges = summary.histogram.edges
    return {"counts": summary.histogram.counts, "low": edges[0], "high": edges[-1], "inner": edges[1:3]}


def _row(summary: Summary) -> tuple[Cell, ...]:
    return (
        summary.label or summary.name,
        summary.kind,
        display.tensor(summary.dtype, summary.shape),
        _histogram(summary) if summary.histogram else _words.scalar(summary),
        (number(magnitude := _words.magnitude(summary)), magnitude),
        *((number(value := getattr(summary, name)), value) for name in _FIGURES),
        (share(summary.zeros), summary.zeros),
        (f"{summary.non_finite:,}", summary.non_finite) if summary.non_finite else ("", None),
        summary.name if summary.label else "",
    )


def _scalar_row(summary: Summary) -> tuple[Cell, ...]:
    return summary.label or summary.name, summary.dtype, (_words.scalar(summary), summary.value)


def _panel(label: str, summary: Summary) -> Element:
    shares = (
        ("zeros", summary.zeros, share(summary.zeros), DEAD_SHARE),
        ("sixes", summary.sixes, share(summary.sixes), SATURATED_SHARE),
        ("dead channels", summary.dead_channels, _words.dead_channels(summary), DEAD_SHARE),
    )
    figures = [f"{name} {number(value)}" for name in _FIGURES[2:] if (value := getattr(summary, name)) is not None]
    return el(
        "article.panel",
        el("h3", display.shorten(label, 70), title=summary.name),
        el("p.muted", " · ".join([f"{summary.activation}{', fused' if summary.fused else ''}", *figures])),
        widget("histogram", **_histogram(summary)) if summary.histogram else None,
        *(
            el(
                "div.gauge",
                el("span.muted", title),
                parts.bar(value, "fail" if value > limit else ""),
                el("span.number", text),
            )
            for title, value, text, limit in shares
            if value is not None
        ),
        el("p.up", f"{summary.non_finite:,} NaN or infinite") if summary.non_finite else None,
    )
