import os
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pytest

import modelgate
from modelgate.analysis import compressed
from tests.analysis.compare.models import network, safetensors
from tests.gate.repos import commit
from tests.support import git, write

SMALL, LARGE = (8, 6, 4), (8, 60, 4)


def total(rules, path="app/**", more=""):
    return f"extends: []\ntotals: [{{name: App, path: '{path}', rules: {{{rules}}}}}]\n{more}"


def said(done):
    return [(each["rule"], each["severity"], each["kind"]) for each in done.json["findings"]]


@pytest.fixture
def app(repo):
    for path in ("app/a.onnx", "app/deep/b.onnx", "server/c.onnx"):
        network(path, SMALL)
    return os.path.getsize("app/a.onnx")


def test_compressed_bytes_are_a_zips_and_only_measured_when_asked(project, run):
    network("m.onnx", LARGE, data="m.data")
    with zipfile.ZipFile("m.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=6) as archive:
        for name in ("m.onnx", "m.data"):
            archive.write(name)
    expected = sum(each.compress_size for each in archive.infolist())
    assert modelgate.inspect("m.onnx", compressed=True).metrics.compressed_bytes == expected
    assert "compressed" in run("inspect", "m.onnx", "--compressed").out
    assert "compressed_bytes" not in modelgate.inspect("m.onnx").metrics


def test_a_file_in_pieces_costs_a_few_bytes_more(project, monkeypatch):
    safetensors("m.safetensors", {"w": np.random.default_rng(0).integers(0, 9, 2**20).astype("float32")})
    monkeypatch.setattr(compressed, "_PIECE_BYTES", 2**20)
    whole = len(zlib.compress(Path("m.safetensors").read_bytes(), 6)) - 6
    assert modelgate.inspect("m.safetensors", compressed=True).metrics.compressed_bytes == pytest.approx(whole, 1e-3)


def test_pruned_to_dense_is_growth(repo, check, run):
    dense = np.random.default_rng(0).normal(size=9000).astype("float32")
    safetensors("m.safetensors", {"w": dense * (dense > 1)})
    commit("rules: {max-growth: {file-bytes: 0, compressed-bytes: 10%}}")
    safetensors("m.safetensors", {"w": dense})
    assert [each["subject"] for each in check("--base", "HEAD").findings] == ["compressed-bytes"]
    assert "| compressed |" in run("check", "--base", "HEAD", "--format", "markdown").out


@pytest.mark.parametrize("arguments", [["check"], ["check", "app/a.onnx"], ["hook", "app/a.onnx"]])
def test_the_whole_set_counts_whatever_is_named(app, check, arguments):
    write("app/build/copy.onnx", Path("app/a.onnx").read_bytes())
    write(".gitignore", "build/")
    write("app/deep/modelgate.yaml", "extends: []")
    commit(total(f"max-file-bytes: {2 * app - 1}"))
    done = check(*arguments[1:], command=arguments[0])
    assert (done.code, done.json["findings"][0]["actual"]) == (1, 2 * app)
    assert check("app/deep/b.onnx").code == 1
    assert check("server").code == 0


@pytest.mark.parametrize("format", ["text", "markdown", "html", "junit", "sarif", "gitlab", "github"])
@pytest.mark.parametrize("limit", [1, 10**6])
def test_every_output_has_it(app, run, format, limit):
    write("modelgate.yaml", total(f"max-params: {limit}"))
    page = run("check", "--format", format).out
    assert "App" in page and "164" in page
    if format == "markdown":
        assert page.index("| total |") < page.index("| model |")


def test_added_and_removed_models_count_towards_growth(app, check):
    commit(total("max-growth: {file-bytes: 10%}"))
    network("app/new.onnx", SMALL, seeds="xy")
    done = check("--base", "HEAD")
    assert (done.code, done.json["findings"][0]["actual"]) == (1, 3 * app)
    line = done.json["totals"][0]["members"][-1]["accept"]
    assert said(check("app/new.onnx", command="hook")) == [("max-growth", "warning", "violation")]
    write("modelgate.yaml", total("max-growth: {file-bytes: 10%}", more=f"accept:\n  {line}"))
    assert check("--base", "HEAD", "--strict").code == 0
    git("checkout", "modelgate.yaml")
    os.remove("app/deep/b.onnx")
    assert said(check("--base", "HEAD", "app/new.onnx")) == []


def test_growth_against_a_baseline(app, check):
    write("modelgate.yaml", total("max-file-bytes: 1 MB"))
    check("--save-baseline", "old.json")
    write("modelgate.yaml", total("max-growth: {compressed-bytes: 10%}"))
    check("--save-baseline", "new.json")
    network("app/a.onnx", LARGE)
    assert said(check("--baseline", "new.json")) == [("max-growth", "error", "violation")]
    lacking = check("--baseline", "old.json")
    assert lacking.code == 0 and "save it again" in lacking.json["notes"][0]


@pytest.mark.parametrize("rule", ["max-macs: 1G", "max-macs: {limit: 1G, allow-incomplete: true}"])
@pytest.mark.parametrize("name", ["damaged.onnx", "weights.safetensors"])
def test_one_member_that_cannot_be_measured_leaves_it_unchecked(app, check, name, rule):
    write("app/damaged.onnx", "no") if name == "damaged.onnx" else safetensors(f"app/{name}", {"w": np.ones(2, "f4")})
    write("modelgate.yaml", total(rule))
    done = check("app/a.onnx")
    assert (done.code, said(done)) == (1, [("max-macs", "error", "unchecked")])
    assert name in done.json["findings"][0]["message"]


def test_a_pointer_has_a_size_and_no_other_figure(app, check):
    write("app/p.onnx", f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 5000\n")
    commit(total("max-file-bytes: 5 KB, max-params: 1M"))
    assert said(check("app/a.onnx")) == [("max-file-bytes", "error", "violation"), ("max-params", "error", "unchecked")]
    same = check("--base", "HEAD")
    assert same.code == 0 and "the total App is skipped" in same.json["notes"][0]


def test_a_path_that_matches_nothing(app, check):
    write("modelgate.yaml", total("max-params: 1M", "ap/**"))
    assert said(check()) == [("max-params", "error", "unchecked")]


def test_matrix_jobs_merge(repo, run):
    entries = "models: [{path: [app/a.onnx, app/b.onnx, app/c.onnx], generated: true}]"
    write("modelgate.yaml", total("max-params: 200", more=entries))
    for job in "abc":
        network(f"app/{job}.onnx", SMALL)
        assert run("check", f"app/{job}.onnx", "--strict", "--format", "json", "-o", f"{job}.json").code == 0
        os.remove(f"app/{job}.onnx")
    two, three = (run("report", *(f"{job}.json" for job in jobs), "--format", "json") for jobs in ("ab", "abc"))
    assert (two.code, said(two)) == (1, [("max-params", "error", "unchecked")])
    assert (three.code, said(three)) == (1, [("max-params", "error", "violation")])
    assert three.json["totals"][0]["now"]["metrics"] == {"params": 246}


@pytest.mark.parametrize(
    "config, words",
    [
        (total("max-peak-activation-bytes: 1"), "has no sum"),
        (total("max-growth: {peak-activation-bytes: 1%}"), "has no sum"),
        (total("outputs: y"), "has no sum"),
        (total("max-params: {limit: 1, formats: onnx}"), "takes no `formats`"),
        ("totals: [{name: A, path: a}]", "needs `rules`"),
        ("totals: [&a {name: A, path: a, rules: {max-ops: 1}}, {<<: *a}]", "two totals"),
    ],
)
def test_mistakes(app, run, config, words):
    write("modelgate.yaml", config)
    done = run("check")
    assert done.code == 2 and words in done.err


def test_loosening_a_total(app, check):
    commit(total("max-params: 1M, max-ops: 99"))
    write("modelgate.yaml", total("max-params: 2M", "app/deep/**"))
    assert check("--base", "HEAD").loosened == [
        "the total App no longer covers app/**",
        "App: max-params: limit raised from 1M to 2M",
        "App: max-ops: turned off or removed (was limit: 99)",
    ]


def test_a_total_above_a_nested_config_gets_its_metric_into_the_baseline(repo, check):
    write("modelgate.yaml", "totals: [{name: all, path: '**', rules: {max-growth: {compressed-bytes: 1%}}}]")
    write("app/modelgate.yaml", "extends: []")
    network("app/m.onnx")
    check("--save-baseline", "../baseline.json")
    network("app/m.onnx", (8, 60, 4))
    assert [each["kind"] for each in check("--baseline", "../baseline.json").json["findings"]] == ["violation"]
