"""The four ways to group operators. Each gives a tree of those that are accounted, with nothing hidden yet."""

from __future__ import annotations

import re
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from modelgate.analysis.graph import scopes
from modelgate.core import limits
from modelgate.core.traces import StackFrame
from modelgate.tools.profile.nodes import ProfileNode

# tfprof's name, which scripts that read its answers expect.
ROOT = "_TFProfRoot"
_LONGEST_FUNCTION = 19
_GRADIENT = re.compile(r"gradients/(.+?)_grad/")
_FRAMEWORK_FILE = re.compile(
    r"(?:^|[/\\])(?:site-packages|dist-packages|tensorflow[/\\]python|torch[/\\]nn|keras[/\\]src)[/\\]"
)


@dataclass(eq=False, repr=False, slots=True)
class Branch:
    name: str
    nodes: Sequence[ProfileNode] = ()
    own: scopes.Amounts = field(default_factory=scopes.Amounts)
    total: scopes.Amounts = field(default_factory=scopes.Amounts)
    children: list[Branch] = field(default_factory=list)
    # In the scope view, the name in parts.
    path: scopes.Path = ()
    # In the code view, a line that is not the user's own.
    in_framework: bool = False

    def walk(self) -> Iterator[Branch]:
        pending = [self]
        while pending:
            branch = pending.pop()
            yield branch
            pending += reversed(branch.children)

    def keep(self, kept: Container[Branch]) -> None:
        """Drops all branches but those `kept`. What is under a dropped one moves up."""
        pending = [(branch, self) for branch in reversed(self.children)]
        self.children = []
        while pending:
            branch, parent = pending.pop()
            below, branch.children = branch.children, []
            if branch in kept:
                parent.children.append(branch)
                parent = branch
            pending += [(child, parent) for child in reversed(below)]

    def add_up(self) -> None:
        for branch in reversed(list(self.walk())):
            branch.total = scopes.added([branch.own, *(child.total for child in branch.children)])


Accounted = Callable[[ProfileNode], bool]


def by_scope(nodes: Sequence[ProfileNode], accounted: Accounted) -> Branch:
    tree = scopes.build((node.path, node, node.amounts) for node in nodes if accounted(node))
    return _by_scope(tree, ())[0]


def _by_scope(scope: scopes.Scope[ProfileNode], path: scopes.Path) -> tuple[Branch, ProfileNode | None]:
    """Returns a scope's branch, and the first operator or weight inside it."""
    children, sample = [], scope.items[0] if scope.items else None
    while scope.children:
        # Each scope is let go as it is used, since a large model has hundreds of thousands.
        part, child = scope.children.popitem()
        branch, inside = _by_scope(child, (*path, part))
        children.append(branch)
        sample = sample if scope.items else inside
    name = _scope_name(path, sample, len(scope.items) == 1) if sample and path else ROOT
    return Branch(name, scope.items, scope.own, scope.total, children[::-1], path), sample


def _scope_name(path: scopes.Path, inside: ProfileNode, alone: bool) -> str:
    """Returns a scope's name, spelt as the file spells the names inside it, so that one regex fits both."""
    if alone and ";" not in inside.name:
        return inside.name
    if inside.op is None and "/" not in inside.name and inside.name.startswith(dotted := ".".join(path)):
        return dotted
    return ("/" if inside.name.startswith("/") else "") + "/".join(path)


def by_graph(nodes: Sequence[ProfileNode], accounted: Accounted) -> Branch:
    """Returns the graph view, a tree from the results back through their inputs.

    An operator that several others read goes under the first one reached.
    """
    consumed = {source for node in nodes for source in node.inputs}
    results = sorted((node for node in nodes if node not in consumed), key=lambda node: node.name)
    root, seen = Branch(ROOT), set()
    # After the results come all the others, for a cycle that no result reads.
    pending = [(node, root) for node in reversed([*results, *nodes])]
    while pending:
        node, parent = pending.pop()
        if node in seen:
            continue
        seen.add(node)
        if accounted(node):
            parent.children.append(Branch(node.short_name, (node,), node.amounts))
            parent = parent.children[-1]
        pending += [(source, parent) for source in reversed(node.inputs)]
    root.add_up()
    return root


def by_type(nodes: Sequence[ProfileNode], accounted: Accounted) -> Branch:
    tree = scopes.build(((node.type,), node, node.amounts) for node in nodes if accounted(node))
    types = [Branch(scope.part, scope.items, scope.own, scope.total) for scope in tree.children.values()]
    return Branch(ROOT, total=tree.total, children=types)


def by_code(nodes: Sequence[ProfileNode], accounted: Accounted) -> Branch:
    by_name = {node.name: node for node in nodes}
    names: dict[tuple[StackFrame, str], str] = {}
    entries = []
    for node in filter(accounted, nodes):
        stack, mark = _stack(node, by_name)
        for frame in stack:
            if (frame, mark) not in names:
                names[frame, mark] = _frame_name(frame) + mark
        if stack:
            entries.append((tuple(names[frame, mark] for frame in stack), node, node.amounts))
    framework = {name for (frame, _), name in names.items() if _FRAMEWORK_FILE.search(frame.file)}

    def branch(scope: scopes.Scope[ProfileNode]) -> Branch:
        name, children = scope.part or ROOT, list(map(branch, scope.children.values()))
        return Branch(name, scope.items, scope.own, scope.total, children, in_framework=name in framework)

    return branch(scopes.build(entries))


def _stack(node: ProfileNode, by_name: Mapping[str, ProfileNode]) -> tuple[Sequence[StackFrame], str]:
    """Returns an operator's call stack.

    A gradient goes under the line that made its forward operator, and not under the one call that made all gradients.
    """
    gradient = _GRADIENT.search(node.name[:1000])
    forward = by_name.get(gradient[1]) if gradient and node.stack else None
    stack, mark = (forward.stack, " (gradient)") if forward and forward.stack else (node.stack, "")
    return stack[: limits.NESTING_DEPTH], mark


def _frame_name(frame: StackFrame) -> str:
    function = frame.function if len(frame.function) <= _LONGEST_FUNCTION else f"{frame.function[:17]}..."
    file = frame.file.replace("\\", "/").rpartition("/")[2]
    return f"{file}:{frame.line}:{function}"


GROUPINGS = {"scope": by_scope, "graph": by_graph, "op": by_type, "code": by_code}
