import json
import random

import pytest

from modelgate.formats.common.protobuf.schema import message_class
from tests.support import FIXTURES, write

HERE = FIXTURES / "profile"
TORCH, GRAPH = HERE / "torch.onnx", HERE / "train.pb"
GPU = "/job:localhost/replica:0/task:0/device:GPU:0"


def rows(run, *arguments):
    return {row["name"]: row for row in run("profile", *arguments, "--format", "json").json["rows"]}


def event(name, start, duration, **details):
    return {"cat": "Node", "name": f"{name}_kernel_time", "ts": start, "dur": duration, "tid": 1, "args": details}


def run_metadata(path, **by_device):
    message = message_class("tensorflow/traces", "RunMetadata")()
    for device, records in by_device.items():
        stats = message.step_stats.dev_stats.add(device=device)
        for name, start, micros in records:
            stats.node_stats.add(node_name=name, all_start_micros=start, op_end_rel_micros=micros)
    return write(path, message.SerializeToString())


def test_each_run_of_onnx_runtime_adds_up(run):
    events = json.loads((HERE / "torch.ort.json").read_text())
    runs = [each for each in events if each["name"] == "model_run"]
    assert len(runs) == 2
    for step, around in enumerate(runs):
        inside = [e for e in events if e["cat"] == "Node" and 0 <= e["ts"] - around["ts"] <= around["dur"]]
        root = rows(run, TORCH, "--trace", HERE / "torch.ort.json", "--step", step)["_TFProfRoot"]
        assert root["total_micros"] == sum(each["dur"] for each in inside)
        assert root["total_requested_bytes"] == sum(int(each["args"]["output_size"]) for each in inside)
        assert root["total_peak_bytes"] is None


def test_a_bodys_time_counts_once(run, project):
    trace = write("t.json", json.dumps([event("inner", 12, 30, op_name="Add"), event("node_relu", 10, 50)]))
    found = rows(run, TORCH, "--trace", trace)
    assert [found[name]["total_micros"] for name in ("_TFProfRoot", "node_relu", "inner")] == [50, 20, 30]


def test_a_node_without_a_name_is_found_by_its_number(run, project):
    trace = write("t.json", json.dumps([event("Relu_1", 10, 7, op_name="Relu", node_index="1")]))
    assert rows(run, TORCH, "--trace", trace)["node_relu"]["micros"] == 7


def test_another_models_trace_is_noticed(run, project):
    assert "names none" in run("profile", TORCH, "--trace", write("t.json", json.dumps([event("other", 1, 1)]))).out


def test_gpu_kernels_and_repeated_runs(run, project):
    launches = [("net/stem/Conv2D", 100, 5), ("net/stem/Conv2D", 200, 0), ("net/stem/Relu", 0, 9)]
    kernels = [("net/stem/Conv2D:Conv2D", 110, 40), ("MEMCPYHtoD", 90, 5)]
    trace = run_metadata(
        "t.pb", **{GPU: launches, "/device:GPU:0/stream:all": kernels, "/device:GPU:0/stream:7": kernels}
    )
    found = rows(run, GRAPH, "--trace", trace)
    conv = found["net/stem/Conv2D"]
    assert [conv[name] for name in ("micros", "cpu_micros", "accelerator_micros", "runs")] == [46, 6, 40, 2]
    assert conv["flops"] == 2 * rows(run, GRAPH)["net/stem/Conv2D"]["flops"]
    assert found["_TFProfRoot"]["total_micros"] == 46

    advice = {
        each["subject"]: each for each in run("advise", GRAPH, "--trace", trace, "--format", "json").json["advice"]
    }
    assert advice["low"]["parts"][0]["share"] == 40 / 101
    assert "net/stem/Conv2D" in advice["data-layout"]["message"]


def test_a_gpu_trace_without_kernels_is_noticed(run, project):
    assert "CUPTI" in run("profile", GRAPH, "--trace", run_metadata("t.pb", **{GPU: [("net/stem/Relu", 1, 1)]})).out


@pytest.mark.parametrize(
    ("model", "flag", "content"),
    [
        (TORCH, "--trace", b""),
        (TORCH, "--trace", b"{}"),
        (TORCH, "--trace", b"[1]"),
        (TORCH, "--trace", b"[" * 100_000),
        (TORCH, "--trace", json.dumps([event("a", 1, float("nan"))])),
        (TORCH, "--trace", json.dumps([event("a", 1, 1, output_size=[])])),
        (TORCH, "--trace", (HERE / "step0.runmeta").read_bytes()),
        (TORCH, "--op-log", (HERE / "train.oplog").read_bytes()),
        (GRAPH, "--trace", b""),
        (GRAPH, "--trace", (HERE / "step0.runmeta").read_bytes()[:-9]),
        (GRAPH, "--trace", (HERE / "torch.ort.json").read_bytes()),
        (GRAPH, "--op-log", b"\xff\xff"),
        (FIXTURES / "core/kws.tflite", "--trace", b"[]"),
    ],
    ids=lambda value: "",
)
def test_a_bad_trace_is_named(run, project, model, flag, content):
    done = run("profile", model, flag, write("given", content))
    assert done.code == 2
    assert done.err.startswith("modelgate: error: given: ")


@pytest.mark.parametrize(
    ("model", "flag", "name"),
    [(GRAPH, "--trace", "step0.runmeta"), (GRAPH, "--op-log", "train.oplog"), (TORCH, "--trace", "torch.ort.json")],
)
def test_damage_never_gives_a_traceback(run, project, model, flag, name):
    chance = random.Random(name)
    for _ in range(15):
        content = bytearray((HERE / name).read_bytes())
        content[chance.randrange(len(content))] = chance.randrange(128)
        assert run("advise", model, flag, write("given", bytes(content))).code in (0, 2)


@pytest.mark.frameworks
def test_the_schema_has_tensorflows_field_numbers():
    tensorflow = pytest.importorskip("tensorflow")
    from tensorflow.core.profiler.tfprof_log_pb2 import OpLogProto

    pending = [
        (message_class("tensorflow/traces", each.__name__).DESCRIPTOR, each.DESCRIPTOR)
        for each in (tensorflow.compat.v1.RunMetadata, OpLogProto)
    ]
    for ours, theirs in pending:
        for field in ours.fields:
            # The log's oldest fields have since been removed.
            if field.name not in ("file", "function"):
                real = theirs.fields_by_name[field.name]
                assert (field.number, field.type) == (real.number, real.type)
                pending += [(field.message_type, real.message_type)] if field.message_type else []
