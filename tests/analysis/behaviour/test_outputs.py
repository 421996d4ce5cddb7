"""`diff --inputs`: the figures, what is adapted, and the explanations."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import modelgate
from tests.analysis.behaviour.strokes import FOLDER, IMAGES, LABELS, SAMPLES, needs_litert, scores
from tests.analysis.run import networks
from tests.analysis.run.networks import node, save_onnx

pytest.importorskip("onnxruntime")
pytestmark = pytest.mark.usefixtures("project", "in_process")


def compare(old, new, inputs=SAMPLES, **options):
    paths = (FOLDER / name if (FOLDER / name).exists() else name for name in (old, new))
    return modelgate.diff(*paths, inputs=inputs, **options).behaviour


def edited(edit):
    model = onnx.load(FOLDER / "strokes.onnx")
    edit(model.graph)
    onnx.save(model, "edited.onnx")
    return "edited.onnx"


def change(name, function):
    def edit(graph):
        tensor = next(each for each in graph.initializer if each.name == name)
        tensor.CopyFrom(numpy_helper.from_array(function(numpy_helper.to_array(tensor)), name))

    return edit


def test_the_figures_are_those_of_the_runtime():
    old, new = scores("strokes.onnx").astype(float), scores("retrained.onnx").astype(float)
    found = compare("strokes.onnx", "retrained.onnx", labels="labels")
    (output,) = found.outputs
    cosines = (old * new).sum(1) / np.linalg.norm(old, axis=1) / np.linalg.norm(new, axis=1)
    assert (found.samples, found.diverges_at, found.explanation) == (200, None, None)
    assert (output.max_abs_error, output.relative_error, output.min_cosine) == pytest.approx(
        (abs(new - old).max(), np.linalg.norm(new - old) / np.linalg.norm(old), cosines.min()), abs=1e-5
    )
    assert output.top1_agreement == (old.argmax(1) == new.argmax(1)).mean()
    assert (output.old_accuracy, output.new_accuracy) == tuple((each.argmax(1) == LABELS).mean() for each in (old, new))
    assert list(output.worst_samples) == list(np.argsort(-np.linalg.norm(new - old, axis=1))[:3])


def test_another_format_channel_order_and_precision():
    needs_litert()
    found = compare("strokes.onnx", "int8.tflite")
    assert found.outputs[0].top1_agreement > 0.98
    assert [note.rpartition(": ")[2] for note in found.notes] == ["channels moved first", "quantized to int8"]


def test_a_miscalibrated_input_is_the_cause():
    needs_litert()
    found = compare("float.tflite", "miscalibrated.tflite")
    assert "image" in found.diverges_at and "values are clipped at the input" in found.explanation
    assert compare("int8.tflite", "miscalibrated.tflite", "random").explanation.endswith("cover different ranges")


def test_a_port_that_flattens_in_another_order():
    needs_litert()
    found = compare("float.tflite", "flattened_first.onnx")
    assert found.diverges_at == "hidden" and "channels are flattened first" in found.explanation


def drop_softmax(graph):
    graph.node[-1].CopyFrom(node("Identity", graph.node[-1].input, graph.node[-1].output))


@pytest.mark.parametrize(
    ("edit", "words"),
    [(drop_softmax, "the softmax is lost"), (change("head.weight", np.zeros_like), "a constant output")],
)
def test_patterns(edit, words):
    assert compare("strokes.onnx", edited(edit)).explanation.startswith(words)


def test_classes_in_another_order_after_retraining():
    assert compare("strokes.onnx", "relabelled.onnx").explanation.endswith("with the classes in another order")


def test_the_first_layer_that_parts():
    found = compare("strokes.onnx", edited(change("hidden.weight", lambda values: values[::-1].copy())))
    assert found.diverges_at == "hidden"
    assert [(layer.name, layer.relative_change > 0.1) for layer in found.layers][:2] == [
        ("conv", False),
        ("hidden", True),
    ]


def test_state_is_reset_between_samples():
    needs_litert()
    save_onnx([node("Identity", ["x"], ["total"])], inputs={"x": ("float32", [1, 3])})
    np.save("x.npy", np.ones((5, 3), "f4"))
    assert compare("m.onnx", "counter.tflite", "x.npy").outputs[0].max_abs_error == 0


def embedding(path, rows):
    nodes = [node("Gather", ["table", "ids"], ["rows"]), node("Cast", ["mask"], ["kept"], to=1)]
    nodes += [node("Mul", ["rows", "kept"], ["y"])]
    inputs = {"ids": ("int64", ["batch", "tokens"]), "mask": ("int64", ["batch", "tokens"])}
    return save_onnx(nodes, {"table": np.arange(1, rows + 1, dtype="f4")}, inputs, path=path)


def test_random_token_ids_fit_the_smaller_table_and_are_seeded():
    found = compare(embedding("a.onnx", 7), embedding("b.onnx", 5000), "random")
    assert (found.is_random, found.outputs[0].max_abs_error) == (True, 0)
    assert compare("strokes.onnx", "retrained.onnx", "random") == compare("strokes.onnx", "retrained.onnx", "random")


def test_outputs_pair_by_name_and_a_lost_one_is_said():
    def two(path, names):
        model = onnx.load(save_onnx([node("Relu", ["x"], ["a"]), node("Neg", ["x"], ["b"])]))
        model.graph.ClearField("output")
        model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
        onnx.save(model, path)
        return path

    found = compare(two("old.onnx", "ab"), two("new.onnx", "ba"), "random")
    assert [(each.name, each.max_abs_error) for each in found.outputs] == [("b", 0), ("a", 0)]
    found = compare("old.onnx", two("new.onnx", "b"), "random")
    assert [(each.name, each.problem) for each in found.outputs] == [("b", None), ("a", "is missing")]


@pytest.mark.frameworks
@pytest.mark.parametrize("model", ["saved", "frozen.pb"])
def test_tensorflow_against_onnx(model):
    pytest.importorskip("tensorflow")
    found = compare(networks.save_network(), networks.FOLDER / model, networks.SAMPLES)
    assert min(each.max_abs_error for each in found.outputs if not each.problem) < 1e-4


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"image": IMAGES[:, :5], "labels": LABELS}, "do not fit the input image"),
        ({"image": IMAGES, "labels": LABELS[:7]}, "for 200 samples"),
        ({"image": IMAGES}, "no array labels"),
    ],
)
def test_samples_that_do_not_fit(arrays, words):
    np.savez("bad.npz", **arrays)
    with pytest.raises(modelgate.ModelgateError, match=words):
        compare("strokes.onnx", "retrained.onnx", "bad.npz", labels="labels")


@pytest.mark.parametrize("form", ["text", "markdown", "html"])
def test_every_format_has_the_answers(run, form):
    paths = FOLDER / "strokes.onnx", FOLDER / "relabelled.onnx"
    done = run("diff", *paths, "--inputs", SAMPLES, "--labels", "labels", "--format", form)
    assert done.code == 0 and "the same on 200 samples" in done.out and "classes in another order" in done.out
