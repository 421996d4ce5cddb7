"""Changes that a run could miss. Each must fail, or be said."""

import gzip
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from modelgate.core.results import parsing
from modelgate.gate.judge import truncation
from modelgate.report import formats
from tests.base.repos import GROWTH, STRICT, WIDER, commit
from tests.diff.models import network, safetensors
from tests.support import FIXTURES, copy, git, link, write

BUDGET = "extends: []\nrules: {max-params: 100}\n"
OVER = ("max-params", "error", "violation")
LOCAL = ("-c", "protocol.file.allow=always")


def said(done):
    return " ".join([*done.json["notes"], *(finding["message"] for finding in done.json["findings"])])


@pytest.fixture
def submodule(repo):
    """A repository of its own, which the function commits and then bumps the submodule `lib` to."""
    source = repo.with_name("lib")
    git("init", "--initial-branch=main", source)

    def bump():
        git("add", "--all", cwd=source)
        git("commit", "--allow-empty", "--message", "change", cwd=source)
        git(
            *LOCAL, "submodule", *(("update", "--remote") if os.path.exists("lib") else ("add", source.as_uri(), "lib"))
        )

    network("m.onnx")
    return source, bump


def clone(repo, *options):
    git(*LOCAL, "clone", *options, repo.as_uri(), repo.with_name("clone"))
    os.chdir(repo.with_name("clone"))


def test_a_model_outside_a_sparse_checkout(repo, check):
    network("app/m.onnx"), network("other/m.onnx"), network("other/same.onnx"), write("other/notes.md", "")
    commit(BUDGET)
    network("other/m.onnx", WIDER), network("other/added.onnx")
    commit()
    git("sparse-checkout", "set", "app")
    done = check("--base", "HEAD~")
    assert {path for path, model in done.models.items() if model["error"]} == {"other/m.onnx", "other/added.onnx"}
    assert (done.code, "sparse checkout" in done.models["other/m.onnx"]["error"]) == (2, True)
    assert "other/same.onnx" in said(done) and "notes.md" not in said(done)
    write("modelgate.yaml", "exclude: [other]")
    assert (check("--base", "HEAD~").code, said(check())) == (0, "")


def test_a_submodule_that_is_not_initialised(repo, submodule, check):
    source, bump = submodule
    network(source / "n.onnx"), bump(), commit(BUDGET)
    network(source / "n.onnx", WIDER), bump(), commit()
    clone(repo)
    assert "not initialised: lib" in said(check("--strict"))
    done = check("--base", "HEAD~", "--strict")
    assert (done.code, "lib changed" in said(done)) == (1, True)
    write("modelgate.yaml", "exclude: ['lib/**']")
    assert said(check("--base", "HEAD~")) == ""


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("setpriv"), reason="needs setpriv")
def test_a_folder_that_cannot_be_opened(repo):
    network("m.onnx"), network("locked/m.onnx")
    commit(BUDGET)
    network("locked/m.onnx", WIDER)
    commit()
    # Root may open anything, unless it gives that up.
    prefix = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []

    def check(*arguments):
        done = subprocess.run(
            [*prefix, sys.executable, "-m", "modelgate", "check", *arguments], capture_output=True, text=True
        )
        return done.returncode, "locked" in done.stdout and "cannot be opened" in done.stdout

    os.chmod("locked", 0)
    try:
        assert (check("--base", "HEAD~"), check(), check("--strict")) == ((2, True), (0, True), (1, True))
        shutil.rmtree(".git")
        assert check("--strict") == (1, True)
    finally:
        os.chmod("locked", 0o755)


@pytest.mark.parametrize("has_model", [False, True])
def test_a_bumped_submodule_at_depth_one(repo, submodule, check, monkeypatch, has_model):
    source, bump = submodule
    write(source / "firmware.bin", bytes(range(99)))
    if has_model:
        network(source / "n.onnx")
    bump(), commit(STRICT)
    if has_model:
        network(source / "n.onnx", WIDER)
    write(source / "README.md", "new"), bump(), commit()
    clone(repo, "--recurse-submodules", "--shallow-submodules")
    done = check("--base", "HEAD~", "--strict")
    assert done.code == (2 if has_model else 0)
    if has_model:
        assert "fetch origin" in done.models["lib/n.onnx"]["error"]
        assert check("--base", "HEAD~", "--fetch").rules == [GROWTH]


