import gzip
import json
import os
import socket
from pathlib import Path
from types import SimpleNamespace

import pytest

from modelgate.core import retrying
from modelgate.sources.remote import tree
from modelgate.sources.remote.file import RemoteFile
from tests.analysis.compare.models import network
from tests.sources.remote.servers import serving
from tests.support import FIXTURES, copy, write

LARGE = (8, 600, 600, 4)


@pytest.fixture
def s3(project, monkeypatch):
    moto, boto3 = pytest.importorskip("moto.server"), pytest.importorskip("boto3")
    (server := moto.ThreadedMotoServer("127.0.0.1", 0, verbose=False)).start()
    settings = {"ENDPOINT_URL": "http://{}:{}".format(*server.get_host_and_port()), "EC2_METADATA_DISABLED": "true"}
    for name, value in (
        settings | {"ACCESS_KEY_ID": "a", "SECRET_ACCESS_KEY": "b", "DEFAULT_REGION": "us-east-1"}
    ).items():
        monkeypatch.setenv(f"AWS_{name}", value)
    (client := boto3.session.Session().client("s3")).create_bucket(Bucket="models")
    yield "s3://models", lambda key, path: client.put_object(Bucket="models", Key=key, Body=Path(path).read_bytes())
    server.stop()
    pytest.importorskip("moto.s3.models").s3_backends.reset()


@pytest.fixture
def gs(project, monkeypatch):
    emulator, gcsfs = pytest.importorskip("gcp_storage_emulator.server"), pytest.importorskip("gcsfs.core")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (server := emulator.create_server("127.0.0.1", port, in_memory=True, default_bucket="models")).start()
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", f"http://127.0.0.1:{port}")
    # Without it, gcsfs would ask a cloud's metadata service who it is.
    monkeypatch.setitem(pytest.importorskip("fsspec.config").conf, "gs", {"token": "anon"})
    files = gcsfs.GCSFileSystem(token="anon", skip_instance_cache=True)
    yield "gs://models", lambda key, path: files.pipe_file(f"models/{key}", Path(path).read_bytes())
    server.stop()


@pytest.fixture(params=["s3", "gs"])
def bucket(request):
    return request.getfixturevalue(request.param)


def test_a_folder_is_a_release_and_its_digests_tell_what_is_unchanged(bucket, check, monkeypatch):
    url, put = bucket
    copy("weights/hub", "llm")
    for name in "ab":
        network(f"{name}.onnx", LARGE)
    for path in ("a.onnx", "b.onnx", *(each.as_posix() for each in Path("llm").iterdir())):
        put(f"v1/{path}", path)
    index = "llm/model.safetensors.index.json"
    assert check(f"{url}/v1").models[f"{url}/v1/{index}"]["metrics"] == check().models[index]["metrics"]
    network("b.onnx", LARGE, "xyz")
    monkeypatch.delattr(RemoteFile, "bring")
    assert check("--against", f"{url}/v1/").changes == {"a.onnx": "unchanged", "b.onnx": "modified", index: "unchanged"}


def test_what_is_not_there(bucket, check):
    url, put = bucket
    put("m.onnx", FIXTURES / "core/mlp.onnx")
    done = check(f"{url}/absent.onnx", f"{url}-absent/m.onnx", f"{url}/m.onnx")
    assert (done.code, ["not found" in (each["error"] or "") for each in done.models.values()]) == (
        2,
        [True, True, False],
    )


def test_a_version_of_an_s3_object(s3, check):
    url, put = s3
    client = pytest.importorskip("boto3").session.Session().client("s3")
    client.put_bucket_versioning(Bucket="models", VersioningConfiguration={"Status": "Enabled"})
    first = put("m.onnx", network("a.onnx"))["VersionId"]
    put("m.onnx", network("b.onnx", LARGE))
    (model,) = check(f"{url}/m.onnx", "--against", f"{url}/m.onnx?versionId={first}").models.values()
    assert (model["change"], model["base"]["metrics"]["params"]) == ("modified", 82)
    assert "not found" in check(f"{url}/m.onnx?versionId=absent").json["models"][0]["error"]


