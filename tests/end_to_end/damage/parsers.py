"""Each parser of ours as a function of bytes, with its seeds. Anything but a result or a ModelgateError is a bug."""

import gzip
import io
import json
import pickle
import tempfile
import zipfile
from collections import deque
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

from modelgate.analysis import companions, measurements
from modelgate.analysis.contract import collecting
from modelgate.analysis.run import samples
from modelgate.analysis.run.arrays import Arrays
from modelgate.config import loading as config_loading
from modelgate.config.documents import Documents
from modelgate.core.errors import ModelgateError, NotAModelError, UndecodableError
from modelgate.core.model import Port
from modelgate.core.read_options import ReadOptions
from modelgate.formats import artifacts, dispatch, loading
from modelgate.formats.onnx import traces as onnx_traces
from modelgate.formats.tensorflow import traces as tensorflow_traces
from modelgate.gate.base.baseline import BaselineBase
from modelgate.releases.hub.layout import HUB
from modelgate.releases.peft.layout import PEFT
from modelgate.report import render, saved
from modelgate.rules.catalog import Catalog
from modelgate.sources import content
from modelgate.sources.dvc import outs
from modelgate.sources.files import MemoryFile
from modelgate.sources.stack import Stack
from modelgate.tools.inspect import inspection
from tests.end_to_end.damage import changes, specimens
from tests.end_to_end.damage.memory import MemoryTree
from tests.end_to_end.damage.specimens import Seed, alone, fixture
from tests.formats import ensembles
from tests.formats.opaque import test_model as test_opaque
from tests.releases.hub import folders
from tests.releases.mlflow import saved_models
from tests.releases.triton import repositories
from tests.support import ROOT, c_array, zipped

_GRAPHS = (".onnx", ".tflite", "frozen.pb", ".mlmodel", ".pte", ".xml")
_MD5 = "0123456789abcdef" * 2


def survives(parse, damaged):
    """Says whether it was accepted."""
    try:
        parse(damaged)
    except ModelgateError:
        return False
    return True


def _search(files):
    """Finds the models and reads them, with all the sniffing and the layouts that lead to a reader."""
    tree = Stack(MemoryTree(files))
    for found in dict.fromkeys(each for path in files for each in artifacts.found_in(tree, path, named=True)):
        with suppress(NotAModelError):
            _unfold(dispatch.read(tree, found.path, ReadOptions()))


def _unfold(model):
    """Asks for all that a reader leaves for later."""
    model.pickle()
    for op in (op for graph in model.graphs.values() for op in graph.ops):
        dict(op.attributes), dict(op.details.notes)
    for weight in model.weights:
        with suppress(UndecodableError):
            deque(islice(weight.values.read(2**16), 1) if weight.values else ())
    for description in (describe(model) for describe in model.descriptions):
        for part in description.parts().values():
            survives(lambda tokens: tokens and tokens(), part.tokens)
        for ask in (description.labels, description.classes, description.cache):
            survives(lambda ask: ask(), ask)
        deque(description.mismatches(read_values=True) or ())


def _searched(specimen):
    return Seed(specimen.content, lambda damaged: _search(specimen.holding(damaged)))


def _of(specimen, use=lambda tree, model: _unfold(model)):
    """Goes straight to the reader of the sound file."""
    main = dispatch.main_file(sound := MemoryTree(specimen.files), specimen.model)
    reader = dispatch.recognise(sound.file(main))

    def parse(damaged):
        file = (tree := MemoryTree(specimen.holding(damaged))).file(main)
        if reader.sniff(file, file.head(4096)):
            use(tree, reader.read(tree, file, ReadOptions()))

    return Seed(specimen.content, parse)


def _measure(tree, model):
    """A reader may let through what later stages trip over."""
    inspection.inspect(loading.analyse(tree, model, {}))


