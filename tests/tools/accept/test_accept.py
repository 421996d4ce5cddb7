import os
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest

from modelgate.sources import atomic
from tests.analysis.compare.models import network, safetensors
from tests.gate.repos import WIDER, commit
from tests.support import copy, git, write

CONFIG = Path("modelgate.yaml")
GROWTH = "rules:\n  max-growth: {file-bytes: 10%}\n"


@pytest.fixture
def accept(repo, run):
    """Accepts on a branch, sees that the check then passes and that a second run has no work, and gives the config."""

    def invoke(*arguments):
        done = run("accept", *arguments)
        assert done.code == 0, done.out + done.err
        assert run("check", "--base", "main").code == 0
        edited = CONFIG.read_bytes()
        assert "nothing to accept" in run("accept", *arguments).err and CONFIG.read_bytes() == edited
        return edited.decode()

    return invoke


def base(config=None):
    commit(config)
    git("switch", "--create", "change")


def test_growth_is_accepted_and_budgets_rise_in_their_own_units(accept):
    safetensors("m.safetensors", {"w": np.ones(1000, "f4")})
    config = (
        "# Ours.\nrules:\n    max-growth: { file-bytes: 10% }\n\n# Models.\nmodels:\n- path: m.safetensors\n"
        "  rules: {max-params: 2k,   max-file-bytes: '5 KiB', max-variable-params: 2_000}  # Flash.\n"
        "- path: m.safetensors\n  rules:\n    max-weight-bytes:\n      limit: 5000  # Why.\n"
        "    weight-budgets: [{match: w, max-params: 2000, max-bytes: 1MB}]\n# The end.\n"
    )
    base(config)
    safetensors("m.safetensors", {"w": np.ones(10_000, "f4")})
    for old, new in {"2k": "11k", "5 KiB": "43.1 KiB", "2_000": "11_000", "5000": "44000", "2000": "11000"}.items():
        config = config.replace(old, new)
    edited = accept()
    assert edited.startswith(config.removesuffix("# The end.\n") + "accept:\n  m.safetensors: sha256:")
    assert edited.endswith("\n# The end.\n")


def test_without_a_config_one_is_written_at_the_top(repo, run):
    network("models/m.onnx")
    base()
    network("models/m.onnx", output="z")
    os.chdir("models")
    assert run("accept", "--dry-run").code == 0 and not (repo / CONFIG).exists()
    assert "+  models/m.onnx: sha256:" in run("accept").out
    assert (repo / CONFIG).exists() and run("check", "--base", "main").code == 0


def test_a_second_change_replaces_the_line_and_spent_lines_go(accept):
    for name in "abc":
        network(f"{name}.onnx", seeds=name * 2)
    base(
        f"accept:\n  a.onnx: sha256:{'0' * 12}  # Kept.\n  b.onnx: sha256:{'1' * 12}\n"
        f"  gone.onnx: removed\n\n# Next.\n{GROWTH}"
    )
    network("a.onnx", WIDER)
    assert "b.onnx" in accept("a.onnx")
    edited = accept()
    assert "b.onnx" not in edited and "gone" not in edited and "  # Kept.\n\n# Next.\n" in edited
    git("checkout", "a.onnx")
    assert accept() == f"\n# Next.\n{GROWTH}"


def test_a_line_that_only_a_strict_check_needs_stays(accept):
    network("m.onnx")
    base()
    network("m.onnx", tail=("Tanh", {}), seeds="ab")
    assert "m.onnx: sha256:" in accept("--strict") == accept()


def test_pins_change_only_where_they_differ(accept):
    network("m.onnx")
    pins = 'rules:\n  inputs: x\n  outputs:\n    - {name: y, dtype: fp32, shape: ["*", 4]}  # Scores.\n'
    base(pins)
    network("m.onnx", (8, 6, 5), output="z", input="image")
    assert accept() == pins.replace(": x", ": [image]").replace("name: y", "name: z").replace("4]", "5]")
    network("m.onnx", (8, 6, 5), output="z", input="image", tap="last")
    assert '  # Scores.\n    - {name: h0, dtype: fp32, shape: ["*", 6]}\n' in accept()


def test_a_required_weight_is_repinned_but_never_dropped(accept, run):
    safetensors("m.safetensors", {"w": np.ones(4, "f4")})
    base("rules:\n  required-weights: [{name: w, dtype: float32}]\n")
    safetensors("m.safetensors", {"w": np.ones(4, "f2")})
    edited = accept()
    assert "{name: w, dtype: float16}" in edited
    safetensors("m.safetensors", {"v": np.ones(4, "f2")})
    assert run("accept").code == 1 and CONFIG.read_text() == edited


def test_a_shared_pin_stays_for_the_other_models(accept):
    network("a.onnx")
    network("b.onnx")
    shared = 'models:\n  - path: "*.onnx"\n    rules: {outputs: [y]}\n'
    base(shared)
    network("a.onnx", output="z")
    assert accept("a.onnx") == f"{shared}  - path: a.onnx\n    rules:\n      outputs: [z]\n"


def test_a_shared_budget_fits_the_largest(accept):
    network("a.onnx")
    network("b.onnx")
    base("rules: {max-params: 100}")
    network("a.onnx", (8, 100, 4))
    network("b.onnx", WIDER)
    assert accept() == "rules: {max-params: 1440}"


