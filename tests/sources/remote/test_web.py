import hashlib
import os
import subprocess
import sys

import numpy as np
import pytest

import modelgate
from modelgate.core import limits
from tests.analysis.compare.models import network, safetensors
from tests.sources.remote.servers import serving
from tests.support import FIXTURES, MODELS, copy, write

LARGE = (8, 600, 600, 4)
FORMATS = ["text", "json", "markdown", "html", "sarif", "junit", "github", "gitlab"]


def test_every_fixture_reads_as_from_disk(project, check):
    with serving(FIXTURES) as server:
        server.lists = True
        ours = check(f"{server.url}/", "--fetch")
    theirs = {path.removeprefix(f"{FIXTURES.as_posix()}/"): each for path, each in check(FIXTURES).models.items()}
    assert theirs.keys() >= set(MODELS)
    assert {
        path.removeprefix(f"{server.url}/"): (each["status"], each["metrics"]) for path, each in ours.models.items()
    } == {path: (each["status"], each["metrics"]) for path, each in theirs.items()}


@pytest.mark.parametrize("command", ["inspect", "advise", "profile", "summarize", "init --stdout", "rules --for"])
def test_every_command_takes_one(web, run, command):
    network(web.folder / "my model.onnx", LARGE, data="weights.data")
    done = run(*command.split(), f"{web.url}/my%20model.onnx", *["--fetch"] * (command == "summarize"))
    assert done.code == 0 and f"{web.url}/my model.onnx" in done.out


def test_an_index_finds_its_shards_and_companions_without_a_listing(web, check):
    copy("weights/hub", web.folder / "m")
    write(web.folder / "m/config.json", "{")
    (model,) = check(f"{web.url}/m/model.safetensors.index.json").models.values()
    assert model["metrics"].items() <= modelgate.inspect(FIXTURES / "weights/hub").metrics.items()
    assert [each["rule"] for each in model["findings"]] == ["config-mismatch"]


def test_the_weights_stay_where_they_are(web, run):
    network(web.folder / "m.onnx", (8, *[500] * 9))
    assert modelgate.inspect(f"{web.url}/m.onnx").metrics == modelgate.inspect(web.folder / "m.onnx").metrics
    assert web.sent < os.path.getsize(web.folder / "m.onnx") / 10


def test_values_need_fetch_say_how_much_and_respect_the_cap(web, run):
    safetensors(web.folder / "m.safetensors", {"w": np.full(250_000, np.nan, "f4")})
    write("modelgate.yaml", "rules: {non-finite-weights: error, max-compressed-bytes: 1 MB}")
    url = f"{web.url}/m.safetensors"
    assert run("check", url).out.count("a download of 1 MB. Pass `--fetch`") == 2
    assert "over the cap of 900 KB" in run("check", url, "--fetch", "--max-download", "900KB").out
    assert run("summarize", url).code == 2 and web.sent < 200_000
    done = run("check", url, "--fetch")
    assert (done.err, "250,000" in done.out) == (f"modelgate: downloading 1 MB for {url}\n", True)


def test_a_model_runs_from_a_url(web, run):
    pytest.importorskip("onnxruntime")
    for name in "ab":
        network(web.folder / name / "m.onnx", LARGE, name * 3, data="m.data")
    urls = [f"{web.url}/{name}/m.onnx" for name in "ab"]
    assert "values not compared" in run("diff", *urls).out
    assert modelgate.diff(*urls, inputs="random", fetch=True).behaviour.outputs[0].relative_error > 0.5