def test_a_link_to_a_folder_elsewhere_is_said(repo, check):
    network("app/m.onnx"), network("store/n.onnx", WIDER)
    link("../store", "app/more")
    commit(BUDGET)
    assert "app/more" in said(check("app"))
    assert said(check()) == ""


def test_naming_a_model_as_data_does_not_excuse_it(repo, check):
    network("a.onnx", data="big.tflite")
    write("big.tflite", (FIXTURES / "core/kws.tflite").read_bytes())
    write("modelgate.yaml", BUDGET)
    done = check()
    assert (done.code, done.models["big.tflite"]["status"], done.models["a.onnx"]["status"]) == (1, "fail", "pass")


@pytest.mark.parametrize("command", [["check"], ["check", "served"], ["hook", "served/assets/big.tflite"]])
def test_a_model_among_a_saved_models_assets(repo, check, command):
    copy("core/ranker", "served"), copy("core/kws.tflite", "served/assets/big.tflite")
    write("modelgate.yaml", "extends: []\nmodels: [{path: '**/*.tflite', rules: {max-params: 1}}]")
    done = check(*command[1:], command=command[0])
    assert {path: model["status"] for path, model in done.models.items()} == {
        "served": "pass",
        "served/assets/big.tflite": "fail",
    }


def test_an_entry_or_a_folder_that_holds_no_model(repo, check, run):
    network("release/m.onnx"), write("assets/firmware.bin", bytes(range(99)))
    for kind in formats("check"):
        done = run("check", "release", "assets", "--format", kind)
        assert (done.code, "no model was found in assets" in done.out.replace("`", "")) == (0, True)
    assert check("release", "assets", "--strict").code == 1
    write("modelgate.yaml", "models: [{path: assets, rules: {max-file-bytes: 1}}]")
    assert "matches no model" in check().models["assets"]["error"]


@pytest.mark.parametrize("kind", formats("check"))
def test_a_skipped_budget_is_said_in_every_format(repo, run, kind):
    copy("weights/plain.safetensors", "m.safetensors")
    write("modelgate.yaml", "rules: {max-macs: 1}")
    done = run("check", "--format", kind)
    assert (done.code, "max-macs" in done.out, "has no MACs" in done.out) == (0, True, True)


def test_a_changed_file_under_a_models_name_must_be_known(repo, check):
    network("m.onnx"), copy("weights/state.pt", "a.pt")
    commit(BUDGET)
    write("a.pt", bytes(range(255, 0, -1)))
    assert check("--base", "HEAD").models["a.pt"]["status"] == "error"


def test_growth_and_accept_work_on_a_model_that_is_not_read(repo, check):
    write("a.mnn", bytes(100))
    commit(STRICT)
    assert check("--save-baseline", "../b.json").code == 0
    write("a.mnn", bytes(150))
    for base in (["--base", "HEAD"], ["--baseline", "../b.json"]):
        done = check(*base)
        assert (done.rules, done.models["a.mnn"]["diff"]) == ([GROWTH], None)
    write("modelgate.yaml", f"{STRICT}accept: {{{done.models['a.mnn']['accept']}}}")
    assert check("--base", "HEAD").code == 0


