import bz2
import gzip
import io
import lzma
import os
import pickle
import zipfile
import zlib

import numpy as np
import pytest

from modelgate.formats.tensorflow.sniff import TABLE_MAGIC
from tests.support import FIXTURES, copy, read, write

FILLER = bytes(range(256))
FOREST = b"\x80\x02csklearn.ensemble._forest\nRandomForestClassifier\nq\x00)\x81."
FRAME = b"\x80\x02cpandas.core.frame\nDataFrame\nq\x00)\x81."


def archive(*names):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as writer:
        for name in names:
            writer.writestr(name, "x")
    return content.getvalue()


MODELS = [
    ("MNN", "a.mnn", FILLER),
    ("ncnn", "a.param", "7767517\r\n2 2\r\n"),
    ("Caffe", "A.CAFFEMODEL", FILLER),
    ("Paddle", "a.pdmodel", FILLER),
    ("Paddle", "infer/__model__", FILLER),
    ("MXNet", "a-0000.params", b"\x12\x01" + bytes(20)),
    ("TensorRT", "a.engine", b"ftrt" + FILLER),
    ("TensorRT", "a.bin", b"ptrt" + FILLER),
    ("TensorFlow.js", "model.json", '{"format": "graph-model", "modelTopology": {}}'),
    ("LiteRT-LM", "a.litertlm", b"LITERTLM" + FILLER),
    ("Rockchip", "a.rknn", b"RKNN" + FILLER),
    ("Hailo", "a.hef", b"\x01HEF" + FILLER),
    ("NPU", "a.xmodel", FILLER),
    ("scikit-learn", "a.pkl", FOREST),
    ("scikit-learn", "a.bin", FOREST),
    ("scikit-learn", "a.joblib", zlib.compress(FOREST)),
    ("scikit-learn", "a.pkl.gz", gzip.compress(FOREST)),
    ("scikit-learn", "a.joblib.bz2", bz2.compress(FOREST)),
    ("scikit-learn", "a.joblib.xz", lzma.compress(FOREST)),
    ("cloudpickle", "a.pkl", b"\x80\x04\x8c\x17cloudpickle.cloudpickle\x94\x8c\x0e_make_function\x94\x93."),
    ("a model in a pickle", "model.pkl", b"\x80\x02cteam.nets\nRanker\n)\x81."),
    ("XGBoost", "a.bst", b"binf" + bytes(150) + b"gbtree"),
    ("Flax", "checkpoint_100", b"\x81\xa6params\x81\xa1w\xc7\x15\x01\x93\x91\x02\xa7float32"),
    ("torch.package", "a.pt", archive("a/.data/0.storage", "a/.data/extern_modules")),
    ("AOTInductor", "a.pt2", archive("a/archive_format", "a/data/aotinductor/model/kernel.so")),
    ("PyTorch Mobile", "a.ptl", b"<\0\0\0PTMF" + FILLER),
    ("V1 checkpoint", "model.ckpt-500", FILLER + TABLE_MAGIC),
]
ORDINARY = {
    "font.ttf": b"\0\1\0\0" + FILLER,
    "font.c": "const char font[] = {0x00, 0x18, 0x3c, 0x18, 0x00, 0x00, 0x00, 0x00};",
    "firmware.bin": FILLER * 4,
    "frame.pkl": FRAME,
    "model_results.pkl.gz": gzip.compress(FRAME),
    "arrays.pickle": pickle.dumps({"x": np.zeros(4), "library": "sklearn.tree"}),
    "params.pkl": pickle.dumps({"rate": 1}),
    "iris.pkl": b"\x80\x02csklearn.utils._bunch\nBunch\n)\x81.",
    "user.model": "class User {}",
    "release.plan": "ship it",
    "build.task": "echo",
    "notebook.nb": "(* Content-type: application/vnd.wolfram.mathematica *)",
    "drone.param": "RATE 1",
    "layout.xml": "<LinearLayout/>",
    "package.json": '{"name": "learner"}',
    "notes.txt": "tree\nof life",
    "cache.msgpack": b"\x81\xa1a\x92\x01\x02",
}


@pytest.mark.parametrize(("seems", "name", "content"), MODELS, ids=[f"{each[0]} {each[1]}" for each in MODELS])
def test_a_search_lists_it_with_a_warning(project, run, seems, name, content):
    size = write(name, content).stat().st_size
    done = run("check", "--format", "json")
    (model,) = done.json["models"]
    assert (done.code, model["path"], model["format"], seems in model["seems"]) == (0, name, "opaque", True)
    assert {key: value for key, value in model["metrics"].items() if value is not None} == {"file_bytes": size}
    assert "unread-models" in [finding["rule"] for finding in done.findings]
    assert run("check", "--strict").code == run("hook", name, "--strict").code == 1


def test_an_ordinary_repository_stays_quiet(project, run):
    copy("core/mlp.onnx", "m.onnx")
    for name, content in ORDINARY.items():
        write(name, content)
    report = run("check", "--strict", "--format", "json").json
    assert [model["path"] for model in report["models"]] == ["m.onnx"]
    assert (report["status"], report["findings"], report["notes"]) == ("pass", [], [])


