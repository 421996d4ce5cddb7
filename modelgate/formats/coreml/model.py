"""A Core ML model, or the package around one, as a `Model`. A pipeline's members become one graph."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from modelgate.core import dtypes, limits
from modelgate.core.description import Description, Labels
from modelgate.core.errors import ReadError
from modelgate.core.model import Details, Graph, Model, Op, Port, Signature, Tensor, TensorKey, Undecoded
from modelgate.core.read_options import ReadOptions
from modelgate.formats.common.parsing import bytes_in_file, choose_signature, json_object, weights_of
from modelgate.formats.common.protobuf.lazy import Message
from modelgate.formats.coreml import features, images, kinds, network
from modelgate.formats.coreml.program import Blobs, Program
from modelgate.formats.coreml.scope import GraphBuilder
from modelgate.sources import content
from modelgate.sources.files import File
from modelgate.sources.paths import parent
from modelgate.sources.tree import Tree

if TYPE_CHECKING:
    from modelgate.core.tabular import Tabular
    from modelgate.formats.coreml.trees import Ensemble

_INPUTS, _OUTPUTS, _FUNCTIONS, _DEFAULT_FUNCTION, _METADATA = 1, 10, 20, 21, 100
_TEXTS = {1: "description", 2: "version", 3: "author", 4: "license"}


@dataclass(frozen=True, eq=False)
class CoreMlModel(Model):
    # By image input, what a neural network does to it before its first layer.
    scalers: Mapping[str, images.Scaler] = field(default_factory=dict)


def read_package(tree: Tree, manifest: File, options: ReadOptions) -> Model:
    listed = json_object(manifest.path, "the manifest", manifest.head(limits.JSON_BYTES))
    try:
        names = {key: f"Data/{entry['path']}" for key, entry in listed["itemInfoEntries"].items()}
        root = names[listed["rootModelIdentifier"]]
    except (KeyError, TypeError, AttributeError) as error:
        raise ReadError(manifest.path, "damaged: the manifest does not say which file is the model") from error
    model, package = read(tree, tree.sibling(manifest.path, root), options), parent(manifest.path)
    files = {path: content.size(tree.stored(path)) for path in tree.walk(package) if tree.is_file(path)}
    return replace(model, path=package, files=files | dict(model.files))


def read(tree: Tree, file: File, options: ReadOptions) -> Model:
    stored, blobs = Message.of(file), Blobs(tree, file.path)
    description, version = stored.at(2), stored.number(1)
    graphs: dict[str, Graph] = {}
    default = description.text(_DEFAULT_FUNCTION) or "main"
    functions = sorted(description.every(_FUNCTIONS), key=lambda message: message.text(1) != default)
    interfaces = [(message.text(1), message.every(2), message.every(3)) for message in functions]
    reader, signatures = _Reader(blobs), []
    for name, inputs, outputs in interfaces or [(default, description.every(_INPUTS), description.every(_OUTPUTS))]:
        scope = GraphBuilder(file.path, name, graphs)
        signatures.append(reader.function(scope, stored, name, features.ports(inputs), features.ports(outputs)))
    blobs.require_unshifted()
    listed = tuple(signatures) if functions else ()
    chosen = choose_signature(file.path, listed, options.signature) if options.signature else signatures[0]
    system = f"iOS {kinds.oldest_ios(version)}"
    return CoreMlModel(
        file.path,
        "coreml",
        {file.path: file.size, **{file.path: file.size for file in blobs.files.values()}},
        weights_of(graphs.values()),
        graphs,
        chosen.inputs,
        chosen.outputs,
        ordered_interface=False,
        descriptions=(lambda model: _Classes(reader.labels),),
        scalers=reader.scalers,
        signatures=listed,
        signature=chosen if listed else None,
        format_version=version,
        min_runtime_version=system,
        metadata={"minimum_os": system, **_metadata(description.at(_METADATA))},
        undecoded=tuple(reader.undecoded.values()),
        uncounted_constants=tuple(
            f"{kind} keeps its numbers in fields of its own; budget file bytes instead" for kind in reader.hiding
        ),
        tabular=reader.tabular(),
    )


def _metadata(stored: Message) -> dict[str, str]:
    found = {title: stored.text(number) for number, title in _TEXTS.items()}
    found |= sorted((message.text(1), message.text(2)) for message in stored.every(100))
    return {key: value for key, value in found.items() if value}


class _Classes(Description):
    def __init__(self, read: Callable[[], Sequence[object]]) -> None:
        self._read = read

    def labels(self) -> Labels | None:
        return Labels("its class labels", list(map(str, names)), fit="exact") if (names := self._read()) else None


class _Reader:
    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self._programs: dict[int, Program] = {}
        self.scalers: dict[str, images.Scaler] = {}
        self.hiding: dict[str, None] = {}
        self.undecoded: dict[int, Undecoded] = {}
        self._ensembles: list[Ensemble] = []
        # Reads those of the last member that has any.
        self.labels: Callable[[], Sequence[object]] = tuple

    def function(
        self, scope: GraphBuilder, stored: Message, name: str, inputs: Sequence[Port], outputs: Sequence[Port]
    ) -> Signature:
        keys = [scope.write(_tensor(port)) for port in inputs]
        self._add(scope, stored, name, inputs, outputs)
        graph = scope.finish(keys, (scope.read(port.name) for port in outputs))
        given = (port._replace(tensor=key) for port, key in zip(inputs, keys, strict=True))
        taken = (
            port._replace(tensor=key, shape=graph.tensor(key).shape if port.shape is None else port.shape)
            for port, key in zip(outputs, graph.outputs, strict=True)
        )
        return Signature(name, tuple(given), tuple(taken), graph.name)

    def _add(
        self, scope: GraphBuilder, stored: Message, name: str, inputs: Sequence[Port], outputs: Sequence[Port]
    ) -> None:
        number = max(stored.fields, default=0)
        if number < kinds.FIRST_KIND:
            raise ReadError(scope.path, "truncated or damaged: it has a description, but no model")
        kind, body = kinds.NAMES.get(number, f"kind{number}"), stored.at(number)
        if kind in kinds.LABELLED and not body.fields.keys().isdisjoint((100, 101)):
            self.labels = lambda: body.at(100).texts(1) or body.at(101).numbers(1)
        if kind.startswith("pipeline"):
            self._pipeline(scope, body if kind == "pipeline" else body.at(1))
        elif kind.startswith("neuralNetwork"):
            self.scalers |= images.scalers(body.every(2), inputs)
            self._leave_undecoded("the mean image", *(own for step in body.every(2) for own in step.every(11)))
            network.add(scope, body, inputs, outputs if kind.endswith("Classifier") else ())
        elif kind == "mlProgram":
            if body.start not in self._programs:
                self._programs[body.start] = Program(body, self._blobs)
            (program := self._programs[body.start]).add(scope, name)
            if program.labels:
                self.labels = lambda: program.labels
        else:
            if kind in kinds.HIDING or number not in kinds.NAMES:
                self.hiding[kind] = None
            held = self._trees(scope, kind, body) if kind in kinds.TREES else ()
            self._leave_undecoded(f"the {kind}", body)
            # An optional input, such as a threshold, need not be given.
            given = (*(scope.keys.get(port.name) for port in inputs), *held)
            scope.add(Op(scope.prefix + kind, kind, given, tuple(map(scope.write, map(_tensor, outputs))), Details()))

    def _trees(self, scope: GraphBuilder, kind: str, body: Message) -> list[TensorKey]:
        """Reads a tree ensemble, and returns the tensors of its thresholds and its leaf values."""
        from modelgate.formats.coreml import trees

        self._ensembles.append(ensemble := trees.read(body.at(1)))
        return list(map(scope.hold, ensemble.forest.weights(f"{scope.prefix}{kind}/", "constant")))

    def tabular(self) -> Tabular | None:
        if not self._ensembles:
            return None
        from modelgate.formats.coreml import trees

        return trees.describe(self._ensembles)

    def _leave_undecoded(self, name: str, *messages: Message) -> None:
        for stored in messages:
            content = bytes_in_file(stored.file, stored.start, stored.end - stored.start, name)
            self.undecoded[stored.start] = Undecoded(name, content)

    def _pipeline(self, scope: GraphBuilder, stored: Message) -> None:
        names = stored.texts(2)
        for at, member in enumerate(stored.every(1)):
            inputs, outputs = (features.ports(member.at(2).every(side)) for side in (_INPUTS, _OUTPUTS))
            inner = scope.member(f"{names[at] if at < len(names) else f'model{at}'}/")
            self._add(inner, member, member.at(2).text(_DEFAULT_FUNCTION) or "main", inputs, outputs)
            scope.keys.update({port.name: inner.read(port.name) for port in outputs})


def _tensor(port: Port) -> Tensor:
    return Tensor(port.name, "float32" if port.dtype in dtypes.IMAGES else port.dtype, port.shape)
