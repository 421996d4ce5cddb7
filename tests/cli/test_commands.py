import dataclasses
import json
import os
import shutil
import subprocess
import sys

import pytest

import modelgate
from modelgate.report import progress
from modelgate.report.terminal import columns
from scripts.write_generated import generated
from tests.analysis.compare.models import network
from tests.gate.repos import BUDGET, WIDER
from tests.support import FIXTURES, MODELS, ROOT, copy, write

CORE = FIXTURES / "core"


def process(*arguments, **options):
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, **options)


def test_what_a_failure_reads_like(project, run):
    copy("core/mlp.onnx", "mlp.onnx")
    write("modelgate.yaml", "extends: []\nrules:\n  max-params: 500\n  outputs: []\n")
    assert run("check") == (
        1,
        "mlp.onnx  onnx, 2.68 KB, 592 params\n"
        "  error  max-params  592 is over the limit of 500 by 92 (18.4%)                     modelgate.yaml:3\n"
        "                     largest: onnx::MatMul_7 512; head.weight 64; encoder.bias 16\n"
        "  error  outputs     unexpected output 495 (float32 batch x 4)                      modelgate.yaml:4\n"
        "  If this is not intended, `modelgate advise mlp.onnx` shows what to shrink.\n"
        "\n"
        "Next: if this change is intended, run `modelgate accept mlp.onnx`. It writes to the config:\n"
        "  outputs: [495]  # modelgate.yaml:4\n"
        "  max-params: 652  # modelgate.yaml:3\n"
        "\n"
        "1 of 1 model failed: 2 errors\n",
        "",
    )


def test_names_stay_text(project, run):
    write("g.pbtxt", r'node {name: "a\033[31m\n::error::x ##[error]" op: "Placeholder"}')
    write("modelgate.yaml", "rules: {inputs: []}")
    for command in (["check"], ["inspect", "g.pbtxt"]):
        text = run(*command).out
        assert r"a\x1b[31m\n::error::x #\x23[error]" in text


BROKEN = ("lints/careless", "lints/diverged.onnx")


def test_init_then_check_passes_on_every_sound_fixture(project, run):
    copy(".", "models")
    # It reads only with --tags.
    shutil.rmtree("models/core/tagged")
    broken = {model["path"] for model in run("check", "--format", "json").json["models"] if model["status"] == "fail"}
    assert broken == {f"models/{name}" for name in BROKEN}
    done = run("init")
    assert (done.code, {line.split()[2] for line in done.err.splitlines() if "is broken" in line}) == (1, broken)
    results = run("check", "--strict", "--format", "json").json["models"]
    expected = {f"models/{name}": "fail" if name in BROKEN else "pass" for name in MODELS}
    assert {model["path"]: model["status"] for model in results} == expected


def test_init_leaves_headroom(project, run):
    copy("core/kws.tflite", "kws [v1].tflite")
    assert run("init", "--headroom", "50%").code == 0
    copy("core/kws_wider.tflite", "kws [v1].tflite")
    (finding,) = (each for each in run("check", "--format", "json").findings if each["rule"] == "max-macs")
    assert finding["limit"] == pytest.approx(modelgate.inspect(CORE / "kws.tflite").metrics["macs"] * 1.5, rel=0.01)


def test_init_never_overwrites(project, run):
    copy("core/mlp.onnx", "mlp.onnx")
    write(".modelgate.yml", "# mine")
    assert run("init").code == 2
    assert "path: mlp.onnx" in run("init", "--stdout").out
    assert sorted(os.listdir()) == [".modelgate.yml", "mlp.onnx"]


def test_rules_lists_explains_and_traces(project, run):
    copy("core/mlp.onnx", "mlp.onnx")
    write("modelgate.yaml", "extends: []\nmodels:\n  - path: '*.onnx'\n    rules: {max-params: 25k}")
    assert "recommended" in run("rules").out
    assert "Why" in run("rules", "max-params").out
    assert "Did you mean `max-params`?" in run("rules", "max-param").err
    assert "max-params  error  limit: 25k  modelgate.yaml:4" in run("rules", "--for", "mlp.onnx").out


def test_generated_files_are_current():
    for name, text in generated():
        assert (ROOT / name).read_text(encoding="utf-8") == text, f"{name}: run `make generated`"


