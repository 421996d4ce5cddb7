"""The checker that explains the part of a model's files that is not weights."""

from collections.abc import Iterator

from modelgate.analysis.analysis import Analysis
from modelgate.core import display
from modelgate.core.results.advise import Advice, AdvicePart

_WORTH_A_LOOK = 0.1


def advise(checker: str, analysis: Analysis, weight_bytes: int) -> Iterator[Advice]:
    model, whole = analysis.model, analysis.model.file_bytes
    rest = whole - weight_bytes
    if rest < _WORTH_A_LOOK * whole or model.uncounted_weights:
        return
    found = [overhead for overhead in analysis.dialect.profiler().overhead() if overhead.bytes > rest / 100]
    known = {overhead.title: overhead.bytes for overhead in found}
    # Writers may share equal strings, and then the sizes above are not the file's.
    if known and sum(known.values()) <= rest:
        known["operators, shapes, metadata and padding"] = rest - sum(known.values())
    else:
        known = {}
    parts = tuple(
        AdvicePart(name, size, "bytes", size / whole) for name, size in sorted(known.items(), key=lambda p: -p[1])
    )
    text = sum(known.get(overhead.title, 0) for overhead in found if overhead.is_text) or None
    message = f"{display.size(rest)} ({display.percent(rest, whole)}) is overhead, not weights"
    message = f"strip names and other text; in all, {message}" if text else message
    yield Advice(
        checker,
        subject="overhead",
        message=message,
        remedy=analysis.format.remedies.cut_overhead,
        current_bytes=rest,
        saved_bytes=text,
        at_most=text is not None,
        parts=parts,
    )
