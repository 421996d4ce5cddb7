"""This module writes summaries as a TensorBoard event file. Import it lazily: it needs that optional package."""

import os
from collections import Counter
from collections.abc import Iterator
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter

from modelgate.core.display import inert
from modelgate.core.errors import ModelgateError
from modelgate.core.results.summarize import SummarizeResult, Summary


def write(result: SummarizeResult, folder: str) -> None:
    """Writes the event file. Its name and events hold no time, so a second run replaces it with the same bytes."""
    path = os.path.join(folder, f"events.out.tfevents.modelgate.{result.collection}")
    try:
        os.makedirs(folder, exist_ok=True)
        with open(path, "wb") as stream:
            writer = RecordWriter(stream)
            for event in _events(result):
                writer.write(event.SerializeToString())
    except OSError as error:
        raise ModelgateError(f"{path}: cannot write it ({error.strerror}). Choose another folder.") from error


def _events(result: SummarizeResult) -> Iterator[Any]:
    yield Event(file_version="brain.Event:2")
    uses = Counter[str]()
    for summary in result.summaries:
        for tag, content in _values(summary):
            # TensorBoard would show two tensors of one name as two steps of one.
            uses[tag] += 1
            unique = tag if uses[tag] == 1 else f"{tag} ({uses[tag]})"
            yield Event(summary={"value": [{"tag": inert(unique), **content}]})


def _values(summary: Summary) -> Iterator[tuple[str, dict[str, Any]]]:
    if summary.kind != "activation":
        yield summary.name, {"histo": _histogram(summary)} if summary.shape else _scalar(summary.value)
        return
    yield f"{summary.name}/activation", {"histo": _histogram(summary)}
    for name, share in (("zeros", summary.zeros), ("sixes", summary.sixes)):
        if share is not None:
            yield f"{summary.name}/{name}", _scalar(share)


def _scalar(value: float | None) -> dict[str, Any]:
    return {"simple_value": float("nan") if value is None else value}


def _histogram(summary: Summary) -> dict[str, Any]:
    if summary.histogram is None or summary.mean is None or summary.std is None:
        return {"num": 0}
    count = float(summary.count - summary.non_finite)
    return {
        "min": summary.min,
        "max": summary.max,
        "num": count,
        "sum": summary.mean * count,
        "sum_squares": (summary.std * summary.std + summary.mean * summary.mean) * count,
        "bucket_limit": summary.histogram.edges[1:],
        "bucket": [float(count) for count in summary.histogram.counts],
    }
