"""An IR as a `Model`."""

import posixpath
from collections.abc import Iterator
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from modelgate.core import limits
from modelgate.core.errors import UPGRADE, ReadError
from modelgate.core.model import Model
from modelgate.formats.common.parsing import require_unshifted, weights_of
from modelgate.formats.openvino.graph import IrGraphReader
from modelgate.formats.openvino.layout import weights_path
from modelgate.sources import content
from modelgate.sources.files import File
from modelgate.sources.tree import Tree

_VERSIONS = ("10", "11")
_METADATA_DEPTH = 8


def read(tree: Tree, file: File) -> Model:
    path, root, beside = file.path, _parsed(file), weights_path(file.path)
    if (version := root.get("version", "")) not in _VERSIONS:
        is_old = version.isdecimal() and len(version) == 1
        remedy = "Convert the original model again: OpenVINO has not read these since 2021." if is_old else UPGRADE
        raise ReadError(path, f"it is of IR version {version[:20] or 'none'}, and modelgate reads 10 and 11", remedy)
    reader = IrGraphReader(path, lambda: tree.sibling(path, posixpath.basename(beside)))
    try:
        inputs, outputs = reader.main(root)
    except (KeyError, ValueError) as error:
        raise ReadError(path, f"damaged: a layer or an edge has a missing or wrong value ({error})") from error
    if reader.weights_end:
        require_unshifted(tree.file(beside), reader.weights_end)
    files = {path: file.size} | ({beside: content.size(tree.stored(beside))} if tree.is_file(beside) else {})
    notes = (note for tag in ("meta_data", "rt_info") for holder in root.iterfind(tag) for note in _notes(holder, ()))
    return Model(
        path,
        "openvino",
        files,
        weights_of(reader.graphs.values()),
        reader.graphs,
        inputs,
        outputs,
        opsets={"": reader.opset} if reader.opset else {},
        format_version=int(version),
        min_runtime_version=f"opset{reader.opset}" if reader.opset else None,
        metadata=dict(notes),
    )


def _parsed(file: File) -> Element:
    def refuse(*_: object) -> None:
        raise ReadError(
            file.path, "it has a document type, which could define entities", "Save it again with OpenVINO."
        )

    limits.require_within(file.path, "bytes of XML", file.size, limits.STRUCTURE_BYTES)
    parser, builder, marks = expat.ParserCreate(), TreeBuilder(), 0
    parser.buffer_text, parser.StartDoctypeDeclHandler = True, refuse
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler = builder.data
    try:
        for chunk in file.pieces(0, file.size, 2**20):
            marks += chunk.count(b"<") - chunk.count(b"</")
            limits.require_within(file.path, "XML elements", marks, limits.XML_ELEMENTS)
            parser.Parse(chunk)
        parser.Parse(b"", True)
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise ReadError(file.path, f"truncated or damaged: its XML does not parse ({error})") from error
    return builder.close()


def _notes(holder: Element, above: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    if len(above) < _METADATA_DEPTH:
        for element in holder:
            path = (*above, element.get("name", element.tag))
            if value := element.get("value"):
                yield ".".join(path), value
            yield from _notes(element, path)
