"""This module reads a torch.export archive into a `Model`."""

import re
from collections.abc import Container, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from modelgate.core import display, limits
from modelgate.core.errors import NotAModelError, ReadError
from modelgate.core.model import Graph, Model, Port, Signature, Tensor, TensorKey, Weight
from modelgate.core.read_options import ReadOptions
from modelgate.formats.common.parsing import choose_signature, constant, json_object, require_connected, text
from modelgate.formats.pytorch.weights import to_weights
from modelgate.formats.torch_export import weights
from modelgate.formats.torch_export.graph import ProgramGraphReader, SymbolicGraph, choice, tensors_in, typed
from modelgate.sources.archive import Archive
from modelgate.sources.files import File

_PROGRAM = re.compile(r"([^/]*/)models/([^/]+)\.json|()serialized_exported_(program)\.json")
_EXTRA_BYTES = 2**16
_NO_VALUES = "the archive has no values for {}, exported as meta or fake tensors; load the weights before exporting"


def read(file: File, options: ReadOptions) -> Model:
    archive = Archive(file, is_deflate_only=True)
    members = sorted(filter(None, map(_PROGRAM.fullmatch, archive.entries)), key=lambda match: match[2] != "model")
    if not members:
        is_compiled = any("/data/aotinductor/" in name for name in archive.entries)
        raise (NotAModelError if is_compiled else ReadError)(file.path, "this archive holds no exported program")
    try:
        return _read(archive, members, options)
    except (LookupError, TypeError, AttributeError) as error:
        cause = f"damaged: its program is not laid out as torch.export writes one ({type(error).__name__}: {error})"
        raise ReadError(file.path, cause) from error


def _read(archive: Archive, members: list[re.Match[str]], options: ReadOptions) -> Model:
    path, top = archive.file.path, members[0][1] or ""
    reader, programs, signatures, found = ProgramGraphReader(path), [], [], list[Weight]()
    for member in members:
        name = member[2] or "model"
        programs.append(program := json_object(path, member[0], archive.read(member[0], limits.JSON_BYTES)))
        views = list(weights.views(archive, top, name))
        graph, specs = reader.read(program["graph_module"]["graph"], name), program["graph_module"]["signature"]
        graph = _without_tokens(graph, specs["input_specs"])
        own = to_weights(path, ((key, view, False) for key, view in views if view))
        own += _without_values(path, graph, specs["input_specs"], {key for key, view in views if not view})
        inputs, outputs = (_ports(graph, specs[side]) for side in ("input_specs", "output_specs"))
        tensors = {**graph.tensors, **_parameters(path, graph, specs["input_specs"], own)}
        graph = replace(graph, tensors=tensors, inputs=tuple(port.name for port in inputs))
        require_connected(path, graph)
        reader.graphs[graph.name] = graph
        signatures.append(Signature(name, inputs, outputs, graph.name))
        found += own
    chosen = choose_signature(path, signatures, options.signature) if options.signature else signatures[0]
    schema, extra = programs[0].get("schema_version"), f"{top}extra/" if top else "extra_files/"
    metadata = {
        name.removeprefix(extra): text(archive.read(name, _EXTRA_BYTES))
        for name, entry in archive.entries.items()
        if name.startswith(extra) and entry.file_size <= _EXTRA_BYTES
    }
    opsets = typed(programs[0].get("opset_version", {}), dict)
    absent = [weight.name for weight in found if not weight.values]
    return Model(
        path,
        "torch-export",
        {path: archive.file.size},
        tuple(found),
        {name: graph for name, graph in reader.graphs.items() if graph},
        chosen.inputs,
        chosen.outputs,
        signatures=tuple(signatures) if signatures[1:] else (),
        signature=chosen if signatures[1:] else None,
        opsets={"" if name == "aten" else name: typed(version, int) for name, version in opsets.items()},
        format_version=typed(schema["major"] if isinstance(schema, dict) else schema, int),
        metadata={"torch_version": str(programs[0].get("torch_version", "before 2.6")), **metadata},
        uncounted_variables=(_NO_VALUES.format(display.listing(absent)),) if absent else (),
        pickle=partial(weights.pickles, archive),
    )


def _ports(graph: Graph, specs: Any) -> tuple[Port, ...]:
    own = (spec["arg"] for kind, spec in map(choice, specs) if kind in ("user_input", "user_output", "loss_output"))
    tensors = (graph.tensor(key) for spec in own for key in ([spec["name"]] if "name" in spec else tensors_in(spec)))
    return tuple(Port(tensor.name, tensor.dtype, tensor.shape, tensor=tensor.name) for tensor in tensors)


def _without_tokens(graph: SymbolicGraph, specs: Any) -> SymbolicGraph:
    """Returns a graph whose operators do not read the effect tokens among its inputs, which no caller gives."""
    tokens = {spec["arg"]["name"] for kind, spec in map(choice, specs) if kind == "token"}
    if not tokens:
        return graph
    ops = [op._replace(inputs=tuple(None if key in tokens else key for key in op.inputs)) for op in graph.ops]
    return replace(graph, ops=ops, outputs=tuple(key for key in graph.outputs if key not in tokens))


def _weight_inputs(specs: Any) -> Iterator[tuple[str, str]]:
    """Yields the name of each weight in a program's signature, and of the graph input that it feeds."""
    for kind, spec in map(choice, specs):
        if kind in ("parameter", "buffer", "tensor_constant"):
            yield typed(spec[f"{kind}_name"], str), typed(spec["arg"]["name"], str)


def _without_values(path: str, graph: Graph, specs: Any, names: Container[str]) -> tuple[Weight, ...]:
    """Returns the weights that have these names, as the graph describes them."""
    tensors = {name: graph.tensors[key] for name, key in _weight_inputs(specs) if name in names}
    return tuple(
        replace(
            constant(path, name, str(own.dtype), [typed(size, int) for size in own.shape or ()], None), kind="variable"
        )
        for name, own in tensors.items()
    )


def _parameters(path: str, graph: Graph, specs: Any, stored: tuple[Weight, ...]) -> Mapping[TensorKey, Tensor]:
    """Returns the graph inputs that the program's signature `specs` mark as weights, with their stored values."""
    by_name = {name: weight for weight in stored for name in (weight.name, *weight.aliases)}
    # A tensor subclass is stored as its parts, under its own name.
    by_owner = {own[: dot.start()]: by_name[own] for own in reversed(by_name) for dot in re.finditer(r"\.", own)}
    found: dict[TensorKey, Tensor] = {}
    for name, key in _weight_inputs(specs):
        weight = by_name.get(name) or by_owner.get(name)
        if weight is None:
            raise ReadError(path, f"damaged: the archive has no values for {name}")
        found[key] = graph.tensor(key)._replace(weight=weight)
    return found
