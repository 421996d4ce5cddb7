"""Rules that allow or deny operators by a list."""

from collections.abc import Callable, Iterator, Sequence

from modelgate.core.options.kinds import NAME_GLOBS, Option
from modelgate.core.options.looser import if_fewer_forbidden, if_more_allowed
from modelgate.rules.rule import Outcome, Problem, Target, rule
from modelgate.rules.wording import per_type, type_matches

_OPS = Option("ops", NAME_GLOBS, "As `inspect` lists them; one in lower case matches any case.", required=True)


def by_type(target: Target, wanted: Callable[[str], bool], verdict: str) -> Iterator[Problem]:
    """Gives one problem for each wanted operator type, with where it is used."""
    model, dialect = target.model, target.analysis.dialect
    return per_type((op for graph, op in model.find_ops(wanted) if not dialect.is_saver(graph, op)), verdict)


def _is_listed(kind: str, ops: Sequence[str]) -> bool:
    return any(type_matches(kind, glob) for glob in ops)


@rule("allowed-ops", _OPS._replace(kind=NAME_GLOBS.looser_by(if_more_allowed)), needs="graph")
def allowed_ops(target: Target, ops: Sequence[str]) -> Outcome:
    """Allows only the listed operator types.

    ## Why
    A trimmed runtime, a microcontroller's resolver or an accelerator has only some operators. Any other fails when the
    model loads on the device, long after the build passed.

    ## Fix
    Rewrite the layer with supported operators, or add the operator to the runtime and then to the list. Operators in
    subgraphs and functions count too, except the usual ones of a SavedModel's own save and restore functions.

    ```yaml
    rules:
      allowed-ops: [CONV_2D, DEPTHWISE_CONV_2D, FULLY_CONNECTED, "*_POOL_2D", RESHAPE, SOFTMAX]
    ```
    """
    return by_type(target, lambda kind: not _is_listed(kind, ops), "is not an allowed operator")


@rule("forbidden-ops", _OPS._replace(kind=NAME_GLOBS.looser_by(if_fewer_forbidden)), needs="graph")
def forbidden_ops(target: Target, ops: Sequence[str]) -> Outcome:
    """Forbids the listed operator types.

    ## Why
    Some operators are slow on the target, give other results there, or touch files and the network.

    ## Fix
    Export the model without the operator, or take it off the list. Operators in subgraphs and functions count too,
    except the usual ones of a SavedModel's own save and restore functions.

    ```yaml
    rules:
      forbidden-ops: ["Flex*", WHILE]
    ```
    """
    return by_type(target, lambda kind: _is_listed(kind, ops), "is a forbidden operator")
