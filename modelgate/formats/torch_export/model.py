"""This module reads a torch.export archive into a `Model`."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from modelgate.core import limits
from modelgate.core.errors import NotAModelError, ReadError
from modelgate.core.model import Graph, Model, Port, Signature, Tensor, TensorKey, Weight
from modelgate.core.read_options import ReadOptions
from modelgate.formats.common.parsing import choose_signature, json_object, require_connected, text
from modelgate.formats.pytorch.weights import to_weights
from modelgate.formats.torch_export import weights
from modelgate.formats.torch_export.graph import ProgramGraphReader, choice, tensors_in, typed
from modelgate.sources.archive import Archive
from modelgate.sources.files import File

_PROGRAM = re.compile(r"([^/]*/)models/([^/]+)\.json|()serialized_exported_(program)\.json")
_EXTRA_BYTES = 2**16


def read(file: File, options: ReadOptions) -> Model:
    archive = Archive(file)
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
        own = to_weights(path, ((key, view, False) for key, view in weights.views(archive, top, name)))
        graph = reader.read(program["graph_module"]["graph"], name)
        specs = program["graph_module"]["signature"]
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
        pickle=partial(weights.pickles, archive),
    )


def _ports(graph: Graph, specs: Any) -> tuple[Port, ...]:
    own = (spec["arg"] for kind, spec in map(choice, specs) if kind in ("user_input", "user_output", "loss_output"))
    tensors = (graph.tensor(key) for spec in own for key in ([spec["name"]] if "name" in spec else tensors_in(spec)))
    return tuple(Port(tensor.name, tensor.dtype, tensor.shape, tensor=tensor.name) for tensor in tensors)


def _parameters(path: str, graph: Graph, specs: Any, stored: tuple[Weight, ...]) -> Mapping[TensorKey, Tensor]:
    """Returns the graph inputs that the program's signature `specs` mark as weights, with their stored values."""
    by_name, found = (
        {name: weight for weight in stored for name in (weight.name, *weight.aliases)},
        dict[TensorKey, Tensor](),
    )
    for kind, spec in map(choice, specs):
        if kind in ("parameter", "buffer", "tensor_constant"):
            name, key = typed(spec[f"{kind}_name"], str), typed(spec["arg"]["name"], str)
            # A tensor subclass is stored as its parts.
            weight = by_name.get(name) or next(
                (weight for own, weight in by_name.items() if own.startswith(f"{name}.")), None
            )
            if weight is None:
                raise ReadError(path, f"damaged: the archive has no values for {name}")
            found[key] = graph.tensor(key)._replace(weight=weight)
    return found