def test_the_api_mirrors_the_json_and_prints_nothing(project, run, capsys):
    copy("core/kws.tflite", "kws.tflite")
    config = write("limits.yaml", "rules: {max-params: 1}")
    inspected, checked = modelgate.inspect("kws.tflite"), modelgate.check([project / "kws.tflite"], config=config)
    assert tuple(capsys.readouterr()) == ("", "")
    assert inspected.to_dict() == run("inspect", "kws.tflite", "--format", "json").json
    assert checked.to_dict() == run("check", "--config", config, "--format", "json").json
    assert not checked
    with pytest.raises(dataclasses.FrozenInstanceError):
        checked.status = "pass"
    with pytest.raises(modelgate.ModelgateError, match=r"absent\.onnx: no such file"):
        modelgate.inspect("absent.onnx")
    assert modelgate.__all__ == ["ModelgateError", "check", "diff", "inspect"]


@pytest.mark.parametrize("command", ["check", "hook"])
@pytest.mark.parametrize("fixture", ["kws.tflite", "mlp.onnx", "frozen.pb"])
def test_a_check_of_sizes_imports_nothing_heavy(project, fixture, command):
    copy(f"core/{fixture}", fixture)
    write("modelgate.yaml", f"rules: {{max-file-bytes: 1}}\nmodels: [{{path: {fixture}, rules: {{max-params: 1M}}}}]")
    code = "import sys, json; from modelgate import cli; print(json.dumps([cli.main(sys.argv[1:]), *sys.modules]))"
    status, *imported = json.loads(process("-c", code, command, fixture, "-o", "report.txt").stdout)
    heavy = {"numpy", "onnx", "h5py", "tqdm", "requests", "flatbuffers", "tensorflow", "torch", "jsonschema"}
    assert (status, heavy & set(imported)) == (1, set())


def test_wide_characters_keep_the_columns_aligned():
    lines = columns([["\u6a21\u578b", "1"], ["model", "2"]], "<>")
    assert lines == ["  \u6a21\u578b   1", "  model  2"]


def test_slow_work_gets_a_bar_on_stderr(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_PATIENCE_SECONDS", -1)
    with progress.bar("reading {m}", 4) as advance:
        advance(2)
    assert "reading {m}" in (said := capsys.readouterr().err) and "50%" in said


def test_version():
    assert process("-m", "modelgate", "--version").stdout.decode().strip() == f"modelgate {modelgate.__version__}"


def test_a_closed_pipe_keeps_the_verdict():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "modelgate", "check", CORE / "mlp.onnx"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


def test_the_same_input_gives_the_same_bytes_in_any_locale(project):
    copy("core", "mod\xe8les")
    environments = [{"PYTHONHASHSEED": "1"}, {"PYTHONHASHSEED": "2", "PYTHONIOENCODING": "ascii"}]
    one, other = (process("-m", "modelgate", "check", env=os.environ | each).stdout for each in environments)
    assert one == other
    assert "mod\xe8les" in one.decode()


def test_colour_obeys_the_environment(run, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    assert "\x1b[" in run("check", CORE / "mlp.onnx").out
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b[" not in run("check", CORE / "mlp.onnx").out


@pytest.mark.parametrize(
    ("failure", "code", "said"), [(KeyboardInterrupt, 130, "interrupted"), (ZeroDivisionError, 2, "a bug in modelgate")]
)
def test_output_is_never_left_half_written(project, run, monkeypatch, failure, code, said):
    def fail(*arguments):
        monkeypatch.setattr(os, "replace", replace)
        raise failure

    report, replace = write("report.json", "the earlier report"), os.replace
    monkeypatch.delenv("MODELGATE_DEBUG")
    monkeypatch.setattr(os, "replace", fail)
    result = run("check", CORE / "mlp.onnx", "--output", report)
    assert (result.code, said in result.err) == (code, True)
    assert (said in report.read_text(), os.listdir()) == (True, ["report.json"])


def test_a_config_that_is_given_twice(repo, run):
    network("m.onnx", WIDER), write("a.yaml", BUDGET), write("b.yaml", "extends: []")
    done = run("check", "--config", "a.yaml", "--config", "b.yaml")
    assert (done.code, "the last wins: a.yaml is not used" in done.err) == (0, True)
