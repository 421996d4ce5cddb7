"""This module reads a GraphDef, MetaGraph, SavedModel or checkpoint into a `Model`."""

import posixpath
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

from modelgate.core import limits
from modelgate.core.errors import NotAModelError, ReadError
from modelgate.core.model import Graph, Model, Port, Signature, Undecoded
from modelgate.core.operators import having_trait
from modelgate.core.read_options import ReadOptions
from modelgate.formats.common.parsing import bytes_in_memory, choose_signature, text
from modelgate.formats.common.protobuf.framing import require_whole_message
from modelgate.formats.common.protobuf.schema import message_class
from modelgate.formats.common.protobuf.weightless import Weightless
from modelgate.formats.tensorflow import checkpoint, layout, protos, roles, sniff, variables
from modelgate.formats.tensorflow.graph import read_graphs, tensor_key
from modelgate.formats.tensorflow.operators import OPERATORS
from modelgate.sources import content
from modelgate.sources.files import File
from modelgate.sources.paths import join, parent, relative
from modelgate.sources.tree import Tree

_FORMATS = {"GraphDef": "graphdef", "MetaGraphDef": "metagraph", "SavedModel": "savedmodel"}
_CALLS = frozenset(
    "PartitionedCall StatefulPartitionedCall While StatelessWhile If StatelessIf Case StatelessCase".split()
)
_INIT_SIGNATURE, _INIT_COLLECTIONS = "__saved_model_init_op", ("saved_model_main_op", "legacy_init_op")
_NEVER_OUTPUTS = frozenset({"Const", "Assign", "NoOp", "Parameter", "Assert"})


@dataclass(frozen=True, eq=False)
class TensorFlowModel(Model):
    # The names of the operators that a SavedModel's loader runs once, to fill its tables.
    startup: tuple[str, ...] = ()


def read_checkpoint(tree: Tree, index: File) -> Model:
    saved = checkpoint.read(tree, index)
    weights = [
        replace(weight, name=key.removesuffix(roles.VALUE_SUFFIX), aliases=(key,))
        if key.endswith(roles.VALUE_SUFFIX)
        else weight
        for key, weight in saved.weights.items()
    ]
    return Model(index.path, "checkpoint", saved.files, tuple(weights))


def read_graph_file(tree: Tree, file: File, options: ReadOptions) -> Model:
    head = file.head(4096)
    kind = sniff.message_name(file, head) or "GraphDef"
    message_type = message_class("tensorflow/tensorflow", kind)
    proto, weightless = (
        _parse_text(file, message_type) if sniff.is_text_proto(head) else Weightless.parse(file, message_type)
    )
    meta = _choose_meta_graph(file.path, proto, options.tags) if kind == "SavedModel" else proto
    graph_def = proto if kind == "GraphDef" else meta.graph_def
    if not graph_def.node:
        raise (NotAModelError if kind == "GraphDef" else ReadError)(file.path, "it holds no graph nodes")
    graphs = read_graphs(graph_def, weightless)
    _require_library(file.path, graph_def)
    main = next(iter(graphs.values()))

    is_folder = kind == "SavedModel" and posixpath.basename(file.path) in layout.SAVED_MODEL_NAMES
    files = _saved_model_files(tree, file, meta) if is_folder else {file.path: file.size}
    index = _find_checkpoint(tree, file, kind, main, options)
    saved = checkpoint.read(tree, index) if index else checkpoint.Checkpoint({}, {})
    joined = variables.join(file.path, graphs, graph_def, saved.weights)
    tensors = {**main.tensors, **{key: main.tensors[key]._replace(weight=w) for key, w in joined.in_graph.items()}}
    constants = [tensor.weight for graph in graphs.values() for tensor in graph.tensors.values() if tensor.weight]

    signatures = () if kind == "GraphDef" else _signatures(file.path, meta, main)
    signature = _default_signature(signatures)
    if options.signature:
        signature = choose_signature(file.path, signatures, options.signature)
    inputs, outputs = (signature.inputs, signature.outputs) if signature else _graph_ends(main)
    ends = [tuple(port.tensor for port in side if port.tensor is not None) for side in (inputs, outputs)]
    graphs[main.name] = replace(main, tensors=tensors, inputs=ends[0], outputs=ends[1])
    hiding = having_trait(OPERATORS, "hides_weights", {op.type for graph in graphs.values() for op in graph.ops})
    metadata = {
        "tensorflow_version": "" if kind == "GraphDef" else meta.meta_info_def.tensorflow_version,
        "debug_info": "\n".join(graph_def.debug_info.files),
    }
    return TensorFlowModel(
        startup=() if kind == "GraphDef" else _startup(meta),
        path=parent(file.path) if is_folder and not tree.is_file(parent(file.path)) else file.path,
        format=_FORMATS[kind],
        files=files | saved.files,
        weights=(*joined.weights, *constants),
        graphs=graphs,
        inputs=inputs,
        outputs=outputs,
        ordered_interface=signature is None,
        outputs_inferred=signature is None,
        signatures=signatures,
        signature=signature,
        tags=() if kind == "GraphDef" else tuple(sorted(meta.meta_info_def.tags)),
        format_version=graph_def.versions.producer,
        metadata={key: value for key, value in metadata.items() if value},
        uncounted_constants=tuple(
            f"{name} keeps its weights in its engine; budget file bytes instead" for name in hiding
        ),
        uncounted_variables=tuple(joined.uncounted),
        undecoded=tuple(_undecoded(tree, graph_def, files)),
    )


