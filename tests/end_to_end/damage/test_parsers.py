"""The fuzzer's seeds reach their parsers, and changes to their structure give a result or an error with a cause."""

import random

import pytest

from tests.end_to_end.damage.mutations import restructured
from tests.end_to_end.damage.parsers import seeds_by_parser, survives
from tests.end_to_end.damage.specimens import SEED

SEEDS = seeds_by_parser()


@pytest.mark.parametrize("parser", SEEDS)
def test_a_parser_takes_its_seeds_and_survives_changes(parser):
    chance, seeds = random.Random(SEED + parser), SEEDS[parser]
    assert survives(seeds[0].parse, seeds[0].content)
    for seed in chance.choices(seeds, k=5):
        survives(seed.parse, restructured(seed.content, chance) or seed.content[:-1])
