"""This module finds the tensors or operators that an index, a name or a glob stands for."""

from collections.abc import Callable, Sequence

from modelgate.core import display
from modelgate.core.errors import ModelgateError
from modelgate.core.options import globs

# For each graph and each of its tensors or operators, all that it can be called.
Names = Sequence[Sequence[Sequence[str]]]


def pick(path: str, noun: str, wanted: Sequence[str] | None, names: Names) -> list[list[int]]:
    """Returns the indices of the wanted items in each graph. An empty list picks all, and None picks none."""
    if not wanted:
        return [[] if wanted is None else list(range(len(own))) for own in names]
    picked: set[tuple[int, int]] = set()
    for given in wanted:
        # A name can hold a comma, so it is a list only if it names nothing.
        for part in [given] if "," not in given or _find(given, names) else given.split(","):
            if not (found := _find(part, names)):
                remedy = f"Give a name, a glob or an index below {max(map(len, names))}"
                raise ModelgateError(f"{path}: it has no {noun} {display.shorten(part)}. {remedy}.")
            picked |= found
    return [[at for at in range(len(own)) if (graph, at) in picked] for graph, own in enumerate(names)]


def _find(given: str, names: Names) -> set[tuple[int, int]]:
    def where(test: Callable[[Sequence[str]], bool]) -> set[tuple[int, int]]:
        return {(graph, at) for graph, own in enumerate(names) for at, spellings in enumerate(own) if test(spellings)}

    found = where(lambda spellings: given in spellings) or where(lambda spellings: _is_called(spellings, given))
    # ONNX's names are often numbers too, so both readings count.
    if given.isdecimal() and len(given) < 12:
        found |= {(graph, int(given)) for graph, own in enumerate(names) if int(given) < len(own)}
    return found


def _is_called(names: Sequence[str], glob: str) -> bool:
    parts = [part for name in names if ";" in name for part in name.split(";") if not part.isdecimal()]
    return any(globs.matches(name, glob) for name in (*names, *parts))
