"""Summaries for the terminal: a line and a sparkline for each tensor."""

import math
from collections.abc import Sequence
from itertools import pairwise

from modelgate.core import display
from modelgate.core.display import inert
from modelgate.core.results.summarize import Histogram, SummarizeResult, Summary
from modelgate.report import tables
from modelgate.report.summarize import _words
from modelgate.report.summarize._words import dead_channels, facts, labels, number, remarks, scalar, share
from modelgate.report.terminal import TERMINAL, paint

_BLOCKS, _ASCII = " ▁▂▃▄▅▆▇█", " .:-=+*#@"
_SPARK_WIDTH = 16
_NARROWEST_NAME = 36


def render(result: SummarizeResult) -> str:
    weights, scalars, activations = _words.groups(result)
    lines = tables.heading(result.path, facts(result))
    if weights:
        heading = ("weight", "stored as", "histogram", "min", "max", "mean", "std", "zeros", "non-finite")
        lines += _table(heading, list(map(_weight, weights)))
    if scalars:
        lines += _table(
            ("scalar", "stored as", "value"), [(summary.name, summary.dtype, scalar(summary)) for summary in scalars]
        )
    if activations:
        heading = ("activation", "function", "histogram", "min", "max", "mean", "std", "zeros", "sixes")
        lines += _table(
            (*heading, "dead channels", "non-finite"), list(map(_activation, labels(activations), activations))
        )
    lines += [paint(inert(remark), "yellow") for remark in remarks(result)]
    if any(summary.histogram for summary in result.summaries):
        lines.append(paint(_words.SCALE, "dim"))
    if any(summary.dequantized for summary in result.summaries):
        lines.append(paint("quantized weights are shown dequantized", "dim"))
    if any(summary.fused for summary in activations):
        lines.append(paint("* fused, so zeros and sixes count outputs at 0 and 6, not inputs below and above", "dim"))
    return "\n".join(lines) + "\n"


def _table(heading: Sequence[str], rows: list[tuple[str, ...]]) -> list[str]:
    titles = [title if not at or any(row[at] for row in rows) else "" for at, title in enumerate(heading)]
    names = list(dict.fromkeys(inert(row[0]) for row in rows))
    width = max(tables.room([titles, *rows], ""), _NARROWEST_NAME)
    # Names that differ only in their middle are worth a long line.
    while len(set(tables.shortened(names, width))) < len(names) and width < max(map(len, names)):
        width += max(8, width // 4)
    first, *rest = tables.fitted([titles, *rows], "<<<".ljust(len(titles), ">"), "", width)
    return ["", paint(first, "bold"), *rest]


def _figures(summary: Summary) -> tuple[str, ...]:
    numbers = (summary.min, summary.max, summary.mean, summary.std)
    return (sparkline(summary.histogram), *map(number, numbers), share(summary.zeros))


def _non_finite(summary: Summary) -> str:
    return f"{summary.non_finite:,}" if summary.non_finite else ""


def _weight(summary: Summary) -> tuple[str, ...]:
    figures = _figures(summary) if summary.histogram else (scalar(summary), "", "", "", "", "")
    return (summary.name, display.tensor(summary.dtype, summary.shape), *figures, _non_finite(summary))


def _activation(label: str, summary: Summary) -> tuple[str, ...]:
    dead = dead_channels(summary)
    function = f"{summary.activation}{'*' if summary.fused else ''}"
    return (label, function, *_figures(summary), share(summary.sixes), dead, _non_finite(summary))


def sparkline(histogram: Histogram | None) -> str:
    """Draws a histogram in one line.

    Heights follow the square root, so that a thin tail shows beside a tall peak, and a blank is an empty stretch.
    """
    if histogram is None:
        return ""
    counts, marks = histogram.counts, _BLOCKS if TERMINAL.get().unicode else _ASCII
    cuts = [len(counts) * place // _SPARK_WIDTH for place in range(_SPARK_WIDTH + 1)]
    if len(counts) < _SPARK_WIDTH:
        cuts = list(range(len(counts) + 1))
    heights = [sum(counts[start:end]) / (end - start) for start, end in pairwise(cuts)]
    tallest = max(heights)
    return "".join(marks[math.ceil(math.sqrt(height / tallest) * (len(marks) - 1))] for height in heights)
