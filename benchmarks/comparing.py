"""What a base adds to a check: nothing much for an unchanged model, and the reading of a modified one."""

import json
import os
import struct
import subprocess

import numpy as np

from benchmarks import harness

TENSORS, TENSOR_BYTES = 64, 4 * 2**20


def model(path, nudge=0):
    header = {
        f"layers.{at}.weight": {
            "dtype": "F32",
            "shape": [1024, TENSOR_BYTES // 4096],
            "data_offsets": [at * TENSOR_BYTES, (at + 1) * TENSOR_BYTES],
        }
        for at in range(TENSORS)
    }
    text = json.dumps(header).encode()
    with open(path, "wb") as stream:
        stream.write(struct.pack("<Q", len(text)) + text)
        for at in range(TENSORS):
            values, noise = np.random.default_rng(at).standard_normal((2, TENSOR_BYTES // 4), np.float32)
            stream.write((values + np.float32(nudge) * noise).tobytes())


def run(scratch):
    def git(*arguments):
        author = ("-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid")
        subprocess.run(["git", *author, *arguments], cwd=scratch, check=True, capture_output=True)

    git("init")
    git("lfs", "install", "--local", "--skip-repo")
    git("lfs", "track", "*.safetensors")
    model(path := scratch / "model.safetensors")
    # Git compares the content of a file that is as new as its index.
    os.utime(path, (1e9, 1e9))
    git("add", ".")
    git("commit", "--message", "model")
    against_base = harness.modelgate("check", "--base", "HEAD")
    ours, plain = harness.race(against_base, harness.modelgate("check"), cwd=scratch)
    yield harness.at_most("check --base, 256 MiB model unchanged", ours, plain, 2, "a check without a base")

    model(path, 0.03)
    digest = harness.python("import hashlib, sys; hashlib.sha256(open(sys.argv[1], 'rb').read())", path)
    ours, once = harness.race(against_base, digest, cwd=scratch, rounds=3)
    yield harness.at_most("check --base, 256 MiB model retrained", ours, once, 4, "one SHA-256 of it")
    yield harness.memory("check --base, 256 MiB model retrained: memory", ours, 100)