@pytest.mark.parametrize(
    ("main", "files"),
    [
        ("net.param", {"net.param": "7767517\n", "net.bin": FILLER}),
        ("a.pdiparams", {"a.pdiparams": FILLER, "a.pdmodel": FILLER}),
        ("web/model.json", {"web/model.json": '{"weightsManifest": [{"paths": ["w.bin"]}]}', "web/w.bin": FILLER}),
        ("A.mlmodelc", {"A.mlmodelc/coremldata.bin": FILLER, "A.mlmodelc/weights/weight.bin": FILLER}),
        ("step", {"step/.metadata": FILLER, "step/__0_0.distcp": FILLER, "step/__1_0.distcp": FILLER}),
        ("step", {"step/_CHECKPOINT_METADATA": "{}", "step/default/d/0a1b": FILLER}),
    ],
)
def test_several_files_are_one_model(project, run, main, files):
    for name, content in files.items():
        write(name, content)
    for command in (["check"], *(["hook", name] for name in files), *(["check", name] for name in files)):
        (model,) = run(*command, "--format", "json").json["models"]
        assert (model["path"], model["metrics"]["file_bytes"]) == (main, sum(map(len, files.values())))


def test_a_listed_part_that_is_missing_is_an_error(project, run):
    write("model.json", '{"weightsManifest": [{"paths": ["group1-shard1of1.bin"]}]}')
    done = run("check")
    assert (done.code, "group1-shard1of1.bin is missing" in done.out) == (2, True)


@pytest.mark.parametrize("path", ["assets/vocab.json", "assets", "assets/*"])
def test_an_entry_makes_any_file_a_model_with_a_size(project, run, path):
    write("assets/vocab.json", "{}" * 10)
    write("modelgate.yaml", f"models: [{{path: {path}, opaque: true, rules: {{max-file-bytes: 19}}}}]")
    for command in (["check"], ["hook", "assets/vocab.json"]):
        assert [finding["rule"] for finding in run(*command, "--format", "json").findings] == ["max-file-bytes"]


def test_no_rule_passes_on_what_was_not_read(project, run):
    write("a.mnn", FILLER)
    write("modelgate.yaml", "rules: {max-params: 1, non-finite-weights: error}")
    done = run("check")
    assert (done.code, "skipped non-finite-weights, max-params: the model is not read" in done.out) == (0, True)
    write("modelgate.yaml", "models: [{path: a.mnn, opaque: true, rules: {max-params: 1}}]")
    assert [(each["rule"], each["kind"]) for each in run("check", "--format", "json").findings] == [
        ("max-params", "unchecked")
    ]


def test_the_other_commands(project, run):
    write("a.mnn", FILLER), write("b.mnn", FILLER[::-1])
    assert "an MNN model" in run("inspect", "a.mnn").out
    assert "other content" in run("diff", "a.mnn", "b.mnn").out
    assert "the same content" in run("diff", "a.mnn", "a.mnn").out
    for command in ("summarize", "profile", "advise"):
        done = run(command, "a.mnn")
        assert (done.code, "an MNN model" in done.err) == (2, True)
    assert (run("init").code, run("check", "--strict").code) == (0, 0)


def test_a_pickle_is_listed_past_the_arrays_that_joblib_embeds(project):
    dtype = b"cnumpy\ndtype\nU\x02f8\x85R(K\x03U\x01<NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb"
    state = b"}(U\x05shapeK\x02\x85U\x05dtype" + dtype + b"U\x1bnumpy_array_alignment_bytesK\x10u"
    array = b"cjoblib.numpy_pickle\nNumpyArrayWrapper\n)\x81" + state + b"b" + b"\x02\xff\xff" + b"\xfe" * 16
    contents = read(write("a.joblib", zlib.compress(FOREST[:-1] + array + b"cposix\nsystem\n\x87."))).pickle()
    assert ("posix.system" in contents.names, contents.unread) == (True, None)


def test_a_pickle_that_breaks_off_is_unchecked(project, run):
    write("a.pkl", FOREST.replace(b"sklearn", b"statsmodels")[:-1] + b"\xff")
    assert ("unsafe-pickle", "unchecked") in [
        (each["rule"], each["kind"]) for each in run("check", "--format", "json").findings
    ]


@pytest.mark.parametrize(
    ("fixture", "name"),
    [("script.pt", "a.jit"), ("script.pt", "a.torchscript"), ("state.pt", "a.pkl"), ("bare.pt", "a.pickle")],
)
def test_what_can_be_read_is_found_under_its_usual_suffixes(project, run, fixture, name):
    copy(f"weights/{fixture}", name)
    assert [model["format"] for model in run("check", "--format", "json").json["models"]] == ["pytorch"]


@pytest.mark.parametrize(
    ("fixture", "old", "new"),
    [
        ("weights/legacy.h5", b"\r\n", b"\n"),
        ("weights/legacy.h5", b"\n", b"\r\n"),
        ("core/frozen.pb", b"\n", b"\r\n"),
        ("core/mlp.onnx", b"\n", b"\r\n"),
    ],
)
def test_rewritten_line_endings_are_damage(project, run, fixture, old, new):
    write(os.path.basename(fixture), (FIXTURES / fixture).read_bytes().replace(old, new))
    done = run("check")
    assert (done.code, "line endings" in done.out, ".gitattributes" in done.out) == (2, True, True)


def test_a_protobuf_of_another_schema_is_passed_over(project, run):
    copy("core/mlp.onnx", "m.onnx")
    attribute = b"\x22\x0b\x0a\x05dtype\x12\x02\x30\xfe"
    write("other.pb", b"\x0a\x19\x0a\x02in\x12\x06Source" + attribute)
    assert run("check", "--strict").code == 0


def test_an_unknown_binary_under_a_models_name_is_a_warning(project, run):
    copy("core/mlp.onnx", "m.onnx")
    write("encrypted.pt", FILLER[::-1]), write("paths.pth", "../src\n")
    report = run("check", "--format", "json").json
    assert (report["status"], [finding["subject"] for finding in report["findings"]]) == ("pass", ["encrypted.pt"])
