import json
import os

import pytest

from tests.analysis.compare.models import network, values
from tests.analysis.function.graphs import Builder, detector
from tests.gate.repos import commit
from tests.support import git, write

pytestmark = pytest.mark.usefixtures("repo")
ANIMALS = "cat\ndog\nbee\nant\n"
SORTED = "ant\nbee\ncat\ndog\n"


def said(done):
    return [(finding["severity"], finding["message"]) for finding in done.findings]


@pytest.mark.parametrize("name", ["labels.txt", "net_labels.txt", "labelmap.txt", "coco_classes.txt", "coco.names"])
@pytest.mark.parametrize("base", [("--base", "HEAD"), ("--baseline", "base.json")])
def test_a_file_beside_the_model_is_compared(check, name, base):
    network("models/net.onnx")
    write(f"models/{name}", ANIMALS)
    check("--save-baseline", "base.json")
    commit()
    write(f"models/{name}", SORTED)
    assert said(check(*base)) == [("error", f"labels reordered in {name}: cat, dog, bee, ant -> ant, bee, cat, dog")]


@pytest.mark.parametrize(
    ("old", "new", "severities"),
    [
        (ANIMALS, "\ufeff" + ANIMALS.replace("\n", "\r\n") + "\r\n", []),
        ("background\n" + ANIMALS, "background\n" + SORTED, ["error"]),
        (ANIMALS, "cat\n", ["error"]),
        ("cat\n", ANIMALS, ["error"]),
        (ANIMALS * 3, SORTED * 3, []),
        (ANIMALS, None, ["warning"]),
    ],
)
def test_it_counts_if_it_fits_on_either_side(check, old, new, severities):
    network("net.onnx")
    write("labels.txt", old)
    commit()
    write("labels.txt", new) if new else os.remove("labels.txt")
    assert [severity for severity, _ in said(check("--base", "HEAD"))] == severities


def test_each_model_has_its_own_file_also_in_the_hook(check):
    for name in ("pets", "pets_wild"):
        network(f"{name}.onnx")
        write(f"{name}_labels.txt", ANIMALS)
    commit()
    write("pets_wild_labels.txt", SORTED)
    assert check("--base", "HEAD").changes == {"pets.onnx": "unchanged", "pets_wild.onnx": "modified"}
    git("add", "--all")
    done = check("pets_wild_labels.txt", command="hook")
    assert list(done.models) == ["pets_wild.onnx"] and done.rules == [("interface-change", "warning", "violation")]


def test_a_file_that_is_renamed_with_its_model_is_the_same_list(check):
    network("a.onnx")
    write("a_labels.txt", ANIMALS)
    commit()
    git("mv", "a.onnx", "b.onnx")
    git("mv", "a_labels.txt", "b_labels.txt")
    assert said(check("--base", "HEAD")) == []


def test_a_detector_has_its_classes_beside_its_boxes(check):
    op = Builder()
    op("MatMul", "x", values(0, 3, 8), name="y")
    op.save("yolo.onnx", {"x": (1, 20, 3)}, {"y": (1, 20, 8)}, {"names": str(dict(enumerate(ANIMALS.split())))})
    write("labels.txt", ANIMALS)
    assert said(check()) == []
    commit()
    write("labels.txt", SORTED)
    assert check("--base", "HEAD").code == 1


@pytest.mark.parametrize("spell", [lambda names: str(dict(enumerate(names))), json.dumps, str])
@pytest.mark.parametrize(("count", "fits"), [(6, True), (5, True), (7, True), (3, False), (80, False)])
def test_labels_in_the_metadata_must_fit_a_classifier(check, spell, count, fits):
    op = Builder()
    op("MatMul", "x", values(0, 3, 6), name="y")
    op.save("m.onnx", {"x": (1, 3)}, {"y": (1, 6)}, {"names": spell([f"class {at}" for at in range(count)])})
    wrong = ("error", f"there are {count} labels in the metadata `names`, but output y has 6 classes")
    assert said(check()) == ([] if fits else [wrong])


def test_labels_that_move_with_the_rows_of_the_head_still_break_callers(check):
    detector("m.onnx", metadata={"names": str(list("abcde"))})
    commit()
    detector("m.onnx", "classes permuted", metadata={"names": str(list("eabcd"))})
    assert ("interface-change", "error", "violation") in check("--base", "HEAD").rules
