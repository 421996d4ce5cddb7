"""Output that has nowhere, or little room, to go; and input that is too much."""

import copy as copying
import json
import os
import pickle
import subprocess
import sys

import pytest

import modelgate
from modelgate.core.results import parsing
from modelgate.report import render
from modelgate.report.terminal import TERMINAL, Terminal
from tests.support import copy, write


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize(
    ("rest", "code", "said"),
    [(">&-", 0, ""), (">/dev/full", 2, "cannot write to stdout"), ("--config nope 2>/dev/full", 2, "")],
)
def test_a_closed_or_full_stream_keeps_the_exit_status_true(project, rest, code, said):
    copy("core/kws.tflite", "m.tflite")
    command = f'"{sys.executable}" -m modelgate check m.tflite {rest}'
    done = subprocess.run(command, shell=True, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, said in done.stderr, "Traceback" in done.stderr) == (code, True, False)


def test_a_reader_that_has_left_keeps_the_verdict(project):
    copy("core/kws.tflite", "m.tflite")
    read_end, write_end = os.pipe()
    os.close(read_end)
    done = subprocess.run([sys.executable, "-m", "modelgate", "check"], stdout=write_end, stderr=subprocess.PIPE)
    os.close(write_end)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_narrow_terminal_gets_whole_words(project):
    write("modelgate.yaml", "rules: {max-params: 1}")
    result = modelgate.check(copy("core/ranker", "ranker"))
    token = TERMINAL.set(Terminal(width=50))
    narrow = render(result, "text")
    TERMINAL.reset(token)
    assert max(map(len, narrow.splitlines())) <= 50
    assert narrow.split() == render(result, "text").split()


def test_results_can_be_sent_to_another_process(project):
    path = copy("core/kws.tflite", "m.tflite")
    for result in (modelgate.check(path), modelgate.inspect(path)):
        assert pickle.loads(pickle.dumps(result)) == copying.deepcopy(result) == result


def test_an_empty_path_is_not_the_current_folder(project, run):
    copy("core/kws.tflite", "m.tflite")
    done = run("check", "")
    assert (done.code, "a path is empty" in done.err) == (2, True)


def test_a_long_text_counts_against_the_limit_on_aliases(project, run):
    write("modelgate.yaml", f"x-a: &a {'A' * 100_000}\nversion: [{'*a, ' * 100}]")
    assert "with its aliases expanded" in run("check").err


@pytest.mark.parametrize("command", [["report"], ["check", "--baseline"]])
@pytest.mark.parametrize(
    ("content", "said"),
    [({"notes": ["a"] * 50}, "10 values"), ({"notes": [1] * 50}, "10 values"), ({"models": [{}] * 3}, "2 models")],
)
def test_saved_files_are_bounded_before_they_are_decoded(project, run, monkeypatch, command, content, said):
    monkeypatch.setattr(parsing, "MOST_VALUES", 10)
    monkeypatch.setattr(parsing, "MOST_MODELS", 2)
    done = run(*command, write("saved.json", json.dumps(content)))
    assert (done.code, f"over {said}" in done.err) == (2, True)