class TestHook:
    ENTRY = "extends: []\nmodels: [{{path: {}, rules: {{max-params: 100}}}}]"

    def test_a_links_target_changes(self, repo, check):
        network("store/blob")
        link("store/blob", "m.onnx")
        commit(self.ENTRY.format("m.onnx"))
        network("store/blob", WIDER)
        assert check("store/blob", command="hook").rules == check().rules == [OVER]

    def test_a_folder_link_is_retargeted_or_its_content_changes(self, repo, check):
        network("v1/m.onnx"), network("v2/m.onnx", WIDER)
        link("v1", "current")
        commit(self.ENTRY.format("current/m.onnx"))
        network("v1/m.onnx", WIDER)
        assert check("v1/m.onnx", command="hook").rules == check().rules == [OVER]
        git("checkout", ".")
        os.remove("current"), link("v2", "current"), git("add", "--all")
        assert check(command="hook").rules == check().rules == [OVER]

    def test_a_submodule_is_bumped(self, submodule, check):
        source, bump = submodule
        network(source / "n.onnx"), bump(), commit(BUDGET)
        network(source / "n.onnx", WIDER), bump(), git("add", "--all")
        assert check(command="hook").rules == check().rules == [OVER]

    def test_a_clean_merge_is_committed(self, repo, check):
        network("m.onnx"), commit("extends: []")
        git("switch", "--create", "wider"), network("m.onnx", WIDER), commit()
        git("switch", "main"), commit(BUDGET), git("merge", "--no-commit", "wider")
        assert check(command="hook").rules == check().rules == [OVER]

    def test_an_entrys_model_has_a_suffix_of_source_code(self, repo, check):
        copy("weights/script.pt", "model.ts"), write("app.ts", "export {}")
        commit("extends: []\nmodels: [{path: model.ts, rules: {max-params: 1}}]")
        assert check("model.ts", "app.ts", command="hook").rules == check().rules == [OVER]


def test_a_baseline_that_is_saved_again_accepts_the_growth_and_shows_it(repo, check, run):
    network("build/m.onnx"), network("build/gone.onnx", (3, 2)), write(".gitignore", "build\n")
    write("modelgate.yaml", STRICT), check("build", "--save-baseline", "b.json"), commit()
    before = os.path.getsize("build/m.onnx")
    network("build/m.onnx", WIDER), os.remove("build/gone.onnx"), check("build", "--save-baseline", "b.json")
    compared = ("build", "--base", "HEAD", "--baseline", "b.json", "--strict")
    done = check(*compared)
    assert (done.code, done.changes) == (0, {"build/m.onnx": "modified", "build/gone.onnx": "removed"})
    assert done.models["build/m.onnx"]["base"]["metrics"]["file_bytes"] == before
    assert "2 models changed" in run("check", *compared, "--format", "markdown").out
    network("build/m.onnx", (8, 61, 4))
    assert check(*compared).code == 1


def test_a_baseline_that_no_model_matches(repo, check):
    network("rel/v1/m.onnx"), network("rel/v2/m.onnx", WIDER)
    check("rel/v1", "--save-baseline", "b.json")
    done = check("rel/v2", "--baseline", "b.json", "--strict")
    assert (done.code, "no model matched the baseline b.json, which holds rel/v1/m.onnx" in said(done)) == (1, True)
    assert said(check("rel", "--baseline", "b.json")) == ""


def test_a_figure_that_was_corrected_since_the_baseline_is_no_growth(repo, check):
    write("m.tflite", gzip.decompress((FIXTURES / "loops/builtin.tflite.gz").read_bytes()))
    write(
        "modelgate.yaml",
        "extends: []\nmodels: [{path: m.tflite, rules: {max-growth: {macs: 0, params: 0, peak-activation-bytes: 0}}}]",
    )
    check("--save-baseline", "b.json")
    saved = json.loads(Path("b.json").read_text())
    (model,) = saved["models"]
    model["metrics"] |= {"macs": 84, "peak_activation_bytes": 1, "params": 1}
    model |= {"digest": "sha256:0", "incomplete": {"macs": "a loop"}}
    write("b.json", json.dumps(saved))
    assert len(check("--baseline", "b.json").findings) == 3
    del model["revision"]
    write("b.json", json.dumps(saved))
    done = check("--baseline", "b.json")
    assert ([each["subject"] for each in done.findings], "save the baseline again" in said(done)) == (["params"], True)