def test_a_generation_of_a_google_object(project, web, check, monkeypatch):
    gcsfs = pytest.importorskip("gcsfs.core")
    generations = {"1": Path(network("a.onnx")).read_bytes(), "2": Path(network("b.onnx", LARGE)).read_bytes()}

    # The emulator keeps no generations.
    def call(self, method, address, *parts, generation=None, headers=None, json_out=False):
        if json_out:
            return {"size": str(len(generations[generation])), "generation": generation}
        start, end = map(int, headers["Range"].removeprefix("bytes=").split("-"))
        return {}, generations[address.rpartition("&generation=")[2]][start : end + 1]

    monkeypatch.setenv("STORAGE_EMULATOR_HOST", web.url)
    monkeypatch.setitem(pytest.importorskip("fsspec.config").conf, "gs", {"token": "anon"})
    monkeypatch.setattr(gcsfs.GCSFileSystem, "call", call)
    (model,) = check("gs://b/m.onnx?generation=2", "--against", "gs://b/m.onnx?generation=1").models.values()
    assert (model["change"], model["base"]["metrics"]["params"]) == ("modified", 82)


def test_an_object_that_is_replaced_meanwhile(s3, check, monkeypatch):
    url, put = s3
    for name in "ab":
        network(f"{name}.onnx", LARGE, name * 3)
    put("m.onnx", "a.onnx")
    load = RemoteFile._load
    monkeypatch.setattr(RemoteFile, "_load", lambda *given: (load(*given), put("m.onnx", "b.onnx")))
    assert "it changed while it was read" in check(f"{url}/m.onnx").json["models"][0]["error"]


@pytest.mark.parametrize(
    "status, code, words",
    [(403, "GatedRepo", "gated. Ask for access"), (401, "RepoNotFound", "or is private"), (429, "", "rate-limited")],
)
def test_the_hubs_refusals(web, check, monkeypatch, status, code, words):
    monkeypatch.setattr(pytest.importorskip("huggingface_hub.constants"), "ENDPOINT", web.url)
    monkeypatch.setenv("HF_TOKEN", "SECRET")
    web.fault = lambda request: (status, {"X-Error-Code": code})
    error = check("hf://org/name").json["models"][0]["error"]
    assert error.startswith("hf://org/name: ") and words in error and "SECRET" not in error
    assert web.seen[-1].headers["authorization"] == "Bearer SECRET"


@pytest.mark.slow
def test_the_hub_itself(project, check):
    hub = pytest.importorskip("huggingface_hub")
    try:
        commit = hub.HfApi().model_info("google-t5/t5-small", timeout=10).sha
    except Exception as error:
        pytest.skip(f"the Hub cannot be reached: {type(error).__name__}")
    write("modelgate.yaml", "rules: {max-growth: {params: 0}}")
    name = "hf://google-t5/t5-small{}/model.safetensors"
    done = check(name.format(""), "--against", name.format(f"@{commit}"))
    (model,) = done.models.values()
    assert (done.code, model["change"], model["metrics"]["params"]) == (0, "unchanged", 60_506_880)
    assert check("hf://Xenova/all-MiniLM-L6-v2/onnx/model.onnx").json["models"][0]["metrics"]["ops"] > 500
    assert not model["findings"] and os.listdir() == ["modelgate.yaml"]


@pytest.fixture
def hub(web, monkeypatch):
    """The Hub's API for a repository `org/name` with one model, which a redirect to another server gives."""
    constants = pytest.importorskip("huggingface_hub.constants")
    template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, web.url)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "ENDPOINT", web.url)
    size = os.path.getsize(network(web.folder / "m.onnx", LARGE))

    def answer(request):
        if "/resolve/" in request.path:
            return 302, {"Location": f"{cdn.url}/m.onnx"}
        listing = [{"type": "file", "path": "m.onnx", "size": size, "oid": "1" * 40}]
        return (
            200,
            {},
            json.dumps(listing if "/tree/" in request.path else {"id": "org/name", "sha": "2" * 40}).encode(),
        )

    with serving(web.folder) as cdn:
        web.fault = answer
        yield cdn


