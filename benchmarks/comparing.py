"""What a base adds to a check: nothing much for an unchanged model, and the reading of a modified one."""

import numpy as np

from benchmarks import harness
from benchmarks.models import write_safetensors

TENSORS, TENSOR_BYTES = 64, 4 * 2**20


def model(path, nudge=0):
    def values(at):
        own, noise = np.random.default_rng(at).standard_normal((2, TENSOR_BYTES // 4), np.float32)
        return own + np.float32(nudge) * noise

    write_safetensors(path, {f"layers.{at}.weight": (1024, TENSOR_BYTES // 4096) for at in range(TENSORS)}, values)


def run(scratch):
    harness.git(scratch, "init")
    harness.git(scratch, "lfs", "install", "--local", "--skip-repo")
    harness.git(scratch, "lfs", "track", "*.safetensors")
    model(path := scratch / "model.safetensors")
    harness.commit_all(scratch)
    against_base = harness.modelgate("check", "--base", "HEAD")
    ours, plain = harness.race(against_base, harness.modelgate("check"), cwd=scratch)
    yield harness.at_most("check --base, 256 MiB model unchanged", ours, plain, 2, "a check without a base")

    model(path, 0.03)
    digest = harness.python("import hashlib, sys; hashlib.sha256(open(sys.argv[1], 'rb').read())", path)
    ours, once = harness.race(against_base, digest, cwd=scratch, rounds=3)
    yield harness.at_most("check --base, 256 MiB model retrained", ours, once, 4, "one SHA-256 of it")
    yield harness.memory("check --base, 256 MiB model retrained: memory", ours, 100)
