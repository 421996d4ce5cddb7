"""For any truncation or changed bytes, the outcome is a report or an error with a cause."""

import os
import random

import pytest

from tests.damage.workout import Victim, containers, lay_out, victims, work_out
from tests.support import FIXTURES

ROUNDS = int(os.environ.get("DAMAGE_ROUNDS", "6"))
SEED = os.environ.get("DAMAGE_SEED", "")
VICTIMS = list(victims())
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


@pytest.mark.parametrize("victim", VICTIMS, ids=lambda victim: victim.file)
def test_changed_bytes_give_a_verdict(tmp_path, victim):
    lay_out(victim, tmp_path)
    content, chance = (FIXTURES / victim.file).read_bytes(), random.Random(SEED + victim.file)
    for _ in range(ROUNDS if content else 0):
        assert work_out(victim, tmp_path, mutate(content, chance)) in ("pass", "fail", "error")


@pytest.mark.parametrize(
    ("name", "content"), list(containers()), ids=lambda value: value if isinstance(value, str) else ""
)
def test_a_changed_container_gives_a_verdict(tmp_path, name, content):
    lay_out(victim := Victim(name, name, ()), tmp_path)
    chance = random.Random(SEED + name)
    for _ in range(10 * ROUNDS):
        assert work_out(victim, tmp_path, mutate(content, chance)) in ("pass", "fail", "error")
    assert work_out(victim, tmp_path, content[: len(content) // 2]) == "error"


# A text graph can be cut between two nodes, and a SavedModel's bookkeeping and assets are not parsed.
UNFRAMED = (".pbtxt", ".txt", "fingerprint.pb", "keras_metadata.pb")


@pytest.mark.parametrize("victim", [v for v in VICTIMS if not v.file.endswith(UNFRAMED)], ids=lambda v: v.file)
def test_a_cut_file_never_passes(tmp_path, victim):
    lay_out(victim, tmp_path)
    content = (FIXTURES / victim.file).read_bytes()
    for length in {0, 1, 7, len(content) // 3, len(content) // 2, len(content) * 3 // 4}:
        if length < len(content):
            assert work_out(victim, tmp_path, content[:length]) == "error", length
