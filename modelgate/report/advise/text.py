"""The text report of `advise`, grouped by checker."""

from modelgate.core import display
from modelgate.core.causes import for_flags
from modelgate.core.results.advise import Advice, AdvicePart, AdviseResult
from modelgate.report import tables
from modelgate.report.terminal import paint

_AMOUNTS = {"bytes": display.size, "micros": tables.duration, "flops": tables.count}


def render(result: AdviseResult) -> str:
    lines = tables.heading(result.path, [result.format, display.size(result.file_bytes)])
    quiet = []
    for checker in result.checkers:
        own = [advice for advice in result.advice if advice.checker == checker]
        if own:
            lines += [paint(checker, "bold"), *(line for advice in own for line in _advice(advice, result.file_bytes))]
        else:
            reason = result.skipped.get(checker)
            quiet.append(f"{checker}: " + (f"skipped; {for_flags(reason)}" if reason else "nothing to advise"))
    lines += [paint(line, "dim") for text in quiet for line in tables.wrapped(text, "")]
    lines += [line for note in result.notes for line in tables.wrapped(f"note: {for_flags(note)}", "")]
    return "\n".join(lines) + "\n"


def _advice(advice: Advice, file_bytes: int) -> list[str]:
    headline = advice.message
    if advice.saved_bytes is not None:
        saving = f"{display.size(advice.saved_bytes)} ({display.percent(advice.saved_bytes, file_bytes)})"
        headline = f"save {'up to ' if advice.at_most else ''}{saving}: {headline}"
    remedy = tables.wrapped(f"how: {advice.remedy}", "    ") if advice.remedy else []
    parts = tables.fitted([_cells(part) for part in advice.parts], "<>><", "    ")
    return [*tables.wrapped(headline), *parts, *(paint(line, "dim") for line in remedy)]


def _cells(part: AdvicePart) -> tuple[str, ...]:
    amount = _AMOUNTS[part.unit](part.amount)
    return ("  " * part.depth + part.name, amount, display.percent(part.share, 1), part.remark or "")
