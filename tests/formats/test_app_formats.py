"""Core ML, ExecuTorch, OpenVINO, torch.export and ORT, on one network that torch has counted."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import modelgate
from modelgate.analysis import shapes
from modelgate.analysis.weights.dequantize import dequantizer
from modelgate.analysis.weights.scales import scalings
from modelgate.analysis.weights.values import stored_chunks
from modelgate.core.facts import listed
from tests.support import FIXTURES, MODELS, analyse, copy, read, write

APPS = FIXTURES / "apps"
MACS = json.loads((APPS / "expected.json").read_text())["macs_by_height"]
FLEXIBLE = [f"flexible.{suffix}" for suffix in ("mlmodel", "mlpackage", "xml", "pt2", "ort")]
# With the bits of the last layer's kernel.
COMPRESSED = {
    "linear.mlmodel": 6,
    "table.mlmodel": 5,
    "palette.mlpackage": 6,
    "blocks.mlpackage": 4,
    "blocks.xml": 4,
    "xnnpack.pte": 8,
}
ALL = [name.removeprefix("apps/") for name in MODELS if name.startswith("apps/")]


@pytest.mark.parametrize("name", [*COMPRESSED, "portable.pte", "external/net.pte"])
def test_compute_equals_torchs(name):
    result = modelgate.inspect(APPS / name)
    assert (result.metrics["macs"], "macs" in result.incomplete) == (MACS["8"], False)


@pytest.mark.parametrize("name", FLEXIBLE)
def test_a_flexible_size_must_be_given(name):
    unsized = modelgate.inspect(APPS / name)
    assert "image" in unsized.incomplete["macs"] and not isinstance(unsized.inputs[0].shape[2], int)
    for height, macs in MACS.items():
        result = modelgate.inspect(APPS / name, input_shapes={"image": [1, 3, int(height), 12]})
        assert (result.metrics["macs"], result.incomplete) == (macs, {})


@pytest.mark.parametrize(
    ("name", "products"),
    [
        ("loop.mlmodel", 3),
        ("loop.mlpackage", 3),
        ("loop.xml", 3),
        ("branch.pte", 2),
        ("branch.pt2", 2),
        ("pipeline.mlmodel", 7),
    ],
)
def test_loops_branches_and_pipelines_are_counted(name, products):
    result = modelgate.inspect(APPS / name)
    assert (result.metrics["macs"], result.incomplete.get("macs")) == (products * 8 * 8, None)


@pytest.mark.parametrize(("name", "bits"), COMPRESSED.items())
def test_compressed_values_are_those_of_the_kernel(name, bits):
    kernel, found = np.load(APPS / "kernel.npy").ravel(), []
    for weight, scaling in scalings(analyse(APPS / name)).items():
        real = dequantizer(weight, scaling).real
        found.append(np.concatenate([part for chunk in stored_chunks(weight, 24) for part in real(chunk)]))
    (values,) = (each for each in found if len(each) == len(kernel))
    assert np.abs(values - kernel).max() <= np.ptp(kernel) / 2 ** (bits - 1)


@pytest.mark.parametrize("name", ["blocks.mlpackage", "palette.mlpackage", "blocks.xml"])
def test_each_shape_rule_gives_what_the_writer_stored(name):
    known = shapes.declared(analyse(APPS / name))
    steps = [step for step in known.entry.steps if step.given and step.op.type in known.rules.table]
    assert len(steps) > 10
    for step in steps:
        inferred = listed(known.rules.table[step.op.type](step))
        assert [fact.shape for fact in inferred[: len(step.outputs)]] == [fact.shape for fact in step.outputs], (
            step.label
        )


@pytest.mark.parametrize("name", ALL)
def test_a_healthy_model_is_quiet_and_every_tool_takes_it(project, run, name):
    model = APPS / name
    write("modelgate.yaml", "rules: {invalid-graph: error, non-finite-weights: error, float-fallback: off}")
    done = run("check", model, "--strict", "--config", "modelgate.yaml")
    assert done.code == 0, done.out
    for command in (
        ["profile"],
        ["advise"],
        ["summarize"],
        ["inspect", "--format", "html"],
        ["diff", APPS / "blocks.xml"],
    ):
        done = run(*command, model)
        assert done.code == 0 and done.out, (command, done.err)


def test_what_a_model_needs_of_its_system():
    needs = {name: read(APPS / name).min_runtime_version for name in ("palette.mlpackage", "blocks.mlpackage")}
    assert needs == {"palette.mlpackage": "iOS 16", "blocks.mlpackage": "iOS 18"}
    assert read(APPS / "xnnpack.pte").metadata == {"get_version": "3", "backends": "XnnpackBackend"}


def test_an_image_and_a_classifiers_outputs():
    model = read(APPS / "linear.mlmodel")
    assert [port[1:3] for port in (*model.inputs, *model.outputs)] == [
        ("rgb_image", (1, 3, 8, 12)),
        ("map", None),
        ("string", ()),
    ]


@pytest.mark.parametrize(
    ("files", "lost"),
    [
        (["blocks.xml", "blocks.bin"], "blocks.bin"),
        (["blocks.mlpackage"], "blocks.mlpackage/Data/com.apple.CoreML/weights/weight.bin"),
        (["blocks.mlpackage"], "blocks.mlpackage/Manifest.json"),
        (["external"], "external/_default_external_constant.ptd"),
    ],
)
def test_a_model_is_all_of_its_files(project, check, run, files, lost):
    for name in files:
        copy(f"apps/{name}", name)
    size = sum(path.stat().st_size for path in project.rglob("*") if path.is_file())
    for found in (check(), check(lost), check(lost, command="hook")):
        assert [model["metrics"]["file_bytes"] for model in found.models.values()] == [size]
    Path(lost).unlink()
    done = run("check")
    assert done.code == 2 and Path(lost).suffix in done.out


def test_a_manifest_cannot_lead_out_of_its_package(project, run):
    manifest = copy("apps/blocks.mlpackage", "a.mlpackage") / "Manifest.json"
    shutil.copy(APPS / "linear.mlmodel", "model.mlmodel")
    manifest.write_text(manifest.read_text().replace("com.apple.CoreML/model", "../../model"))
    assert "outside the model's folder" in run("inspect", "a.mlpackage").err


@pytest.mark.parametrize("doctype", ['<!DOCTYPE net [<!ENTITY a "b">]>', '<!DOCTYPE net SYSTEM "other.dtd">'])
def test_xml_may_not_have_a_document_type(project, run, doctype):
    copy("apps/loop.bin", "net.bin")
    write("net.xml", (APPS / "loop.xml").read_text().replace("<net ", f"{doctype}<net ", 1))
    done = run("check")
    assert done.code == 2 and "document type" in done.out


def test_xml_as_an_editor_saves_it(project):
    copy("apps/loop.bin", "net.bin")
    text = (APPS / "loop.xml").read_text().replace("<net ", "<!-- a > b -->\n<net ", 1)
    write("net.xml", "\ufeff" + text.replace("\n", "\r\n"))
    assert modelgate.inspect("net.bin").metrics["macs"] == 3 * 64


def test_a_program_named_pt_is_known_by_its_content(project):
    assert read(copy("apps/branch.pt2", "model.pt")).format == "torch-export"


def test_another_backend_hides_its_figures(project):
    write("a.pte", (APPS / "xnnpack.pte").read_bytes().replace(b"XnnpackBackend", b"SomeNpuBackend"))
    assert {"params", "weight_bytes", "macs", "peak_activation_bytes"} <= modelgate.inspect("a.pte").incomplete.keys()


def test_a_check_of_one_format_imports_no_others_parser():
    code = "import sys, modelgate; modelgate.check(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code, FIXTURES / "core/kws.tflite"], text=True).split()
    parsers = [
        name for name in loaded if name.startswith("modelgate.formats.") and name.endswith((".model", ".dialect"))
    ]
    assert parsers and all(".tflite." in name for name in parsers)
    assert {"zipfile", "pyexpat", "google.protobuf"}.isdisjoint(loaded)
