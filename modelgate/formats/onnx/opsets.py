"""Which operators each ONNX opset has, and which others ONNX Runtime ships, without importing either.

`scripts/update_onnx_opsets.py` writes opsets.json. Operators are keyed as in `Model.op_counts`.
"""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

from modelgate.core import package
from modelgate.core.dialect import Fault
from modelgate.core.model import Model, Op

# An opset this far past the newest may have come out since this release of modelgate. One beyond that is a mistake.
_OPSETS_TO_COME = 3


class Opsets(NamedTuple):
    # The versions of the packages that were asked.
    sources: Mapping[str, str]
    # The newest opset of each standard domain.
    newest: Mapping[str, int]
    # The first opset that has the operator, and the one that removed it, if any.
    standard: Mapping[str, tuple[int, int | None]]
    # The first opset at which ONNX Runtime has an operator that the standard lacks there.
    onnxruntime: Mapping[str, int]


@cache
def opsets() -> Opsets:
    return Opsets(**package.table("formats/onnx/opsets.json"))


def domain_of(op_type: str) -> str:
    return op_type.rpartition("::")[0]


def calls_function(model: Model, op: Op) -> bool:
    """Says whether the file itself defines the operator, as a local function."""
    return any(model.graphs[name].parent is None for name in op.calls)


def unsupported(model: Model) -> Iterator[Op]:
    def is_lacking(kind: str) -> bool:
        known, domain = opsets(), domain_of(kind)
        is_newer = domain in known.newest and model.opsets.get(domain, 0) > known.newest[domain]
        return kind not in known.standard and kind not in known.onnxruntime and not is_newer

    return (op for _, op in model.find_ops(is_lacking) if not calls_function(model, op))


def faults(model: Model) -> Iterator[Fault]:
    """Yields the opsets that do not exist, and the operators that are not in theirs."""
    wrong = {kind: fault for kind in model.op_counts if (fault := _not_in_opset(model, kind))}
    users: dict[str, list[Op]] = {}
    for graph, op in model.find_ops(wrong.__contains__):
        # A function has imports of its own.
        if not calls_function(model, op) and (graph is model.main or domain_of(op.type) in model.opsets):
            users.setdefault(op.type, []).append(op)
    yield from (Fault(kind, *wrong[kind], ops, _is_refused(model, kind)) for kind, ops in sorted(users.items()))
    for domain, newest in opsets().newest.items():
        name, version = domain or "ai.onnx", model.opsets.get(domain, 1)
        if not 0 < version <= newest + _OPSETS_TO_COME:
            yield Fault(name, f"opset {version} does not exist (the newest is {newest})", "export it again")
        elif version > newest:
            verdict = f"opset {version} is newer than any that modelgate knows ({newest})"
            yield Fault(name, verdict, "upgrade modelgate, or export at an older opset", is_certain=False)


def _is_refused(model: Model, kind: str) -> bool:
    """Says whether every runtime would refuse an operator that is not in the model's opset.

    ONNX Runtime has operators of its own, and imports the domains that it knows. TensorRT ignores a plugin's domain.
    """
    known, domain = opsets(), domain_of(kind)
    if domain not in model.opsets:
        return not domain
    return known.onnxruntime.get(kind, 2**63) > model.opsets[domain] and not kind.endswith(("_TRT", "Plugin"))


def _not_in_opset(model: Model, kind: str) -> tuple[str, str] | None:
    """Returns what is wrong with using this type, and the remedy."""
    known, domain = opsets(), domain_of(kind)
    opset = model.opsets.get(domain)
    if opset is None:
        # Before IR version 3 a file imported nothing.
        return (
            ("is in a domain that the model does not import", f"add {domain or 'ai.onnx'} to opset_import")
            if model.opsets
            else None
        )
    if domain not in known.newest:
        return None
    # ONNX Runtime's optimizer writes some of its own operators into the default domain.
    if "com.microsoft" in model.opsets and known.onnxruntime.get(kind, opset + 1) <= opset:
        return None
    if kind not in known.standard:
        return (
            (f"is not in opset {opset}", "replace it, or give it a domain of its own")
            if opset <= known.newest[domain]
            else None
        )
    first, removed = known.standard[kind]
    if opset < first:
        return f"is not in opset {opset}", f"it came with opset {first}; export at that, or replace it"
    if removed is not None and opset >= removed:
        return f"is not in opset {opset}", f"opset {removed} removed it; export again with a current exporter"
    return None