def _undecoded(tree: Tree, graph_def: Any, files: Iterable[str]) -> Iterator[Undecoded]:
    """Yields the parts that are stored but not decoded: vocabularies and compiled programs."""
    yield Undecoded("its strings", lambda size: _strings(graph_def))
    for path in sorted(path for path in files if "/assets/" in f"/{path}"):
        yield Undecoded(f"its asset {posixpath.basename(path)}", bytes_in_memory(partial(_digest_of, tree, path)))


def _strings(graph_def: Any) -> Iterator[bytes]:
    for node in chain(graph_def.node, *(function.node_def for function in graph_def.library.function)):
        if node.op == "Const" and "value" in node.attr:
            yield from (text + b"\0" for text in node.attr["value"].tensor.string_val)
        yield from (node.attr[name].s for name in ("module", "serialized_segment") if name in node.attr)


def _digest_of(tree: Tree, path: str) -> bytes:
    return content.of_text_file(tree.stored(path)).encode()


def _require_library(path: str, graph_def: Any) -> None:
    """Raises an error if the graph lacks the function library that it needs.

    Functions and versions are stored after the nodes, so this detects a file that was cut between two nodes.
    """
    if graph_def.HasField("library") or graph_def.HasField("versions"):
        return
    for node in (node for node in graph_def.node if node.op in _CALLS):
        for name in filter(None, protos.function_names(node)):
            raise ReadError(path, f"truncated or damaged: {node.name} calls {name}, but the graph has no functions")


def _parse_text(file: File, message_type: Any) -> tuple[Any, Weightless]:
    from google.protobuf import text_format

    limits.require_within(file.path, "bytes of text", file.size, limits.STRUCTURE_BYTES)
    content = text(file.head(file.size)).removeprefix("\ufeff")
    limits.require_within(file.path, "operators", content.count("op:"), limits.OPERATORS)
    try:
        return text_format.Merge(content, message_type(), allow_unknown_field=True), Weightless(file)
    except (text_format.ParseError, ValueError, RecursionError) as error:
        raise ReadError(file.path, f"truncated or damaged: its text does not parse ({str(error)[:200]})") from error


def _choose_meta_graph(path: str, saved_model: Any, tags: tuple[str, ...] | None) -> Any:
    by_tags = {frozenset(meta.meta_info_def.tags): meta for meta in reversed(saved_model.meta_graphs)}
    if tags is None and len(by_tags) == 1:
        return saved_model.meta_graphs[0]
    wanted = frozenset(("serve",) if tags is None else tags)
    if wanted not in by_tags:
        there = "; ".join(sorted(",".join(sorted(tag)) for tag in by_tags))
        cause = f"it has no graph with the tags {','.join(sorted(wanted))}"
        raise ReadError(path, cause, f"Choose one with --tags, or `tags` in the config: {there}.")
    return by_tags[wanted]