def test_paths_follow_renamed_and_removed_models(accept):
    network("kws_v1.onnx")
    safetensors("old/x.safetensors", {"w": np.ones(4, "f4")})
    network("stays.onnx", input="other")
    entries = "  - path: [old/x.safetensors, stays.onnx]\n  - path: kws_v1.onnx\n    rules: {max-params: 100}\n"
    base(
        f"models:\n  - path: old/\n    rules: {{max-params: 9}}\n{entries}"
        "totals:\n  - {name: t, path: kws_v1.onnx, rules: {max-params: 0.1k}}\n"
    )
    os.remove("kws_v1.onnx")
    os.remove("old/x.safetensors")
    network("kws_v2.onnx", WIDER)
    assert accept() == (
        "models:\n  - path: [stays.onnx]\n  - path: kws_v2.onnx\n    rules: {max-params: 863}\n"
        "totals:\n  - {name: t, path: kws_v2.onnx, rules: {max-params: 0.863k}}\n"
        "accept:\n  old/x.safetensors: removed\n"
    )


def test_the_growth_of_a_total_is_accepted(accept):
    network("m.onnx")
    base('totals:\n  - {name: all, path: "*.onnx", rules: {max-growth: {params: 1%}}}\n')
    network("new.onnx", WIDER)
    assert "accept:\n  new.onnx: sha256:" in accept()


def test_a_broken_model_gets_nothing_and_a_sound_one_its_line(repo, run):
    network("broken.onnx")
    network("sound.onnx")
    base("models:\n  - {path: broken.onnx, rules: {max-params: 100}}\n")
    copy("lints/diverged.onnx", "broken.onnx")
    network("sound.onnx", output="z")
    done = run("accept")
    assert done.code == 1 and "broken.onnx fails non-finite-weights" in done.err
    assert CONFIG.read_text().count("broken.onnx") == 1 and "100" in CONFIG.read_text()
    assert "sound.onnx: sha256" in CONFIG.read_text()


@pytest.mark.parametrize(
    ("flags", "extends", "reason"), [(["--policy", "p.yaml"], "", "policy"), ([], "p.yaml", "pack")]
)
def test_a_policy_and_a_pack_are_never_touched(repo, run, flags, extends, reason):
    network("m.onnx")
    write("p.yaml", "rules: {max-params: 100}\n")
    base(f"extends: [{extends}]\n")
    network("m.onnx", WIDER)
    done = run("accept", *flags)
    assert done.code == 1 and reason in done.err and git("status", "--short") == "M m.onnx"
    assert run("accept", "--policy", "p.yaml", "--config", "p.yaml").code == 1
    assert git("status", "--short") == "M m.onnx"


@pytest.mark.parametrize("flags", [[], ["--base", "main"], ["--against", "../old"], ["--strict"]])
def test_the_command_in_a_report_works_as_it_stands(repo, run, flags):
    network("m.onnx", WIDER)
    network("../old/m.onnx", output="z")
    base("rules: {max-params: 100}\n")
    assert "name the model" in run("accept").err
    (command,) = run("check", *flags, "--format", "json").json["accept_commands"]
    assert run(*shlex.split(command)[1:]).code == 0 == run("check", *flags).code


def test_a_failed_write_leaves_every_config_as_it_was(repo, run, monkeypatch):
    for folder in "ab":
        network(f"{folder}/m.onnx")
        write(f"{folder}/modelgate.yaml", GROWTH)
    base()
    for folder in "ab":
        network(f"{folder}/m.onnx", WIDER)
    replace = os.replace

    def interrupted(source, target):
        if Path(target).parent.name == "b":
            raise KeyboardInterrupt
        replace(source, target)

    monkeypatch.setattr(atomic.os, "replace", interrupted)
    assert run("accept").code == 130
    assert git("status", "--short").split() == ["M", "a/m.onnx", "M", "b/m.onnx"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_name_that_is_not_utf_8_is_accepted(accept):
    network("m.onnx")
    os.rename("m.onnx", name := os.fsdecode(b"caf\xe9.onnx"))
    base()
    os.replace(network("m.onnx", output="z"), name)
    assert '"caf?.onnx": sha256:' in accept()


def test_the_hook_says_what_a_pull_request_will_need(repo, run):
    network("m.onnx")
    write("modelgate.yaml", GROWTH)
    git("add", ".")
    assert "no base" not in run("hook", "m.onnx").out and "`--base main` compares" in run("check").out
    base()
    network("m.onnx", WIDER)
    done = run("hook", "m.onnx")
    assert done.code == 0 and "A pull request will fail" in done.out and "`modelgate accept`" in done.out
    assert "`git add modelgate.yaml`" in run("accept").err
    assert "A pull request will fail" not in run("hook", "m.onnx").out


def test_an_edit_that_would_break_the_config_is_refused(repo, run):
    network("a.onnx")
    safetensors("b.safetensors", {"w": np.ones(4, "f4")})
    config = (
        "models:\n  - path: a.onnx\n    rules: &shared {max-params: 1M}\n  - {path: b.safetensors, rules: *shared}\n"
    )
    base(config)
    os.remove("a.onnx")
    done = run("accept")
    assert (done.code, CONFIG.read_text()) == (2, config) and "not edited, since the edit would break it" in done.err
