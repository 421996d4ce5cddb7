"""The real converters' files: each passes against its source, and shows a fault that the source had."""

import numpy as np
import pytest

pytestmark = [pytest.mark.frameworks, pytest.mark.usefixtures("project")]
FAULTS = ("good", "scale", "activation", "softmax")


def errors(done, rule="function-change"):
    return [
        finding["message"] for finding in done.findings if (finding["rule"], finding["severity"]) == (rule, "error")
    ]


def assert_only_faults_show(check, source, names):
    for name in names:
        assert errors(check(f"good/{name}", "--against", f"good/{source}")) == []
        for fault in FAULTS[1:]:
            for base in dict.fromkeys((source, name)):
                assert len(errors(check(f"{fault}/{name}", "--against", f"good/{base}"))) == 1, (fault, base, name)


def test_keras_through_tensorflow_and_tflite(check, project):
    tf, keras = pytest.importorskip("tensorflow"), pytest.importorskip("keras")
    images = np.random.default_rng(0).uniform(0, 255, (4, 1, 16, 16, 3)).astype("float32")
    for fault in FAULTS:
        keras.utils.set_random_seed(0)
        spread = keras.initializers.RandomUniform(0.5, 2, seed=0)
        model = keras.Sequential(
            [
                keras.Input((16, 16, 3), batch_size=1),
                keras.layers.Rescaling(1 / 127.5 if fault == "scale" else 1 / 255),
                keras.layers.Conv2D(8, 3, 2, "same"),
                keras.layers.BatchNormalization(gamma_initializer=spread),
                keras.layers.ReLU(6.0),
                keras.layers.DepthwiseConv2D(3, activation=None if fault == "activation" else "swish"),
                keras.layers.GlobalAveragePooling2D(),
                keras.layers.Dense(5, activation=None if fault == "softmax" else "softmax"),
            ]
        )
        model.export(f"{fault}/saved", verbose=False)
        converter = tf.lite.TFLiteConverter.from_saved_model(f"{fault}/saved")
        (project / fault / "float.tflite").write_bytes(converter.convert())
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: ([image] for image in images)
        (project / fault / "int8.tflite").write_bytes(converter.convert())
    assert_only_faults_show(check, "saved", ["saved", "float.tflite", "int8.tflite"])


def network(fault):
    torch = pytest.importorskip("torch")

    class Network(torch.nn.Module):
        def __init__(self):
            super().__init__()
            torch.manual_seed(0)
            self.stem, self.norm = torch.nn.Conv2d(3, 8, 3, 2, 1), torch.nn.BatchNorm2d(8)
            self.norm.weight.data.uniform_(0.5, 2)
            self.mix, self.head = torch.nn.Conv2d(8, 8, 3, groups=8), torch.nn.Linear(8, 5)

        def forward(self, x):
            x = self.mix(torch.nn.functional.relu6(self.norm(self.stem(x / (127.5 if fault == "scale" else 255)))))
            x = self.head((x if fault == "activation" else torch.nn.functional.hardswish(x)).mean((2, 3)))
            return x if fault == "softmax" else x.softmax(1)

    return Network().eval(), torch.rand(1, 3, 16, 16)


def test_pytorch_through_onnx_openvino_and_core_ml(check, project):
    torch, openvino, coreml = map(pytest.importorskip, ("torch", "openvino", "coremltools"))
    for fault in FAULTS:
        model, image = network(fault)
        (project / fault).mkdir()
        torch.export.save(torch.export.export(model, (image,)), f"{fault}/m.pt2")
        torch.onnx.export(model, (image,), f"{fault}/m.onnx", dynamo=False)
        openvino.save_model(openvino.convert_model(f"{fault}/m.onnx"), f"{fault}/m.xml")
        for name, kind in (("m.mlpackage", "mlprogram"), ("m.mlmodel", "neuralnetwork")):
            inputs = [coreml.TensorType("x", image.shape)]
            converted = coreml.convert(
                torch.jit.trace(model, image), inputs=inputs, convert_to=kind, skip_model_load=True
            )
            converted.save(f"{fault}/{name}")
    assert_only_faults_show(check, "m.pt2", ["m.pt2", "m.onnx", "m.xml", "m.mlpackage", "m.mlmodel"])


def test_the_scale_and_the_labels_of_core_ml(check, run):
    torch, coreml = map(pytest.importorskip, ("torch", "coremltools"))
    model, image = network("good")

    def write(name, scale=0.5, labels="abcde"):
        coreml.convert(
            torch.jit.trace(model, image),
            inputs=[coreml.ImageType("x", image.shape, scale, [-1, -2, -3])],
            classifier_config=coreml.ClassifierConfig(list(labels)),
            convert_to="mlprogram" if name.endswith("package") else "neuralnetwork",
            skip_model_load=True,
        ).save(name)
        return name

    network_file, program = write("old.mlmodel"), write("old.mlpackage")
    done = check(program, "--against", network_file)
    assert errors(done) == errors(done, "preprocessing-change") == errors(done, "config-mismatch") == []
    # The network itself divides by 255 too.
    assert "scale 0.001961; bias -0.003922, -0.007843, -0.01176" in run("inspect", network_file).out
    for new in (write("new.mlmodel", 1.0), write("new.mlpackage", 1.0)):
        done = check(new, "--against", program)
        assert errors(done) == []
        assert errors(done, "preprocessing-change") == [
            "preprocessing of input x changed: scale 0.00196 (1/510) -> scale 0.00392 (1/255)"
        ]
    (message,) = errors(check(write("short.mlmodel", labels="abcd")), "config-mismatch")
    assert message.startswith("there are 4 labels in its class labels") and message.endswith("has 5 classes")