@pytest.mark.parametrize(
    "fault, words, requests",
    [
        # It may be a folder, so its listing is asked for too.
        (404, "not found (HTTP 404). Check the address", 2),
        (403, "access is forbidden (HTTP 403)", 2),
        ((429, {"Retry-After": "0"}), "rate-limited (HTTP 429), in 3 attempts. Wait", 3),
        (503, "HTTP 503, in 3 attempts", 3),
        ("whole", "ignores range requests. Serve it", 1),
        ("short", "cut short, in 3 attempts", 3),
        ("stall", "stalled for 1 s, in 3 attempts", 3),
        # The client itself asks again once, on a connection that it had kept.
        ("drop", "the connection was dropped, in 3 attempts", 6),
    ],
)
def test_a_fault_is_exit_2_and_the_other_models_are_reported(web, check, monkeypatch, fault, words, requests):
    if fault == "stall":
        monkeypatch.setattr(limits, "STALL_SECONDS", 1)
    network(web.folder / "bad.onnx", LARGE)
    network("good.onnx")
    web.fault = lambda request: fault if request.path == "/bad.onnx" else None
    done = check(f"{web.url}/bad.onnx", "good.onnx")
    error = done.models[f"{web.url}/bad.onnx"]["error"]
    assert (done.code, done.models["good.onnx"]["status"]) == (2, "pass")
    assert error.startswith(f"{web.url}/bad.onnx: ") and words in error
    assert 0 < sum(each.path == "/bad.onnx" for each in web.seen) <= requests


def test_a_passing_fault_is_outlived(web, check):
    network(web.folder / "m.onnx", LARGE)
    web.fault = lambda request: (None, 500, "short")[len(web.seen) % 3]
    assert check(f"{web.url}/m.onnx").code == 0


def test_a_forbidden_shard_is_not_called_missing(web, check):
    copy("weights/hub", web.folder)
    web.fault = lambda request: 403 if "00002-of" in request.path else None
    assert "forbidden" in check(f"{web.url}/model.safetensors.index.json").json["models"][0]["error"]


def test_a_file_that_changes_meanwhile_is_an_error(web, check):
    network(path := web.folder / "m.onnx", LARGE)
    web.fault = lambda request: os.utime(path, (len(web.seen),) * 2)
    assert "it changed while it was read" in check(f"{web.url}/m.onnx").json["models"][0]["error"]


@pytest.mark.parametrize("fault", [None, 403, 500, "drop"])
def test_secrets_reach_the_server_and_no_output(web, run, fault):
    network(web.folder / "m.onnx", LARGE)
    network("m.onnx")
    web.fault = lambda request: fault
    url = f"{web.url.replace('//', '//me:SECRET@')}/m.onnx?sig=SECRET%2F"
    runs = [run("check", url, "--format", format) for format in FORMATS]
    runs += [run("check", "--against", url, "--format", "json"), run("diff", url, "m.onnx"), run("inspect", url, url)]
    runs += [run("check", url, "--save-baseline", "b.json", "--fetch"), run("init", "--stdout", url)]
    assert not any("SECRET" in done.out + done.err for done in runs)
    assert fault or "SECRET" not in open("b.json").read()  # noqa: SIM115
    assert web.seen[0].path == "/m.onnx?sig=SECRET%2F" and web.seen[0].headers["Authorization"].startswith("Basic")


def test_credentials_do_not_follow_a_redirect_to_another_host(web, check):
    network(web.folder / "m.onnx")
    with serving(web.folder) as other:
        web.fault = lambda request: (302, {"Location": f"{other.url}{request.path.partition('?')[0]}"})
        assert check(f"{web.url.replace('//', '//me:SECRET@')}/m.onnx?sig=SECRET").code == 0
    assert other.seen and not any("SECRET" in each.path or "Authorization" in each.headers for each in other.seen)


def test_versions_that_differ_in_their_query_alone(web):
    network(web.folder / "m.onnx")
    network(web.folder / "next.onnx", (8, 9, 4))
    web.fault = lambda request: (302, {"Location": "/next.onnx"}) if request.path == "/m.onnx?v=2" else None
    assert modelgate.diff(f"{web.url}/m.onnx?v=1", f"{web.url}/m.onnx?v=2").weights