def _members(specimen):
    """One for each member that is parsed: a change to the archive's own bytes mostly breaks the archive."""
    with zipfile.ZipFile(io.BytesIO(specimen.content)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    parse = _of(specimen).parse
    for name in (name for name in members if name.endswith((".pkl", ".json"))):
        yield Seed(members[name], lambda damaged, name=name: parse(zipped(members | {name: damaged})))


def _models():
    yield from ((each.format, _searched(each)) for each in specimens.containers())
    yield from (("search", _searched(each)) for each in specimens.fixtures() if len(each.content) < 3000)
    for each in specimens.fixtures():
        kind = "shard-index" if each.file.endswith((".index.json", ".weights.json")) else each.format
        kind = "text-graph" if each.file.endswith(".pbtxt") else kind
        if each.file.endswith(".index"):
            kind, each = "checkpoint", each._replace(model=each.file)
        # Values alone have nothing to parse.
        is_asset = each.file.endswith((".txt", "fingerprint.pb")) and each.file != each.model
        if not (".data-" in each.file or is_asset):
            yield kind, _of(each)
        if len(each.content) < 5000 and kind == each.format and each.file.endswith(_GRAPHS):
            yield "figures", _of(each, _measure)
        if each.content.startswith(b"PK"):
            yield from ((f"{each.format}-member", seed) for seed in _members(each))
    small = fixture("compute/flex.tflite")
    for method in (zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA):
        yield "compressed-member", _searched(alone("", "a.jar", zipped({"m.tflite": small}, method)))
    yield "figures", _of(alone("", "m.onnx", ensembles.onnx_trees()), _measure)
    yield "figures", _of(alone("", "m.mlmodel", ensembles.core_ml_trees()), _measure)
    for name in ("xgboost.json", "pipeline.joblib"):
        yield "figures", _of(alone("", name, fixture(f"tabular/{name}")), _measure)
    yield "tflite", _of(alone("", "m.tflite", small + zipped({"labels.txt": "a\nb", "vocab.txt": "c"})))
    yield "c-array", _searched(alone("", "m.h", c_array(small, spell=str).encode()))
    escaped = "".join(f"\\x{byte:02x}" for byte in small)
    yield "c-array", _searched(alone("", "m.c", f'#define M_LEN 9\nconst char m[1097] = "{escaped}";'.encode()))
    for _, name, stored in test_opaque.MODELS:
        yield "opaque", _searched(alone("", name, stored.encode() if isinstance(stored, str) else stored))
    arrays = {"params": {"w": np.ones((2, 2), "float32")}, "steps": [1, 2.0, {3}]}
    for protocol in (0, 2, 5):
        yield "pickle", _of(alone("", "model.pkl", pickle.dumps(arrays, protocol)))
    yield "pickle", _of(alone("", "model.pt", pickle.dumps(arrays)))
    yield "pickle", _of(alone("", "a.pkl.gz", gzip.compress(test_opaque.FOREST)))


def _companions():
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        folders.release()
        weights, described = Path(folders.MODEL).read_bytes(), folders.gguf_file().read_bytes()
    yield "gguf", _of(alone("", "m.gguf", described))
    settings = folders.CONFIG | {"id2label": {"0": "a"}, "sliding_window": 4, "text_config": {"head_dim": 2}}
    documents = {
        "config.json": settings | {"layer_types": ["full_attention"], "num_local_experts": 2},
        "generation_config.json": {"eos_token_id": [2, 3]},
        "tokenizer.json": {"model": {"vocab": {"a": 0, "b": 9}}, "added_tokens": [{"id": 2, "content": "c"}]},
        "tokenizer_config.json": {"added_tokens_decoder": {"3": {"content": "d"}}, "pad_token": "e"},
        "adapter_config.json": {"peft_type": "LORA", "r": 2, "rank_pattern": {"q_proj": 4}},
    }
    files = {name: json.dumps(each).encode() for name, each in documents.items()}
    files |= {"vocab.txt": b"a\nb\n", "tokenizer.model": b"\n\x03\n\x01a\n\x08\n\x01b\x15\0\0\0\0"}
    model = dispatch.read(MemoryTree({"m": weights}), "m", ReadOptions())

    def parse(name, damaged):
        path = "adapter_model.safetensors" if "adapter" in name else "model.safetensors"
        tree = MemoryTree({"config.json": files["config.json"], name: damaged})
        release, names = (PEFT, [name]) if "adapter" in name else (HUB, tree.names("."))
        _unfold(replace(model, path=path, descriptions=(partial(release.describe, tree, names),)))

    yield from (("companions", Seed(stored, partial(parse, name))) for name, stored in files.items())
    for name, stored in (("a.txt", b"yes\r\nno\n"), ("a.json", b'{"labels": {"0": ["n", "a"]}}'), ("a.json", b"[1]")):
        yield "labels", Seed(stored, lambda damaged, name=name: companions.labels_in(MemoryFile(name, damaged)))
    for name in ("a.json", "a.yaml"):
        stored = b'{"model_sha256": "0123ab", "val": {"loss": [0.5, 1]}}'
        yield (
            "measurements",
            Seed(stored, lambda damaged, name=name: measurements.read(MemoryTree({name: damaged}), name)),
        )


def _servers():
    def parse(files, name, damaged):
        tree = Stack(MemoryTree(files | {name: damaged}))
        for found in dict.fromkeys(each for path in files for each in artifacts.found_in(tree, path)):
            with suppress(NotAModelError):
                analysis = loading.load(tree, found.path, ReadOptions())
                collecting.contract(analysis)
                for description in analysis.descriptions:
                    deque(description.mismatches(read_values=True) or ()), deque(description.secrets())

    for kind, files in (("triton", repositories.chain()), ("mlflow", saved_models.files())):
        texts = (name for name in files if name.endswith(("config.pbtxt", "MLmodel", ".txt")))
        yield from ((kind, Seed(files[name], partial(parse, files, name))) for name in texts)


def _pointers():
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{_MD5 * 2}\nsize 12\n"
    yield "lfs", Seed(pointer.encode(), lambda damaged: content.pointer_in(MemoryFile("m.onnx", damaged)))
    out = f"{{path: m.onnx, md5: {_MD5}, size: 3, cache: true}}"
    files = {
        "m.dvc": f"wdir: .\nouts:\n- {out}\n- path: d\n  files: [{{relpath: a/b, md5: {_MD5}, size: 1}}]".encode(),
        "dvc.lock": f"schema: '2.0'\nstages:\n  train@a:\n    outs: [{out}]\n  grid@n1: {{outs: []}}".encode(),
        "dvc.yaml": b"vars: [{a: 1}, 'params.yaml:b']\nstages:\n  train: {foreach: '${b}', do: {wdir: '${item.c[0]}'}}"
        b"\n  grid: {matrix: {n: [1e3, [2]]}, wdir: 'x${key}'}",
        "params.yaml": b"b: {a: {c: [sub]}}",
    }

    def parse(name, damaged):
        return outs.read(MemoryTree(files | {name: damaged}), name if name.endswith(".dvc") else "dvc.lock")

    yield from (("dvc", Seed(stored, partial(parse, name))) for name, stored in files.items())


def _configs():
    """The seeds are the examples of the manual."""
    catalog, model = Catalog(), fixture("core/kws.tflite")

    def parse(damaged):
        tree = MemoryTree({"modelgate.yaml": damaged, "models/kws.tflite": model})
        config = config_loading.load(Documents(tree), "modelgate.yaml", catalog)
        config.rules_for(config.entries.matching("models/kws.tflite"))

    pages = "".join(page.read_text("utf-8") for page in sorted(ROOT.glob("docs/*.md")))
    for example in (each.partition("```")[0] for each in pages.split("```yaml\n")[1:]):
        yield "config", Seed(example.encode(), parse)


def _saved():
    def report(damaged):
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "report.json")).write_bytes(damaged)
            result = saved.load([str(path)])
        for name in ("text", "markdown", "sarif", "junit", "gitlab", "github"):
            render(result, name)

    def baseline(damaged):
        return BaselineBase("b.json", MemoryTree({"b.json": damaged})).paths

    for kind, name, parse in (("report", "reports/version-1", report), ("baseline", "diff/baseline-1", baseline)):
        document = json.loads(fixture(f"{name}.json"))
        for model in document["models"]:
            yield kind, Seed(json.dumps(document | {"models": [model]}, separators=(",", ":")).encode(), parse)


def _traces():
    yield "trace", Seed(fixture("profile/step0.runmeta"), partial(tensorflow_traces.run_metadata, "trace"))
    yield "trace", Seed(fixture("profile/train.oplog"), partial(tensorflow_traces.op_log, "log"))
    yield "trace", Seed(fixture("profile/torch.ort.json"), partial(onnx_traces.profile, "trace"))


def _samples():
    def parse(damaged):
        ports = [Port("x", "int8", (1, 3), scale=0.5, zero_point=1)]
        batches = samples.load(Arrays.of(MemoryFile("samples.npz", damaged)), "m.tflite", ports)
        deque(islice(batches.feeds(), 2))

    for save in (np.save, np.savez, np.savez_compressed):
        save(stream := io.BytesIO(), np.ones((2, 3), "float32"))
        yield "samples", Seed(stream.getvalue(), parse)


def seeds_by_parser():
    found = {}
    for group in (_models, _companions, _servers, _pointers, _configs, _saved, _traces, _samples, changes.seeds):
        for parser, seed in group():
            found.setdefault(parser, []).append(seed)
    return dict(sorted(found.items()))
