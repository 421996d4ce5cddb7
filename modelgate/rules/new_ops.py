"""The rule against operators that the base's version did not need from its runtime."""

from collections.abc import Iterator

from modelgate.core.errors import NotApplicableError
from modelgate.rules.operator_lists import by_type
from modelgate.rules.rule import Outcome, Problem, Target, rule


@rule("new-ops", scope="change", needs="graph")
def new_ops(target: Target) -> Outcome:
    """Flags operator types that the base does not use, and raised operator, opset and IR versions.

    ## Why
    The runtime that is already in users' hands may have been built with only the old operators, or before the new
    versions. The model then fails when it loads there.

    ## Fix
    Export with the old operators and opset, or make sure that every runtime in the field has the new ones and run
    `modelgate accept`. All that is new is one finding, and `ignore` takes each by its name.

    ```yaml
    rules:
      new-ops: {severity: error, ignore: [RESHAPE]}
    ```
    """
    from modelgate.analysis.contract.ports import is_conversion

    comparison = target.compared
    if comparison.old.missing:
        yield Problem(f"the base's operators are not known: {comparison.old.missing}", unchecked=True)
        return
    if is_conversion(comparison.old, comparison.new):
        raise NotApplicableError("the base is for another runtime")
    needs = (*_raised(target), *by_type(target, lambda kind: kind not in comparison.old.operators, "is a new operator"))
    yield from (problem._replace(group="new operators or versions") for problem in needs)


def _raised(target: Target) -> Iterator[Problem]:
    for version in target.compared.versions:
        what = f"opset {version.name}" if version.of == "opset" else f"the {version.name} version"
        if version.new is not None and version.old is None and version.of == "opset":
            yield Problem(f"{what} is new, at version {version.new}", version.name)
        elif version.new is not None and version.old is not None and version.new > version.old:
            yield Problem(
                f"{what} rose from {version.old} to {version.new}", version.name, actual=version.new, limit=version.old
            )
