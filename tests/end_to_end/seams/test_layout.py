"""What import-linter's layers do not hold."""

import ast
import graphlib

import grimp
import pytest

from modelgate.formats.registry import READERS
from modelgate.formats.tflite.operators import OPERATORS
from tests.support import ROOT

SOURCE = ROOT / "modelgate"
NAMES = {each.name for reader in READERS for each in reader.formats} | {"tensorflow"}
# A flag and a capability have this name too.
NAMES -= {"checkpoint"}


def texts_compared(tree):
    """The strings in comparisons, patterns, keys and the arguments of `startswith` and its kin."""
    for node in ast.walk(tree):
        parts = []
        if isinstance(node, ast.Compare | ast.MatchValue | ast.Set | ast.Tuple | ast.Subscript):
            parts = [node]
        elif isinstance(node, ast.Dict):
            parts = filter(None, node.keys)
        elif isinstance(node, ast.Call) and getattr(node.func, "attr", "") in (
            "startswith",
            "endswith",
            "get",
            "split",
        ):
            parts = [node]
        for inner in (each for part in parts for each in ast.walk(part)):
            if isinstance(inner, ast.Constant) and isinstance(inner.value, str):
                yield inner.value


def test_the_scan_sees_a_comparison():
    assert list(texts_compared(ast.parse("model.format == 'onnx'"))) == ["onnx"]


@pytest.mark.parametrize(
    "package", sorted(p.name for p in SOURCE.iterdir() if p.is_dir() and p.name not in ("formats", "__pycache__"))
)
def test_no_format_or_operator_is_named_outside_formats(package):
    # `opaque` is also a setting, and a family of operators.
    forbidden = (
        NAMES - {"opaque"} | set(OPERATORS) | {"Conv", "Conv2D", "MatMul", "Identity", "Const", "Transpose", "Flex"}
    )
    found = {
        (path.name, text)
        for path in (SOURCE / package).rglob("*.py")
        for text in texts_compared(ast.parse(path.read_bytes()))
    }
    # A runtime has the first name too, and the folders of a release's exports have the others.
    allowed = {("targets.py", "tflite"), ("files.py", "onnx"), ("files.py", "openvino")}
    # A server's table of backends says which formats each loads.
    allowed |= {("backends.py", name) for name in NAMES}
    assert found and {(name, text) for name, text in found if text in forbidden} <= allowed


def test_there_is_no_import_cycle():
    """The graph has the imports inside functions, and those for type checking."""
    graph = grimp.build_graph("modelgate", cache_dir=None)
    assert graph.direct_import_exists(importer="modelgate.formats.onnx.reader", imported="modelgate.formats.onnx.model")
    graphlib.TopologicalSorter(
        {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    ).prepare()