def _saved_model_files(tree: Tree, file: File, meta: Any) -> dict[str, int]:
    folder = parent(file.path)
    names = [relative(path, folder) or path for path in layout.saved_model_members(tree, folder)]
    names += [
        f"assets/{asset.filename}"
        for asset in meta.asset_file_def
        if tree.kind(join(folder, "assets", asset.filename)) != "folder"
    ]
    members = {name: tree.sibling(file.path, name) for name in names}
    for name in filter(members.__contains__, layout.BOOKKEEPING):
        require_whole_message(members[name])
    return {member.path: member.size for member in members.values()}


def _find_checkpoint(tree: Tree, file: File, kind: str, main: Graph, options: ReadOptions) -> File | None:
    if options.checkpoint:
        index = layout.checkpoint_prefix(tree, options.checkpoint) + layout.INDEX
        if not tree.kind(index):
            raise ReadError(file.path, f"its checkpoint {index} is missing", "Give the prefix of a V2 checkpoint.")
        return tree.file(index)
    if kind == "SavedModel":
        name = "variables/variables" + layout.INDEX
        types = {op.type for op in main.ops}
        # Local variables are not saved, so variables alone do not call for a checkpoint.
        needed = types & roles.VARIABLE_OPS and types & {"RestoreV2", "StatefulPartitionedCall"}
        return tree.sibling(file.path, name) if needed or tree.kind(join(parent(file.path), name)) else None
    prefix = file.path.removesuffix(layout.META)
    if prefix != file.path and (tree.kind(prefix + layout.INDEX) or layout.has_shards(tree, prefix)):
        return tree.sibling(file.path, posixpath.basename(prefix) + layout.INDEX)
    return None


def _signatures(path: str, meta: Any, main: Graph) -> tuple[Signature, ...]:
    def port(key: str, info: Any) -> Port:
        tensor = tensor_key(info.name) if info.name else None
        if tensor is not None and tensor not in main.tensors:
            if not any(op.name == info.name for op in main.ops):
                raise ReadError(path, f"dangling input: the signature's {key} is {info.name}, which nothing produces")
            tensor = None
        stored = main.tensor(tensor or "")
        shape = protos.shape(info.tensor_shape) if info.HasField("tensor_shape") else stored.shape
        return Port(key, protos.dtype(info.dtype) or stored.dtype, shape, key, tensor=tensor)

    def side(infos: Mapping[str, Any]) -> tuple[Port, ...]:
        return tuple(port(key, infos[key]) for key in sorted(infos))

    defined = meta.signature_def
    keys = sorted(key for key in defined if not key.startswith("__"))
    return tuple(Signature(key, side(defined[key].inputs), side(defined[key].outputs), main.name) for key in keys)


def _startup(meta: Any) -> tuple[str, ...]:
    names = [
        info.name for key, own in meta.signature_def.items() if key == _INIT_SIGNATURE for info in own.outputs.values()
    ]
    names += (
        name
        for key in _INIT_COLLECTIONS
        if key in meta.collection_def
        for name in meta.collection_def[key].node_list.value
    )
    return tuple(name.partition(":")[0] for name in names)


def _default_signature(signatures: tuple[Signature, ...]) -> Signature | None:
    return min(signatures, key=lambda signature: signature.key != "serving_default", default=None)


def _graph_ends(graph: Graph) -> tuple[tuple[Port, ...], tuple[Port, ...]]:
    inputs, outputs = [], []
    for op in graph.ops:
        key = op.outputs[0] if op.outputs else None
        tensor = graph.tensor(key or "")
        port = Port(op.name, tensor.dtype, tensor.shape, tensor=key)
        if op.type == "Placeholder":
            inputs.append(port)
        excepted = op.type in _NEVER_OUTPUTS or op.name.rpartition("/")[2] in _NEVER_OUTPUTS
        if not excepted and not any(output in graph.consumers for output in op.outputs):
            outputs.append(port)
    return tuple(inputs), tuple(outputs)
