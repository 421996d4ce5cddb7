import numpy as np
import pytest

from tests.analysis.run.networks import FOLDER, SAMPLES, X, assert_figures, assert_network, expected
from tests.support import read

pytest.importorskip("ai_edge_litert")
ACTIVATIONS = ("--collection", "activations", "--inputs")


@pytest.mark.parametrize(("model", "tolerance"), [("float.tflite", 1e-5), ("int8.tflite", 0.03)])
def test_fused_activations_equal_numpys(summarize, model, tolerance):
    found = summarize(FOLDER / model, *ACTIVATIONS, SAMPLES)
    assert_network(found, tolerance)
    assert {(each["op"], each["fused"]) for each in found["summaries"]} == {("FULLY_CONNECTED", True)}


def test_samples_of_the_inputs_own_integer_type_are_taken_as_quantized(summarize, project):
    model = FOLDER / "int8.tflite"
    (port,) = read(model).inputs
    np.save("s.npy", np.clip(np.round(X / port.scale) + port.zero_point, -128, 127).astype(np.int8))
    assert summarize(model, *ACTIVATIONS, "s.npy") == summarize(model, *ACTIVATIONS, SAMPLES)


def test_a_lone_activation_of_another_signature_counts_its_inputs(summarize):
    (found,) = summarize(FOLDER / "float.tflite", *ACTIVATIONS, SAMPLES, "--signature", "unfused")["summaries"]
    inputs = np.floor(X * 8)
    assert_figures(found, expected(inputs, 6) | {"output_zeros": (inputs <= 0).mean()})
    assert (found["op"], found["fused"]) == ("RELU6", False)
