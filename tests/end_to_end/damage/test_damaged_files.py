"""For any changed bytes, the outcome is a report or an error with a cause. Anything else that is raised is a bug."""

import contextlib
import os
import random

import pytest

import modelgate
from modelgate.report import render
from tests.end_to_end.damage import specimens
from tests.support import write

ROUNDS = int(os.environ.get("DAMAGE_ROUNDS", "6"))
# Every rule that needs neither options nor samples, and the figures that take shape inference.
CONFIG = (
    "extends: [strict, tflite-micro, serving, int8]\nrules: {max-macs: 1, weight-budgets: [{match: '*', max-bytes: 1}]}"
)
EDGES = [b"\x00", b"\x01", b"\x7f", b"\xff", b"\xff" * 4, b"\xff\xff\xff\x7f", b"\x00" * 8, b"\xff" * 9 + b"\x01"]


def mutate(content, chance):
    changed = bytearray(content)
    for _ in range(chance.choice([1, 1, 1, 2, 8])):
        at = chance.randrange(len(changed))
        patch = chance.choice(
            [chance.choice(EDGES), chance.randbytes(1), bytes([changed[at] ^ 1 << chance.randrange(8)])]
        )
        changed[at : at + len(patch)] = patch
    return bytes(changed[: len(content)])


def status(path):
    try:
        results = [modelgate.check(path)]
    except modelgate.ModelgateError:
        return "error"
    if results[0].status != "error":
        with contextlib.suppress(modelgate.ModelgateError):
            results.append(modelgate.inspect(path))
    for result in results:
        for name in ("text", "json"):
            render(result, name)
    return results[0].status


@pytest.mark.parametrize("specimen", [*specimens.fixtures(), *specimens.containers()], ids=lambda each: each.file)
def test_changed_bytes_give_a_verdict(tmp_path, specimen):
    for name, content in (specimen.files | {"modelgate.yaml": CONFIG}).items():
        write(tmp_path / name, content)
    chance = random.Random(specimens.SEED + specimen.file)
    for _ in range(ROUNDS * (5 if specimen.format in ("bundle", "c-array") else 1)):
        write(tmp_path / specimen.file, mutate(specimen.content, chance))
        assert status(tmp_path / specimen.model) in ("pass", "fail", "error")