@pytest.mark.parametrize(
    "config",
    ["models: [{path: URL, rules: {max-params: 1}}]", "rules: {same-interface-as: URL}", "extends: URL"],
)
def test_a_configs_url_is_followed_only_where_allowed(web, run, config):
    network(web.folder / "ours/m.onnx", (8, 6, 5))
    write(web.folder / "ours/pack.yaml", "rules: {max-params: 1}")
    network("m.onnx")
    url = f"{web.url}/ours/{'pack.yaml' if 'extends' in config else 'm.onnx'}"
    write("modelgate.yaml", config.replace("URL", url))
    for allowed in ([], ["--allow-url", f"{web.url}/our"], ["--allow-url", web.url[:-1]]):
        done = run("check", *allowed)
        assert done.code == 2 and f"`--allow-url {web.url}`" in done.err
    write("modelgate.yaml", config.replace("URL", url.replace("ours", "ours/%2e%2e/theirs")))
    assert run("check", "--allow-url", f"{web.url}/ours/").code == 2 and not web.seen
    write("modelgate.yaml", config.replace("URL", url))
    assert run("check", "--allow-url", f"{web.url}/ours/").code == 1


def test_a_missing_backend_is_named_and_a_local_check_needs_none(project):
    network("m.onnx")
    code = "import sys, modelgate.cli as c; sys.modules.update(s3fs=None); c.main(sys.argv[1:]); print(*sys.modules)"
    local, remote = (
        subprocess.run([sys.executable, "-c", code, "check", path], capture_output=True, text=True).stdout
        for path in ("m.onnx", "s3://bucket/m.onnx")
    )
    assert not any(name in local for name in ("fsspec", "aiohttp", "sources.remote", "dvc.outs"))
    assert "needs s3fs, which is not installed. Install modelgate with its extra `remote`" in remote


@pytest.mark.parametrize(
    ("given", "asked"),
    [
        ("/m.onnx?sig=a%2Fb%7Ec%3D&name=%C3%A9", "/m.onnx?sig=a%2Fb%7Ec%3D&name=%C3%A9"),
        ("/m.onnx?a b", "/m.onnx?a%20b"),
    ],
)
def test_a_redirect_is_followed_as_it_is_spelt(web, check, given, asked):
    network(web.folder / "m.onnx", LARGE)
    web.fault = lambda request: {"/latest.onnx": (302, {"Location": given}), asked: None}.get(request.path, 403)
    assert check(f"{web.url}/latest.onnx").code == 0


@pytest.mark.parametrize("tag", ["a" * 32, "b" * 64], ids=["kms", "cdn"])
def test_an_etag_that_is_no_hash_proves_no_change(web, check, tag):
    for path in ("m.onnx", web.folder / "m.onnx"):
        network(path, LARGE)
    web.headers = {"ETag": f'"{tag}"'}
    assert check("m.onnx", "--against", f"{web.url}/m.onnx", "--fetch").changes == {"m.onnx": "unchanged"}
    network("m.onnx", LARGE, "xyz")
    assert check("m.onnx", "--against", f"{web.url}/m.onnx", "--fetch").changes == {"m.onnx": "modified"}


def test_the_hubs_redirect_gives_the_hash_that_its_cdn_lacks(web, check):
    for path in ("m.onnx", web.folder / "blob"):
        network(path, LARGE)
    sha256 = hashlib.sha256((web.folder / "blob").read_bytes()).hexdigest()
    web.headers, redirect = {"ETag": f'"{"b" * 64}"'}, (302, {"Location": "/blob", "X-Linked-Etag": f'"{sha256}"'})
    web.fault = lambda request: redirect if request.path == "/m.onnx" else None
    assert check("m.onnx", "--against", f"{web.url}/m.onnx").changes == {"m.onnx": "unchanged"}


@pytest.mark.parametrize("fetch", [[], ["--fetch"]])
@pytest.mark.parametrize("tag", ["a" * 32, "b" * 64])
def test_an_accept_line_from_an_etag_matches_with_or_without_a_download(web, check, tag, fetch):
    network(web.folder / "m.onnx", LARGE)
    network("old.onnx")
    web.headers = {"ETag": f'"{tag}"'}
    digest = tag if len(tag) == 64 else hashlib.sha256(f"md5:{tag}".encode()).hexdigest()
    write("modelgate.yaml", f"rules: {{max-growth: {{params: 0}}}}\naccept: {{'{web.url}/m.onnx': 'sha256:{digest}'}}")
    assert check(f"{web.url}/m.onnx", "--against", "old.onnx", "--allow-url", web.url, *fetch).code == 0
