"""Pickles are written here by hand or from harmless stand-ins, and are never loaded."""

import argparse
import bz2
import collections
import datetime
import gzip
import json
import lzma
import pickle
import runpy
import zipfile
import zlib
from pathlib import Path

import cramjam
import numpy as np
import pytest

from tests.rules.linting import LINTS, subjects
from tests.support import FIXTURES, copy, write, zipped

pytestmark = pytest.mark.usefixtures("project")


class Call:
    def __init__(self, function, *arguments):
        self.reduced = function, arguments

    def __reduce__(self):
        return self.reduced


RUNS = Call(runpy.run_path, "absent.py")
WORDS = [f"word{at}" for at in range(20_000)]


def call(module, name):
    return f"c{module}\n{name}\n(Vx\ntR.".encode()


def errors(done):
    return [each["subject"] for each in done.findings if each["severity"] == "error"]


@pytest.mark.parametrize("name", ["data.pkl", "weights.pt", "pytorch_model.bin", "x.joblib"])
@pytest.mark.parametrize("protocol", [0, 1, 2, 5])
def test_a_search_finds_a_call_in_any_protocol(check, name, protocol):
    write(name, pickle.dumps({"a": [RUNS]}, protocol))
    assert errors(check()) == ["runpy.run_path"]


@pytest.mark.parametrize(
    "held",
    [
        [bytes(2**22), RUNS, bytes(2**22 + 1)],
        [WORDS, RUNS, list(range(20_000))],
        # The call takes its module's name from the memo, where a skipped batch put it.
        [[*WORDS, runpy.run_path.__module__], RUNS],
    ],
    ids=["blobs", "batches", "memo"],
)
@pytest.mark.parametrize("protocol", [2, 4])
def test_a_call_is_found_behind_whatever_is_skipped(check, held, protocol):
    write("data.pkl", pickle.dumps(held, protocol))
    assert errors(check()) == ["runpy.run_path"]


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, zlib.compress, cramjam.lz4.compress])
def test_a_call_is_found_in_a_compressed_pickle(check, pack):
    write("data.joblib", bytes(pack(pickle.dumps([np.arange(10**5), RUNS]))))
    assert errors(check()) == ["runpy.run_path"]


@pytest.mark.parametrize(
    ("content", "subject"),
    [
        (call("torch.utils.collect_env", "run"), "torch.utils.collect_env.run"),
        (call("subprocess", "Popen"), "subprocess.Popen"),
        (b"\x80\x04" + call("torch.serialization", "subprocess.Popen"), "subprocess.Popen"),
        (b"\x80\x02cfunctools\npartial\n(cnumpy\nload\ntR(Vx\ntR.", "a computed function"),
        (b"\x80\x02ctorch._tensor\n_rebuild_from_type_v2\n(cnumpy\nload\nN(Vx\ntNtR.", "numpy.load"),
        (b"\x80\x02ccollections\ndefaultdict\n(cos\nabort\ntR.", "os.abort"),
    ],
)
def test_only_known_rebuilders_may_be_called(check, content, subject):
    write("data.pkl", content)
    assert errors(check()) == [subject]


@pytest.mark.parametrize("protocol", [0, 2, 5])
def test_plain_data_is_no_model(run, protocol):
    held = [np.ones(3), datetime.date(2000, 1, 1), collections.defaultdict(list), argparse.Namespace(), {1}, WORDS]
    write("data.pkl", pickle.dumps(held, protocol))
    write("words.model", "cat\ndog\n")
    assert "no model was found" in run("check").err


def test_a_table_of_more_rows_than_the_limit_on_opcodes_is_walked(run, monkeypatch):
    monkeypatch.setattr("modelgate.core.limits.PICKLE_OPCODES", 5000)
    write("rows.pkl", pickle.dumps([{"id": at, "tags": [at, word]} for at, word in enumerate(WORDS)]))
    assert "no model was found" in run("check").err


def test_a_pickle_that_is_over_the_limit_is_said(check, monkeypatch):
    monkeypatch.setattr("modelgate.core.limits.PICKLE_OPCODES", 5000)
    write("rows.pkl", pickle.dumps([WORDS, RUNS], 0))
    assert ("unsafe-pickle", "warning", "unchecked") in check().rules


def test_classes_are_one_warning_unless_the_config_asks_for_an_error(check):
    copy("lints/objects.pt", "m.pt")
    assert check().rules == [("unsafe-pickle", "warning", "violation")]
    write("modelgate.yaml", "extends: [recommended, hub-release]")
    assert check().rules == [("unsafe-pickle", "error", "violation")]


def test_init_does_not_ignore_a_call(run):
    write("pytorch_model.bin", call("os", "system"))
    assert "calls os.system" in run("init").err and run("check").code == 1


def test_code_in_a_keras_lambda_is_a_warning(check):
    with zipfile.ZipFile(FIXTURES / "weights/net.keras") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    config, code = json.loads(members["config.json"]), {"class_name": "__lambda__", "config": {"code": "AAAA"}}
    config["config"]["layers"].append({"class_name": "Lambda", "config": {"name": "scale", "function": code}})
    write("m.keras", zipped(members | {"config.json": json.dumps(config)}))
    (finding,) = (each for each in check().findings if each["rule"] == "unsafe-pickle")
    assert (finding["severity"], finding["message"].split()[-1]) == ("warning", "scale")


def test_a_tensorflow_operator_that_writes_files_is_a_warning(check):
    source = "node { name: 'a' op: 'Placeholder' attr { key: 'dtype' value { type: DT_STRING } } }\n"
    write("g.pbtxt", source + "node { name: 'w' op: 'WriteFile' input: 'a' input: 'a' }")
    assert check("g.pbtxt").rules == [("unsafe-pickle", "warning", "violation")]


@pytest.mark.parametrize(("protocol", "expected"), [(2, []), (3, []), (4, ["protocol"]), (5, ["protocol"])])
def test_torch_refuses_the_later_pickle_protocols(run, protocol, expected):
    with zipfile.ZipFile(LINTS / "plain.pt") as source, zipfile.ZipFile("m.pt", "w") as target:
        for name in source.namelist():
            content = source.read(name)
            target.writestr(name, bytes([0x80, protocol]) + content[2:] if name.endswith("data.pkl") else content)
    assert subjects(run, Path("m.pt"), "unsafe-pickle") == expected
