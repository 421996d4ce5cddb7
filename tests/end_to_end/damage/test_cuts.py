"""A binary model that is cut, or whose line endings were rewritten, neither passes nor is passed over.

The exceptions are a rest that is itself a valid model, and one too short to recognise. `DAMAGE_EVERY_CUT=1` tries
each length, and `DAMAGE_SEED` draws others.
"""

import contextlib
import os
import random
import re

import pytest

from modelgate.core.errors import NotAModelError, ReadError
from modelgate.core.read_options import ReadOptions
from modelgate.formats import artifacts, dispatch
from modelgate.formats.common.protobuf import wire
from modelgate.sources.paths import suffix
from modelgate.sources.stack import Stack
from tests.end_to_end.damage import oracles, specimens, variants
from tests.end_to_end.damage.memory import MemoryTree
from tests.support import write

# No format needs more to be told from other files. Of an XML file, it is the declaration and the root's name.
RECOGNISABLE_BYTES = 48
TEXT = (".json", ".xml")
SPECIMENS = [
    each
    for each in (*specimens.fixtures(), *specimens.containers(), *variants.read_ones(), *variants.unread_ones())
    if not each.file.endswith((".pbtxt", ".txt", ".cc", "function.onnx", "external/weights.bin"))
    or each.format == "lightgbm"
]
# The smallest for each kind of file.
TYPICAL = list(
    {
        (each.format, suffix(each.file), each.content[:2] if each.format == "pytorch" else None): each
        for each in sorted(SPECIMENS, key=lambda each: -len(each.content))
    }.values()
)
REWRITINGS = {
    "git": lambda content: re.sub(rb"(?<!\r)\n", b"\r\n", content),
    "every feed": lambda content: content.replace(b"\n", b"\r\n"),
    "no returns": lambda content: content.replace(b"\r\n", b"\n"),
}


def named(specimen):
    return specimen.file


def found_models(specimen, content):
    """What a search of the folder reads without complaint. Raises ReadError."""
    tree = MemoryTree(specimen.holding(content))
    tree, models = Stack(tree) if specimen.format == "bundle" else tree, []
    for found in dict.fromkeys(each for path in specimen.files for each in artifacts.found_in(tree, path)):
        with contextlib.suppress(NotAModelError):
            models.append(dispatch.read(tree, found.path, ReadOptions()))
    return models


def outcome(specimen, content):
    try:
        models = found_models(specimen, content)
    except ReadError:
        return "noticed"
    # The default pack says so when a pickle breaks off.
    if any(model.format == "opaque" and (pickle := model.pickle()) and pickle.unread for model in models):
        return "noticed"
    return "passes" if models else "passed over"


def values(models):
    return [b"".join(each.values.read(2**20)) for model in models for each in model.weights if each.values]


def lost_only_padding(specimen, left):
    is_padded = specimen.format not in ("opaque", "bundle") and not any(specimen.content[len(left) :])
    return is_padded and values(found_models(specimen, left)) == values(found_models(specimen, specimen.content))


def seams(content):
    """Where a cut is likeliest to leave something that reads: after a protobuf's field, or a zip's record."""
    yield from (match.start() + 22 for match in re.finditer(rb"PK\x05\x06", content))
    yield from (match.start() for match in re.finditer(rb"PK\x03\x04", content))
    at = 0
    with contextlib.suppress(ValueError):
        while at < len(content):
            yield (at := wire.field_at(content, at).end)


def lengths(specimen):
    size, chance = len(specimen.content), random.Random(specimens.SEED + specimen.file)
    if os.environ.get("DAMAGE_EVERY_CUT"):
        return range(size)
    likely = list(seams(specimen.content))
    drawn = {*likely[-3:], *chance.sample(likely, min(len(likely), 3)), *chance.choices(range(size), k=8)}
    edges = {0, RECOGNISABLE_BYTES, *(size - lost for lost in (1, 2, 3, 5, 9, 23))}
    return sorted(each for each in drawn | edges if 0 <= each < size)


@pytest.mark.parametrize("specimen", SPECIMENS, ids=named)
def test_a_cut_is_noticed(specimen):
    def is_right(left):
        match outcome(specimen, left):
            case "passes":
                is_nameless = specimen.format == "opaque" and len(left) < RECOGNISABLE_BYTES
                return is_nameless or oracles.is_valid(specimen, left) or lost_only_padding(specimen, left)
            case "passed over":
                return len(left) < RECOGNISABLE_BYTES
        return True

    assert outcome(specimen, specimen.content) == "passes"
    assert [length for length in lengths(specimen) if not is_right(specimen.content[:length])] == []


def with_line_endings(specimen):
    """Yields the sound file, and one whose last weight has both endings: they shift nothing but values."""
    yield (content := specimen.content)
    stored = [each for each in values(found_models(specimen, content)) if content.count(each) == 1 and len(each) > 8]
    if (at := max(map(content.find, stored), default=-1)) >= 0 and specimen.format != "bundle":
        yield content[:at] + b"\1\r\n\n" + content[at + 4 :]


@pytest.mark.parametrize("specimen", SPECIMENS, ids=named)
def test_rewritten_line_endings_are_noticed_unless_it_is_text(specimen):
    for sound in with_line_endings(specimen):
        assert outcome(specimen, sound) == "passes"
        rewritten = {name: content for name, rewrite in REWRITINGS.items() if (content := rewrite(sound)) != sound}
        wanted = "passes" if specimen.file.endswith(TEXT) else "noticed"
        outcomes = {name: outcome(specimen, content) for name, content in rewritten.items()}
        assert outcomes == dict.fromkeys(rewritten, wanted)


@pytest.mark.parametrize("specimen", TYPICAL, ids=named)
def test_each_way_to_a_model_says_so(project, run, specimen):
    for name, content in specimen.files.items():
        write(name, content)
    cut, converted = specimen.content[: len(specimen.content) * 2 // 3], REWRITINGS["git"](specimen.content)
    for damaged in (each for each in (cut, converted) if outcome(specimen, each) == "noticed"):
        write(specimen.file, damaged)
        for command in (["check", specimen.file], ["check"], ["hook", specimen.file]):
            done = run(*command)
            assert done.code == 2 or "unsafe-pickle" in done.out, command
            assert specimen.model in done.out + done.err
