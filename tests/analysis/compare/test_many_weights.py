"""The savings on copies and on many small weights, held against the plain way."""

import shutil

import numpy as np
import pytest

import modelgate
from modelgate.analysis.weights import distance
from modelgate.core.model import Values, Weight
from modelgate.formats.common.parsing import bytes_in_memory
from modelgate.report import render
from modelgate.tools import diff
from tests.analysis.compare.models import network, safetensors, values
from tests.support import MODELS, copy, write

pytestmark = pytest.mark.usefixtures("project")


def real(array, stored=None):
    content = Values(bytes_in_memory(array.ravel()[:stored].tobytes))
    return distance.Real(
        Weight("w", "variable", array.dtype.name, array.shape, array.size, array.nbytes, content), None
    )


def test_stacked_weights_are_as_far_apart_as_numpy_says():
    forms = [((4, 4), "float32"), ((16,), "float32"), ((4, 4), "float16"), ((300, 300), "float32")] * 3
    arrays = [(values(at, *shape), values(-at - 1, *shape, dtype=dtype)) for at, (shape, dtype) in enumerate(forms)]
    pairs = [(real(old), real(new)) for old, new in arrays]
    # One that lacks values must not cost the others of its stack theirs.
    *found, lacking = distance.between([*pairs, (real(arrays[0][0]), real(arrays[0][1], stored=3))])
    sums = [(old.size, *(np.square(each, dtype=float).sum() for each in (old, new, new - old))) for old, new in arrays]
    assert (np.array(found), lacking) == (pytest.approx(np.array(sums), rel=1e-4), None)


@pytest.mark.parametrize("name", [each for each in MODELS if each.startswith(("core/", "weights/"))])
def test_a_copy_compares_as_it_would_in_full_without_a_weight_being_read(name, monkeypatch):
    for side in ("old", "new"):
        copy(name.split("/")[0], f"{side}/{name.split('/')[0]}")
    with monkeypatch.context() as patch:
        patch.setattr("modelgate.analysis.weights.value_scan.Scan", None)
        quick = modelgate.diff(f"old/{name}", f"new/{name}")
    monkeypatch.setattr(diff, "_have_same_files", lambda old, new: False)
    assert quick == modelgate.diff(f"old/{name}", f"new/{name}")


def test_a_copy_with_other_data_or_another_companion_is_no_copy():
    network("a/m.onnx", data="m.data")
    network("b/m.onnx", seeds="xy", data="m.data")
    assert modelgate.diff("a/m.onnx", "b/m.onnx").values_changed
    safetensors("c/model.safetensors", {"w": values(0, 4, 4)})
    write("c/config.json", '{"hidden_size": 4}')
    shutil.copytree("c", "d")
    write("d/config.json", '{"hidden_size": 8}')
    assert modelgate.diff("c", "d").summary == "config.json changed; same structure, same values"


def test_the_text_needs_no_list_of_weights(run):
    network("old.onnx")
    network("new.onnx", (8, 60, 4, 4))
    assert run("diff", "old.onnx", "new.onnx").out == render(modelgate.diff("old.onnx", "new.onnx"), "text")


@pytest.mark.parametrize(
    ("grown", "scopes"),
    [(["a.b.c", "a.b.d"], ["a/b/c", "a/b/d"]), (["a.b.c", "a.b"], ["a/b"]), (["a.b", "a.bb"], ["a/b", "a/bb"])],
)
def test_growth_is_told_where_it_divides(grown, scopes):
    names = ["a.b.c", "a.b.d", "a.b", "a.bb", "e"]
    for path, larger in (("old.safetensors", ()), ("new.safetensors", grown)):
        safetensors(path, {f"{name}.weight": values(name, 4, 8 if name in larger else 4) for name in names})
    (table,) = (each for each in modelgate.diff("old.safetensors", "new.safetensors").attribution if each.by == "scope")
    assert [row.name for row in table.rows] == scopes
