"""The rule that a model has as many labels as classes."""

from modelgate.analysis import classes, companions
from modelgate.core import display
from modelgate.core.dependency import Dependency
from modelgate.core.errors import NotApplicableError, PointerError, ReadError
from modelgate.core.options.kinds import TEXT, Option
from modelgate.rules.rule import PATH, Outcome, Problem, Target, rule


@rule(
    "labels",
    Option("file", PATH, "Text with a label on each line, or JSON. By default, the labels that the model has."),
    Option("output", TEXT, "The output that has the classes. By default, any."),
    dependencies=lambda path, file, output: [Dependency(file, "labels")] if file else [],
)
def labels(target: Target, file: str | None, output: str | None) -> Outcome:
    """Requires as many labels as the model's output has classes.

    ## Why
    An app looks up the index of the best score in a list. With a line too few or too many, every later class gets its
    neighbour's name, and nothing fails.

    ## Fix
    Write the labels from the code that trains the model. Without `file`, they are a TFLite model's packed file, Core
    ML's class labels, `names` in the metadata, or `id2label`. Against a base, a label that is added, removed or moved
    is an `interface-change`. See [Releases](releases.md).

    ```yaml
    models:
      - path: android/digits.tflite
        rules:
          labels: android/labels.txt
    ```
    """
    try:
        found = companions.labels(target.analysis)
    except ReadError as error:
        message = f"{error.path} cannot be read: {error.cause}"
        yield Problem(message, error.path, (error.remedy,), unchecked=isinstance(error, PointerError))
        return
    if found is None:
        raise NotApplicableError("it has no labels of its own, and no `file` is given")
    count, outputs = len(found.names), classes.outputs(target.analysis)
    has = f"{found.source} has {display.plural(count, 'label')}"
    if output is not None and not (outputs := [port for port in outputs if output in port.names]):
        names = display.listing([port.names[0] for port in classes.outputs(target.analysis)], 8) or "not known"
        yield Problem(f"it has no output {output}; its outputs are {names}", output, unchecked=True)
        return
    counts = {port.names[0]: sizes for port in outputs if (sizes := list(classes.counts(port)))}
    if not counts and (
        sizes := [size for description in target.analysis.descriptions if (size := description.classes())]
    ):
        counts = {"its head": sizes}
    # One score stands for two classes.
    if any(count in sizes or (count, sizes) == (2, [1]) for sizes in counts.values()):
        return
    if len(counts) == 1 and len(outputs) <= 1:
        ((name, (size, *_)),) = counts.items()
        yield Problem(
            f"{has}, but {name} has {size:,} {'class' if size == 1 else 'classes'}",
            found.source,
            actual=count,
            limit=size,
        )
    else:
        remedy = "no output has as many classes; name the one with `output`" if counts else "its classes are not known"
        yield Problem(f"{has}, and {remedy}", found.source, unchecked=True)
