"""Models at a URL cost by their headers. The server is on loopback, and waits 50 ms for each request."""

import numpy as np
from gguf import GGUFReader, GGUFWriter

from benchmarks.harness import Row, modelgate, race, run_once
from benchmarks.models import onnx_chain
from benchmarks.weights import SHARDS, llama_shapes, params, write_sharded
from tests.sources.remote.servers import serving


def write_gguf(path, tokens=150_000):
    writer = GGUFWriter(path, "llama")
    writer.add_token_list([f"token{at}" for at in range(tokens)])
    writer.add_token_types([1] * tokens)
    writer.add_token_merges([f"token {at}" for at in range(tokens)])
    for layer in range(64):
        writer.add_tensor(f"blk.{layer}.attn_q.weight", np.zeros((1024, 1024), "float16"))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return GGUFReader(path).data_offset


def run(scratch):
    (scratch / "modelgate.yaml").write_text("extends: []")
    (scratch / "llm").mkdir()
    write_sharded(scratch / "llm", llama_shapes(80, 8192, 28672, 128256))
    (scratch / "m.onnx").write_bytes(onnx_chain(1024, 256))
    header = write_gguf(scratch / "m.gguf")
    with serving(scratch) as server:
        server.delay = 0.05

        def check(place, name):
            return modelgate("check", f"{place}/{name}", "--format", "json")

        def traffic(name):
            server.seen.clear()
            server.sizes.clear()
            assert params(run_once(check(server.url, name), scratch)) == params(run_once(check(".", name), scratch))
            return server.sent, f"{server.sent / 1e6:.2f} MB in {len(server.seen)} requests"

        case, index = f"check 140 GB in {SHARDS} safetensors shards at a URL", "llm/model.safetensors.index.json"
        sent, words = traffic(index)
        yield Row(case, words, "at most 5 MB", sent <= 5e6)
        far, near = race(check(server.url, index), check(".", index), cwd=scratch)
        more = far.seconds - near.seconds
        yield Row(
            case,
            f"{more:+.2f} s ({far.seconds:.2f} s against {near.seconds:.2f} s)",
            "at most 1 s more than from disk",
            more <= 1,
        )
        sent, words = traffic("m.onnx")
        yield Row("check a 1 GiB ONNX with 256 weights at a URL", words, "at most 20 MB", sent <= 20e6)
        sent, words = traffic("m.gguf")
        is_met = len(server.seen) <= 10 and sent <= 2 * header
        case = "check a GGUF with 150,000 tokens at a URL"
        yield Row(case, f"{words}; {sent / header:.2f}x its header", "at most 10 requests, and 2x its header", is_met)
