"""Our bounded flatbuffer reader against the `flatbuffers` package, and that package on FlexBuffers."""

import flatbuffers
from flatbuffers import flexbuffers
from hypothesis import given, settings
from hypothesis import strategies as st

from modelgate.formats.common.flatbuffer import FlatBuffer
from modelgate.formats.common.protobuf.schema import message_class
from modelgate.formats.tflite import flex
from modelgate.sources.stack import Stack
from tests.support import write

KINDS = {
    "b": "Int8",
    "B": "Uint8",
    "h": "Int16",
    "H": "Uint16",
    "i": "Int32",
    "I": "Uint32",
    "q": "Int64",
    "Q": "Uint64",
}
SCALARS = st.tuples(st.sampled_from(list(KINDS)), st.integers(0, 127)) | st.tuples(
    st.just("q"), st.integers(-(2**63), 2**63 - 1)
)
LEAVES = SCALARS | st.text(max_size=9) | st.binary(max_size=9)
TABLES = st.recursive(
    st.dictionaries(st.integers(0, 12), LEAVES, max_size=4),
    lambda tables: st.dictionaries(st.integers(0, 12), LEAVES | tables | st.lists(tables, max_size=3), max_size=4),
    max_leaves=8,
)


def build(builder, value):
    if isinstance(value, str | bytes):
        return builder.CreateString(value) if isinstance(value, str) else builder.CreateByteVector(value)
    if isinstance(value, list):
        offsets = [build(builder, item) for item in value]
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()
    offsets = {slot: build(builder, item) for slot, item in value.items() if not isinstance(item, tuple)}
    builder.StartObject(13)
    for slot, item in value.items():
        if slot in offsets:
            builder.PrependUOffsetTRelativeSlot(slot, offsets[slot], 0)
        else:
            getattr(builder, f"Prepend{KINDS[item[0]]}Slot")(slot, item[1], 0)
    return builder.EndObject()


def read_like(table, expected):
    def field(slot, like):
        if isinstance(like, list):
            return [read_like(inner, each) for inner, each in zip(table.tables(slot), like, strict=True)]
        if isinstance(like, dict):
            return read_like(table.table(slot), like)
        if isinstance(like, tuple):
            return like[0], table.scalar(slot, like[0])
        return table.string(slot) if isinstance(like, str) else bytes(table.scalars(slot, "B"))

    assert all(table.table(slot) is None for slot in range(15) if slot not in expected)
    return {slot: field(slot, like) for slot, like in expected.items()}


@given(TABLES)
@settings(deadline=None)
def test_it_reads_what_the_package_writes(tmp_path_factory, table):
    builder = flatbuffers.Builder()
    builder.Finish(build(builder, table))
    path = write(tmp_path_factory.getbasetemp() / "table.bin", bytes(builder.Output()))
    assert read_like(FlatBuffer(Stack().file(str(path))).root(), table) == table


def flex_options(typed):
    node = message_class("tensorflow/tensorflow", "NodeDef")(op="Unheard")
    node.attr["axis"].i, node.attr["N"].i = 0, 3
    builder = flexbuffers.Builder()
    with builder.TypedVector() if typed else builder.Vector():
        builder.String("Unheard")
        builder.String(node.SerializeToString().decode())
    return bytes(builder.Finish())


@given(st.booleans(), st.integers(0, 999), st.binary(min_size=1, max_size=3))
def test_flex_options_read_whole_past_a_zero_and_damage_raises_nothing(typed, at, patch):
    options, at = flex_options(typed), at % len(flex_options(typed))
    assert flex.node_attributes(options) == {"N": 3, "axis": 0}
    damaged = options[:at] + patch + options[at + len(patch) :]
    assert isinstance(flex.node_attributes(damaged), dict) and isinstance(flex.counts(damaged), dict)