@pytest.mark.parametrize(
    ("before", "after", "is_looser"),
    [
        ("{'*': 1}", "{'*': 1, FULLY_CONNECTED: 99}", True),
        ("{'*': 1}", "{'*': 1, '*CONV_2D': 9}", True),
        ("{'CONV*': 1}", "{'CONV*': 1, '*_2D': 9}", True),
        ("{'*': 9, 'CONV*': 1}", "{'CONV*': 1, '*': 9}", True),
        ("{'*': 9}", "{'*': 9, FULLY_CONNECTED: 4}", False),
        ("{'*': 9, ADD: 9}", "{'*': 9}", False),
        ("{ADD: 1}", "{ADD: 1, MUL: 9}", False),
    ],
)
def test_a_new_key_can_loosen_a_glob(repo, check, before, after, is_looser):
    copy("core/kws.tflite", "m.tflite")
    commit(f"rules: {{max-op-versions: {before}}}")
    write("modelgate.yaml", f"rules: {{max-op-versions: {after}}}")
    assert bool(check("--base", "HEAD").loosened) == is_looser


def test_a_format_that_escapes_a_budget_is_a_loosening(repo, check):
    network("a.onnx")
    commit("rules: {max-macs: 1k, max-params: 1M, max-op-versions: {'*': 1}}")
    os.remove("a.onnx"), copy("weights/state.pt", "a.pt")
    assert check("--base", "HEAD").loosened == [
        "max-macs: no longer applies, since a pytorch file has no MACs to measure"
    ]


@pytest.mark.parametrize("target", ["a.onnx", "b.tflite", "w.dat", "link", "modelgate.yaml"])
@pytest.mark.parametrize("command", ["check a.onnx -o", "check a.onnx --save-baseline", "inspect a.onnx -o"])
def test_an_output_never_replaces_a_model(repo, run, command, target):
    network("a.onnx", data="w.dat"), copy("core/kws.tflite", "b.tflite"), write("modelgate.yaml", BUDGET)
    if target == "link":
        link("b.tflite", "link")
    before = Path(target).read_bytes()
    done = run(*command.split(), target)
    assert (done.code, "not overwritten" in done.err, Path(target).read_bytes()) == (2, True, before)
    assert run(*command.split(), "out.json").code == run(*command.split(), "out.json").code == 0


@pytest.mark.slow
def test_a_report_of_thirty_thousand_renamed_tensors_can_be_read_back(repo, run):
    for prefix, fill in (("", 0), ("module.", 100_000)):
        tensors = {f"{prefix}layers.{at}.mlp.weight": np.full((1, 2), at + fill, "float32") for at in range(30_000)}
        commit("extends: []")
        safetensors("m.safetensors", tensors)
    assert run("check", "--base", "HEAD", "--format", "json", "-o", "../report.json").code == 0
    assert run("report", "../report.json", "--format", "markdown").code == 0


@pytest.mark.skipif(sys.platform == "win32", reason="no name there has a colon")
def test_a_bad_config_in_a_folder_with_a_colon(repo, check):
    network("m.onnx"), network("a: b/m.onnx"), write("a: b/modelgate.yaml", "rules: {max-prams: 1}")
    assert {path for path, model in check().models.items() if model["error"]} == {"a: b/modelgate.yaml"}


def test_a_config_that_is_given_twice(repo, run):
    network("m.onnx", WIDER), write("a.yaml", BUDGET), write("b.yaml", "extends: []")
    done = run("check", "--config", "a.yaml", "--config", "b.yaml")
    assert (done.code, "the last wins: a.yaml is not used" in done.err) == (0, True)


def test_a_report_that_would_pass_the_limits_lists_less_and_says_so(repo, run, monkeypatch):
    monkeypatch.setattr(truncation, "_SURELY_FIT", 10)
    monkeypatch.setattr(parsing, "MOST_VALUES", 2000)
    for prefix, fill in (("a", 0), ("b", 1000)):
        commit(STRICT)
        safetensors("m.safetensors", {f"{prefix}.{at}": np.full(1 + fill // 1000, at, "float32") for at in range(200)})
    assert run("check", "--base", "HEAD", "--format", "json", "-o", "../report.json").code == 1
    done = run("report", "../report.json")
    assert (done.code, "`diff` has all" in done.out) == (1, True)
