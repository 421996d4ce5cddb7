"""An ExecuTorch program as a `Model`; or a data file by itself, which is only weights."""

import contextlib

from modelgate.core.errors import NotAModelError, ReadError
from modelgate.core.model import Graph, Model, Undecoded, Weight
from modelgate.core.read_options import ReadOptions
from modelgate.formats.common.parsing import bytes_in_file, choose_signature, constant_in, weights_of
from modelgate.formats.executorch import xnnpack
from modelgate.formats.executorch.method import Method
from modelgate.formats.executorch.storage import PROGRAM, DataRange, Segments, dtype_of, named_in_data_file
from modelgate.sources.files import File
from modelgate.sources.paths import join, parent, suffix
from modelgate.sources.tree import Tree

_AT_BOUNDS = "dynamic sizes are at their upper bounds, which is all that the program stores"


def read(tree: Tree, file: File, options: ReadOptions) -> Model:
    if file.head(6)[4:] == b"FT":
        if _is_used(tree, file.path):
            raise NotAModelError(file.path, "it holds the weights of a program beside it", "Name the .pte file.")
        return _data_alone(file)
    storage, blobs = Segments(tree, file), dict[tuple[int, int], Graph]()
    undecoded: dict[int, Undecoded] = {}

    def open_blob(backend: str, place: DataRange) -> Graph | None:
        if backend != xnnpack.BACKEND:
            undecoded[place.offset] = Undecoded(f"the {backend} blob", bytes_in_file(*place, backend))
            return None
        if place[1:] not in blobs:
            blobs[place.offset, place.size] = xnnpack.read(storage, place, f"xnnpack_{len(blobs)}")
        return blobs[place.offset, place.size]

    plans = sorted(storage.root.tables(PROGRAM.plans), key=lambda plan: plan.string(0) != "forward")
    methods = [Method(storage, plan, open_blob) for plan in plans]
    graphs = {graph.name: graph for graph in (*(method.graph for method in methods), *blobs.values())}
    if not methods or len(graphs) != len(methods) + len(blobs):
        raise ReadError(file.path, "damaged: it has no method, or two of one name")
    signatures = tuple(method.signature for method in methods)
    chosen = choose_signature(file.path, signatures, options.signature or signatures[0].key)
    backends = sorted({name for method in methods for name in method.backends})
    metadata = {method.name: value for method in methods if (value := method.constant) is not None}
    return Model(
        file.path,
        "executorch",
        storage.files,
        weights_of(graphs.values()),
        graphs,
        chosen.inputs,
        chosen.outputs,
        signatures=signatures,
        signature=chosen,
        metadata=metadata | ({"backends": ", ".join(backends)} if backends else {}),
        uncounted_constants=tuple(
            f"{name} keeps its weights in a blob of its own; budget file bytes instead"
            for name in backends
            if name != xnnpack.BACKEND
        ),
        undecoded=tuple(undecoded.values()),
        assumptions=(_AT_BOUNDS,) if methods[signatures.index(chosen)].is_dynamic else (),
    )


def _is_used(tree: Tree, path: str) -> bool:
    for program in (join(parent(path), name) for name in tree.names(parent(path)) if suffix(name) == ".pte"):
        with contextlib.suppress(ReadError):
            if (file := tree.file(program)).head(6)[4:] == b"ET" and path in read(tree, file, ReadOptions()).files:
                return True
    return False


def _data_alone(file: File) -> Model:
    weights, uncounted = dict[int, Weight](), False
    for key, (place, layout) in named_in_data_file(file).items():
        uncounted |= layout is None
        dtype, sizes = (
            (dtype_of(file.path, layout.scalar(0, "b")), layout.scalars(1, "i")) if layout else ("uint8", [place.size])
        )
        weights.setdefault(place.offset, constant_in(*place, key, dtype, sizes))
    cause = "only the program knows the types of a backend's data; put it beside this file"
    return Model(
        file.path,
        "executorch",
        {file.path: file.size},
        tuple(weights.values()),
        uncounted_constants=(cause,) * uncounted,
    )
