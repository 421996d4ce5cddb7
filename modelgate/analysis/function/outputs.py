"""What kind of numbers an output holds, which training does not change. Import this freely: it needs no NumPy."""

from collections.abc import Iterator, Mapping, Sequence

from modelgate.analysis.function.change import Change
from modelgate.analysis.graph import wiring
from modelgate.core import display
from modelgate.core.flow import INDICES, PASSING, Flow, Node

PROBABILITIES, LOGARITHMS, UNIT, UNBOUNDED, UNKNOWN = "probabilities", "logarithms", "unit", "unbounded", "unknown"
_WORDS = {
    PROBABILITIES: "scores from 0 to 1",
    LOGARITHMS: "log-probabilities",
    UNIT: "vectors of unit length",
    UNBOUNDED: "unbounded numbers, such as logits",
}
_BY_KIND = {
    "softmax": PROBABILITIES,
    "sigmoid": PROBABILITIES,
    "log_softmax": LOGARITHMS,
    "unit_length": UNIT,
    "layer": UNBOUNDED,
    "standardize": UNBOUNDED,
    "rms": UNBOUNDED,
}
# These keep every kind but a unit length.
_AVERAGING = ("part", "channels", "concat", "resize", "mean", "largest", "max_pool", "average_pool")
# These keep numbers unbounded.
_GROWING = ("gelu", "mish", "hard_swish", "leaky", "elu", "softplus", "neg", "sum", "add", "sub", "mul", "div", "max")
_MOST_NORM_STEPS = 8


def kinds(flow: Flow) -> Mapping[int, frozenset[str]]:
    """Returns the kinds of number in each node from the last layers to the outputs. A concatenation has several."""
    nodes = flow.nodes
    reached = wiring.reach(flow.outputs, lambda at: () if nodes[at].kind in _BY_KIND else nodes[at].inputs)
    found: dict[int, frozenset[str]] = {}
    for at in sorted(reached):
        found[at] = _kinds(nodes, nodes[at], found)
    return found


def _kinds(nodes: Sequence[Node], node: Node, found: Mapping[int, frozenset[str]]) -> frozenset[str]:
    if node.kind in _BY_KIND:
        return frozenset({_BY_KIND[node.kind]})
    data = [source for source in node.inputs if nodes[source].stage > INDICES]
    given = frozenset().union(*(found[source] for source in data))
    if data and (node.kind in PASSING or (node.kind in _AVERAGING and UNIT not in given)):
        return given
    if node.kind in ("div", "mul") and len(data) == 2 and _divides_by_norm(nodes, node):
        return frozenset({UNIT})
    if node.kind == "log" and given == {PROBABILITIES}:
        return frozenset({LOGARITHMS})
    # A quotient of two activations, or a constant over one, may well be bounded.
    is_quotient = node.kind == "div" and node.inputs[1] in data
    is_growing = node.kind in _GROWING and not is_quotient and UNBOUNDED in given and UNKNOWN not in given
    return frozenset({UNBOUNDED if is_growing else UNKNOWN})


def _divides_by_norm(nodes: Sequence[Node], node: Node) -> bool:
    """Says whether one operand is computed from the other by squaring, summing and taking a root, and guards."""
    for x, at in (node.inputs, node.inputs[::-1]):
        steps: list[str] = []
        while at != x and len(steps) < _MOST_NORM_STEPS and nodes[at].inputs and nodes[at].kind != "layer":
            steps.append(nodes[at].kind)
            at = max(nodes[at].inputs, key=lambda source: nodes[source].stage)
        is_inverse = (node.kind == "div") != ("reciprocal" in steps)
        if at == x and is_inverse and "sum" in steps and {"sqrt", "pow"} & {*steps}:
            return True
    return False


def changes(old: Flow, new: Flow, ports: Sequence[tuple[int, int, str]]) -> Iterator[Change]:
    """Yields the outputs that hold another kind of number now. `ports` has each one's old and new index, and name."""
    before, after = kinds(old), kinds(new)
    for old_index, new_index, name in ports:
        was, now = before[old.outputs[old_index]], after[new.outputs[new_index]]
        lost, gained = sorted(was - now - {UNKNOWN}), sorted(now - was - {UNKNOWN})
        if UNKNOWN not in now and lost and (UNBOUNDED not in lost or UNKNOWN not in was):
            gave, gives = _WORDS[lost[0]], _WORDS[(gained or sorted(now))[0]]
        elif UNKNOWN not in was and gained and gained != [UNBOUNDED]:
            gave, gives = _WORDS[sorted(was)[0]], _WORDS[gained[0]]
        else:
            continue
        if (gave, gives) == (_WORDS[UNIT], _WORDS[UNBOUNDED]):
            gives = "vectors of any length"
        ends = [_last_operator(flow, index) for flow, index in ((old, old_index), (new, new_index))]
        details = (f"it ended with {ends[0]}, and now ends with {ends[1]}",) if ends[0] != ends[1] else ()
        yield Change(name, f"output {display.shorten(name)} gave {gave}, and now gives {gives}", details)


def _last_operator(flow: Flow, index: int) -> str:
    node = flow.nodes[flow.outputs[index]]
    while node.kind in PASSING:
        node = flow.nodes[node.inputs[0]]
    return display.shorten(node.op)
