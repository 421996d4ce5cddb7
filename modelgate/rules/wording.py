"""Wording that several rules share."""

from collections.abc import Iterable, Iterator

from modelgate.core import display
from modelgate.core.errors import ReadError
from modelgate.core.model import Op, Weight
from modelgate.core.options import globs
from modelgate.rules.rule import Problem, Target


def per_type(ops: Iterable[Op], verdict: str, *advice: str) -> Iterator[Problem]:
    """Yields one problem for each operator type, with where it is used."""
    users: dict[str, list[str]] = {}
    for op in ops:
        users.setdefault(op.type, []).append(op.name)
    for kind, names in sorted(users.items()):
        uses = display.plural(len(names), "use")
        yield Problem(f"{kind} {verdict} ({uses})", kind, (f"at: {display.listing(names)}", *advice), len(names))


def per_callback(ops: Iterable[Op]) -> Iterator[Problem]:
    return per_type(ops, "calls Python code that is not in the file", "rewrite the function with operators")


def type_matches(kind: str, glob: str) -> bool:
    """True if an operator type matches a glob.

    A glob without capitals ignores case, since `conv_2d` would otherwise match no operator and pass unnoticed.
    """
    return globs.matches(kind.lower() if glob.islower() else kind, glob)


def about_weight(
    weight: Weight, verdict: str, details: tuple[str, ...], actual: float, limit: float | None = None
) -> Problem:
    message = f"{display.shorten(weight.name)} ({display.tensor(weight.dtype, weight.shape)}) {verdict}"
    return Problem(message, weight.name or "unnamed", details, actual, limit, series="weights")


def about_error(target: Target, error: ReadError, *, unchecked: bool = True) -> Problem:
    """Returns a problem for a read error, which names the file only if that is not the model itself."""
    is_own = error.path == target.model.path
    return Problem(f"{error.cause}. {error.remedy}" if is_own else str(error), unchecked=unchecked)
