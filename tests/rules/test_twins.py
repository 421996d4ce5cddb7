import pytest

from modelgate.analysis.compare import twins
from tests.support import FIXTURES, copy, write


def held_to(check, model, twin):
    for fixture in (model, twin):
        copy(fixture, fixture)
    write("modelgate.yaml", f"extends: []\nmodels: [{{path: {model}, rules: {{same-interface-as: {twin}}}}}]")
    return check(model, "--strict")


@pytest.mark.parametrize(
    ("model", "twin", "allowed"),
    [
        ("behaviour/float.tflite", "behaviour/strokes.onnx", "channel order"),
        ("apps/portable.pte", "apps/blocks.mlpackage", "input_0 is called image"),
        ("apps/portable.pte", "apps/linear.mlmodel", "float32 here and rgb_image there"),
        ("apps/palette.mlpackage", "apps/portable.pte", "class label"),
        ("apps/flexible.mlmodel", "apps/flexible.pt2", "scores is called"),
    ],
)
def test_it_says_what_it_allowed(project, check, model, twin, allowed):
    found = held_to(check, model, twin)
    assert (found.code, found.findings) == (0, [])
    assert allowed in found.json["notes"][0]


@pytest.mark.parametrize(
    ("model", "twin", "said"),
    [
        ("behaviour/int8.tflite", "behaviour/strokes.onnx", "int8 here and float32 there"),
        ("apps/portable.pte", "apps/flexible.pt2", "1x3x8x12 here and 1x3x?x12 there"),
        ("apps/portable.pte", "apps/branch.pte", "1x10 here and 1x8 there"),
        ("apps/portable.pte", "lints/plain.pt", "does not say what its inputs are"),
    ],
)
def test_a_difference_fails(project, check, model, twin, said):
    found = held_to(check, model, twin)
    assert found.code == 1 and any(said in each["message"] for each in found.findings)


@pytest.mark.parametrize(
    ("here", "there", "kind"),
    [
        ((1, 3, 32, 40), (None, 32, 40, 3), "allowed"),
        ((1, 3, 32, 40), (1, 40, 32, 3), "differs"),
        ((1, 10), (1, 1, 10, 1, 1), "allowed"),
        ((10, 1), (1, 10), "differs"),
        ((4, 10), (None, 10), "differs"),
        ((1, 10), None, "unknown"),
    ],
)
def test_shapes(here, there, kind):
    assert twins._shapes(here, there)[0] == twins._shapes(there, here)[0] == kind


def test_the_hook_follows_the_twin(repo, check):
    held_to(check, "apps/portable.pte", "apps/linear.mlmodel")
    write("apps/linear.mlmodel", (FIXTURES / "apps/loop.mlmodel").read_bytes())
    assert check("apps/linear.mlmodel", command="hook").models["apps/portable.pte"]["status"] == "fail"