def test_the_hubs_token_wins_over_netrc_and_stays_with_the_hub(web, hub, check, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "SECRET")
    monkeypatch.setenv("NETRC", str(write("../netrc", "machine 127.0.0.1 login me password other").absolute()))
    models = check("hf://models/org/name").models
    assert {path: each["error"] for path, each in models.items()} == {"hf://org/name/m.onnx": None}
    assert {{key.lower(): text for key, text in each.headers.items()}["authorization"] for each in web.seen} == {
        "Bearer SECRET"
    }
    assert hub.seen and "SECRET" not in str(hub.seen)


@pytest.mark.parametrize("place", ["/api/", "/resolve/"])
@pytest.mark.parametrize(("reset", "code", "waits"), [(55, 0, [56]), (900, 2, [])])
def test_the_hubs_rate_limit_is_waited_for_within_a_bound(web, hub, run, monkeypatch, place, reset, code, waits):
    answer, slept = web.fault, []
    monkeypatch.setattr(retrying, "time", SimpleNamespace(sleep=slept.append))
    limited = 429, {"RateLimit": f'"api";r=0;t={reset}'}
    web.fault = lambda request: limited if place in request.path and not slept else answer(request)
    done = run("check", "hf://org/name/m.onnx")
    assert (done.code, slept) == (code, waits)
    assert "Wait 901 s" in done.out + done.err if code else "waiting 56 s" in done.err


@pytest.mark.parametrize(
    ("status", "code", "words"),
    [(400, "ExpiredToken", "credentials have expired"), (403, "InvalidAccessKeyId", "keys are not valid")],
)
def test_s3_names_what_is_wrong_with_the_credentials(web, check, monkeypatch, status, code, words):
    pytest.importorskip("s3fs")
    for name, value in {"ENDPOINT_URL": web.url, "ACCESS_KEY_ID": "a", "SECRET_ACCESS_KEY": "b"}.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    web.fault = lambda request: (status, {}, f"<Error><Code>{code}</Code><Message>no</Message></Error>".encode())
    error = check("s3://models/m.onnx").json["models"][0]["error"]
    assert words in error and "network" not in error


@pytest.fixture
def google(web, monkeypatch):
    """Google's API for a bucket with one object, which it sends whole whatever range is asked for."""
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", web.url)
    monkeypatch.setitem(pytest.importorskip("fsspec.config").conf, "gs", {"token": "anon"})

    def serve(content, **more):
        stored = {"name": "m.onnx", "size": str(len(content)), "generation": "1", **more}
        listing = json.dumps({"kind": "storage#objects", "items": [stored]}).encode()
        web.fault = lambda request: (200, {}, content if "alt=media" in request.path else listing)

    return serve


def test_google_is_asked_three_times(web, google, check):
    web.fault = lambda request: 503
    assert "HTTP 503, in 3 attempts" in check("gs://b/m.onnx").json["models"][0]["error"]
    assert len(web.seen) == 3


def test_google_may_not_send_more_than_a_range(google, check):
    google(Path(network("m.onnx", LARGE)).read_bytes())
    assert "ignores range requests" in check("gs://b/m.onnx").json["models"][0]["error"]


def test_a_gzip_encoded_object_is_read_whole_and_a_large_one_only_with_fetch(web, google, check, monkeypatch):
    google(gzip.compress(Path(network("m.onnx", LARGE)).read_bytes(), 1), contentEncoding="gzip")
    expected = check("m.onnx").json["models"][0]["metrics"]
    assert check("gs://b/m.onnx").json["models"][0]["metrics"] == expected
    monkeypatch.setattr(tree, "_FREE_GZIP_BYTES", 1000)
    web.seen.clear()
    assert "stored gzip-encoded" in check("gs://b/m.onnx").json["models"][0]["error"]
    assert not any("alt=media" in each.path for each in web.seen)
    assert check("gs://b/m.onnx", "--fetch").json["models"][0]["metrics"] == expected
