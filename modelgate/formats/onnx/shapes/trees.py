"""Tree ensembles. The `onnx` package would copy all their nodes to infer a shape, and leaves the classifier's open."""

from modelgate.core.facts import Fact, Rule, Size, Step


def _rows(step: Step) -> Size:
    """Returns the number of rows. An input of one axis is a single row."""
    return step.size(0, 0) if len(step.dims(0)) > 1 else 1


def _classifier(step: Step) -> list[Fact]:
    texts = step.attr("classlabels_strings")
    classes = len(texts or step.integers("classlabels_int64s"))
    labels = Fact((_rows(step),), dtype="string" if texts else "int64")
    return [labels, Fact((_rows(step), classes), dtype="float32")]


RULES: dict[str, Rule] = {
    "ai.onnx.ml::TreeEnsembleClassifier": _classifier,
    "ai.onnx.ml::TreeEnsembleRegressor": lambda step: Fact((_rows(step), step.attr("n_targets")), dtype="float32"),
}
