"""Two rules and a score of a team's own."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from modelgate.plugin import COUNT, SHARE, Model, Option, Problem, rule, score

Array = np.ndarray[Any, Any]


@rule("max-rank", Option("limit", COUNT, "The most dimensions that pass.", required=True))
def max_rank(model: Model, limit: int) -> Iterator[Problem]:
    """Limits the number of dimensions of each weight.

    ## Why
    Our accelerator leaves a larger tensor to the CPU.

    ## Fix
    Reshape it when exporting.
    """
    for weight in model.weights:
        if len(weight.shape) > limit:
            yield Problem(f"{weight.name} has {len(weight.shape)} dimensions", subject=weight.name)


@rule("max-shrinkage", Option("limit", SHARE, "The share of parameters that may go.", default=0.5), needs_base=True)
def max_shrinkage(model: Model, limit: float) -> Iterator[Problem]:
    """Finds a model that lost many of its parameters, as when a stand-in is committed by mistake."""
    if model.base and (now := model.figure("params")) < (1 - limit) * (before := model.base.figure("params")):
        yield Problem(f"its parameters fell from {before:,} to {now:,}")


@score("map")
def mean_average_precision(outputs: Mapping[str, Array], labels: Mapping[str, Array]) -> float:
    """Returns a detector's mAP at an overlap of a half, as Pascal VOC defines it since 2010.

    The model gives `boxes` as corners, `scores` and `classes`, each with a row for each detection. The samples' file
    has `true_boxes` and `true_classes`, with the class -1 in the rows that an image does not need.
    """
    return float(
        np.mean([_average_precision(outputs, labels, kind) for kind in np.unique(labels["true_classes"]) if kind >= 0])
    )


def _average_precision(outputs: Mapping[str, Array], labels: Mapping[str, Array], kind: int) -> float:
    found = []
    for image, true_boxes in enumerate(labels["true_boxes"]):
        wanted, is_taken = true_boxes[labels["true_classes"][image] == kind], set[int]()
        own = outputs["classes"][image] == kind
        boxes, confidences = outputs["boxes"][image][own], outputs["scores"][image][own]
        for at in np.argsort(-confidences, kind="stable"):
            overlaps = _overlaps(boxes[at], wanted)
            best = int(overlaps.argmax()) if len(wanted) and overlaps.max() >= 0.5 else None
            # A second box on the same object is a false alarm.
            found.append((confidences[at], best is not None and best not in is_taken))
            is_taken |= set() if best is None else {best}
    hits = np.array([is_hit for _, is_hit in sorted(found, key=lambda pair: -pair[0])], bool)
    precisions = np.cumsum(hits) / np.arange(1, len(hits) + 1)
    best_from_here = np.maximum.accumulate(precisions[::-1])[::-1]
    return float(best_from_here[hits].sum() / np.count_nonzero(labels["true_classes"] == kind))


def _overlaps(box: Array, others: Array) -> Array:
    shared = np.clip(np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2]), 0, None).prod(1)
    return shared / ((box[2:] - box[:2]).prod() + (others[:, 2:] - others[:, :2]).prod(1) - shared + 1e-12)
