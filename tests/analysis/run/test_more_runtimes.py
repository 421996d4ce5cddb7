"""The drivers of the runtimes that give only outputs, against what each framework computes by itself."""

import numpy as np
import pytest

from tests.gate.repos import commit
from tests.support import write

pytestmark = [pytest.mark.frameworks, pytest.mark.usefixtures("repo")]
X = np.random.default_rng(0).normal(size=(40, 64)).astype("float32")
LABELS = (X[:, 0] > 0).astype(int)


def booster(library, path, size):
    lib = pytest.importorskip(library)
    if library == "xgboost":
        data = lib.DMatrix(X, LABELS, feature_names=[f"n{at}" for at in range(64)])
        trained = lib.train({"objective": "binary:logistic"}, data, size)
    else:
        data, settings = X, {"objective": "binary", "min_data_in_leaf": 2, "verbose": -1}
        trained = lib.train(settings, lib.Dataset(X, LABELS), size)
    trained.save_model(path)
    return trained.predict(data)


def network(library, path, size):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    layers = [torch.nn.Linear(64, 512), *(torch.nn.Linear(512, 512) for _ in range(size)), torch.nn.Linear(512, 2)]
    net = torch.nn.Sequential(*(step for layer in layers for step in (layer, torch.nn.Tanh()))).eval()
    program = torch.export.export(net, (torch.zeros(1, 64),))
    if library == "torch":
        torch.export.save(program, path)
    elif library == "openvino":
        openvino = pytest.importorskip("openvino")
        openvino.save_model(openvino.convert_model(program), path, compress_to_fp16=False)
    else:
        exir = pytest.importorskip("executorch.exir")
        write(path, exir.to_edge(program).to_executorch().buffer)
    return net(torch.from_numpy(X)).detach().numpy()


@pytest.mark.parametrize(
    ("make", "library", "path", "operator"),
    [
        (booster, "xgboost", "m.ubj", None),
        (booster, "lightgbm", "m.txt", None),
        (network, "torch", "m.pt2", "aten::linear"),
        (network, "openvino", "m.xml", "FullyConnected"),
        (network, "executorch", "m.pte", None),
    ],
)
def test_it_runs_as_in_its_framework_and_can_be_timed(check, make, library, path, operator):
    make(library, path, 1)
    np.savez("samples.npz", x=X, labels=LABELS)
    commit()
    np.save("expected.npy", expected := make(library, path, 12))
    rules = "runs: error, output-parity: {with: expected.npy, max-abs-error: 1e-5}, scores: {accuracy: {max-drop: 1}}"
    entry = f"path: {path}, sample-inputs: samples.npz, sample-labels: labels, rules: {{{rules}, max-slowdown: 50%}}"
    write("modelgate.yaml", f"extends: []\nmodels: [{{{entry}}}]")
    done = check("--base", "HEAD")
    chosen = expected.argmax(1) if expected.ndim > 1 else expected > 0.5
    assert {(rule, kind) for rule, _, kind in done.rules} <= {("max-slowdown", "violation")}, done.findings
    assert done.models[path]["scores"]["accuracy"]["new"] == (chosen == LABELS).mean()
    assert done.models[path]["slowdown"]["ratio"] > 0
    assert all(operator in finding["details"][0] for finding in done.findings if operator)


def test_a_booster_runs_on_random_rows(check):
    booster("xgboost", "model.json", 3)
    write("modelgate.yaml", "rules: {runs: error}")
    assert check().rules == []


def test_tensorflow_names_the_operators_that_it_spends_time_in():
    tf = pytest.importorskip("tensorflow")
    from modelgate.analysis.run.job import Job, Tap
    from modelgate.core.model import Port
    from modelgate.formats.tensorflow.driver import Driver

    with tf.Graph().as_default() as graph:
        tf.matmul(tf.compat.v1.placeholder("float32", name="x"), X.T, name="y")
    write("m.pb", graph.as_graph_def().SerializeToString())
    job = Job("m.pb", ("m.pb",), "graphdef", (), None, 0, (Port("x", None, None, tensor="x:0"),), (Tap("y:0"),))
    driver = Driver()
    driver.load(job)
    assert any("MatMul" in kind for kind, _ in driver.profile(job, [X], 1))
