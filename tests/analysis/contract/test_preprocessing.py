import flatbuffers
import pytest

from tests.analysis.function.graphs import detector
from tests.gate.repos import commit
from tests.support import FIXTURES, read

pytestmark = pytest.mark.usefixtures("repo")
STATED = {"mean": "[0.485, 0.456, 0.406]", "Image.BitmapPixelFormat": "Rgb8", "sample_rate": "16000", "date": "1"}


def said(done):
    return [(finding["rule"], finding["severity"], finding["message"]) for finding in done.findings]


@pytest.mark.parametrize(
    ("changes", "seed", "found"),
    [
        ({"mean": "0.485 0.456 0.4060", "sample_rate": "1.6e4", "date": "2", "std": "1"}, 0, None),
        ({"mean": "0.5"}, 0, ("error", "changed: mean 0.485, 0.456, 0.406 -> mean 0.5")),
        ({"mean": "0.5"}, 1, ("warning", "changed: mean 0.485, 0.456, 0.406 -> mean 0.5")),
        ({"sample_rate": "8000"}, 0, ("error", "changed: sample_rate 16000 -> sample_rate 8000")),
        ({"Image.BitmapPixelFormat": "Bgr8"}, 0, ("error", "Rgb8 -> Image.BitmapPixelFormat Bgr8")),
        ({"sample_rate": None}, 0, ("warning", "removed (sample_rate 16000)")),
    ],
)
@pytest.mark.parametrize("base", [("--base", "HEAD"), ("--baseline", "base.json")])
def test_metadata(check, changes, seed, found, base):
    detector("m.onnx", metadata=STATED)
    check("--save-baseline", "base.json")
    commit()
    detector("m.onnx", seed=seed, metadata={key: value for key, value in (STATED | changes).items() if value})
    findings = said(check(*base))
    assert [finding[:2] for finding in findings] == ([("preprocessing-change", found[0])] if found else [])
    assert all(found[1] in finding[2] for finding in findings)


def table(builder, *fields):
    """Each field is None, an offset, or a builder's method with its value."""
    builder.StartObject(len(fields))
    for slot, field in enumerate(fields):
        if isinstance(field, tuple):
            getattr(builder, f"Prepend{field[0]}Slot")(slot, field[1], 0)
        elif field is not None:
            builder.PrependUOffsetTRelativeSlot(slot, field, 0)
    return builder.EndObject()


def vector(builder, kind, items):
    builder.StartVector(4, len(items), 4)
    for item in reversed(items):
        getattr(builder, f"Prepend{kind}")(item)
    return builder.EndVector()


def described(path, mean, std, rate=None):
    """Writes the keyword model with a TFLITE_METADATA buffer."""
    schema = pytest.importorskip("ai_edge_litert.schema_py_generated")
    builder = flatbuffers.Builder()
    numbers = table(builder, vector(builder, "Float32", mean), vector(builder, "Float32", std))
    units = vector(builder, "UOffsetTRelative", [table(builder, ("Uint8", 1), numbers)])
    properties = table(builder, ("Uint32", rate), ("Uint32", 1)) if rate else table(builder, ("Int8", 1))
    tensor = table(builder, None, None, None, table(builder, ("Uint8", 4 if rate else 2), properties), units)
    subgraph = table(builder, None, None, vector(builder, "UOffsetTRelative", [tensor]))
    builder.Finish(table(builder, None, None, None, vector(builder, "UOffsetTRelative", [subgraph])), b"M001")
    model = schema.ModelT.InitFromPackedBuf((FIXTURES / "core/kws.tflite").read_bytes(), 0)
    model.buffers.append(schema.BufferT(list(builder.Output())))
    model.metadata.append(schema.MetadataT("TFLITE_METADATA", len(model.buffers) - 1))
    whole = flatbuffers.Builder()
    whole.Finish(model.Pack(whole), b"TFL3")
    with open(path, "wb") as file:
        file.write(whole.Output())
    return path


def test_tflite_metadata(check, run):
    old = described("old.tflite", [127.5], [127.5])
    assert "colours RGB; mean 127.5; std 127.5" in run("inspect", old).out
    assert "colours RGB; mean 127.5; std 127.5" in run("inspect", old, "--format", "html").out
    assert said(check(described("same.tflite", [127.5] * 3, [127.5] * 3), "--against", old)) == []
    ((rule, severity, message),) = said(check(described("new.tflite", [0], [1]), "--against", old))
    assert (rule, severity) == ("preprocessing-change", "error")
    assert message.endswith("changed: mean 127.5 and std 127.5 -> mean 0 and std 1")
    done = check(described("low.tflite", [0], [1], 8000), "--against", described("high.tflite", [0], [1], 16000))
    assert said(done)[0][2].endswith("sample rate 16000 -> sample rate 8000")


def test_the_converters_note_is_in_words():
    note = read(FIXTURES / "lints/int8.tflite").metadata["CONVERSION_METADATA"]
    assert note.startswith("TensorFlow 2.") and note.endswith("full integer")
