import numpy as np
import pytest

from modelgate.analysis.run.sites import find_sites
from tests.analysis.run.networks import FOLDER, SAMPLES, X, assert_figures, assert_network, expected
from tests.support import analyse, write

pytestmark = pytest.mark.usefixtures("project")
ACTIVATIONS = ("--collection", "activations", "--inputs")


@pytest.fixture
def tf():
    return pytest.importorskip("tensorflow")


def test_only_the_chosen_signatures_sites_are_found_through_its_calls():
    assert [site.name for site in find_sites(analyse(FOLDER / "saved"))] == [
        "healthy/Relu",
        "saturating/Relu6",
        "dead/Relu",
    ]
    assert [site.name for site in find_sites(analyse(FOLDER / "saved", signature="unfused"))] == ["alone/Relu6"]


@pytest.mark.parametrize("model", ["saved", "frozen.pb"])
@pytest.mark.frameworks
def test_figures_equal_numpys(tf, summarize, model):
    assert_network(summarize(FOLDER / model, *ACTIVATIONS, SAMPLES))


@pytest.mark.frameworks
def test_a_function_that_is_called_twice_and_in_a_branch(tf, summarize):
    relu = tf.function(lambda x: tf.nn.relu(x))
    module = tf.Module()
    module.serve = tf.function(
        lambda x: relu(x) + relu(x - 1) + tf.cond(x[0, 0] > 0, lambda: relu(x), lambda: x),
        input_signature=[tf.TensorSpec([None, 6], name="x")],
    )
    tf.saved_model.save(module, "saved", module.serve)
    found = summarize("saved", *ACTIVATIONS, SAMPLES)
    assert_figures(found["summaries"][0], expected(X))
    assert_figures(found["summaries"][1], expected(X - 1))
    assert ["inside" in each["reason"] for each in found["unobserved"]] == [True]


@pytest.mark.frameworks
def test_a_lookup_table_is_filled_from_its_asset(tf, summarize):
    lines = tf.lookup.TextFileIndex
    source = str(write("words.txt", "a\nb\nc\n"))
    module = tf.Module()
    filler = tf.lookup.TextFileInitializer(source, tf.string, lines.WHOLE_LINE, tf.int64, lines.LINE_NUMBER)
    module.table = tf.lookup.StaticHashTable(filler, -1)
    module.serve = tf.function(
        lambda word: tf.nn.relu(tf.cast(module.table.lookup(word), tf.float32)),
        input_signature=[tf.TensorSpec([None], tf.string, "word")],
    )
    tf.saved_model.save(module, "saved", module.serve)
    np.save("s.npy", ["c", "b", "unknown", "a"])
    assert_figures(summarize("saved", *ACTIVATIONS, "s.npy")["summaries"][0], {"zeros": 0.25, "max": 2})


@pytest.mark.parametrize("resource", [False, True])
@pytest.mark.frameworks
def test_a_training_graph_with_its_checkpoint_needs_no_labels(tf, summarize, run, resource):
    v1 = tf.compat.v1
    with tf.Graph().as_default() as graph, v1.Session() as session:
        shift = v1.Variable([0.5] * 6, name="shift", use_resource=resource)
        out = tf.nn.relu(v1.placeholder(tf.float32, [None, 6], "x") + shift)
        tf.reduce_sum(out - v1.placeholder(tf.float32, [None, 6], "labels"))
        session.run(shift.initializer)
        write("graph.pbtxt", str(graph.as_graph_def()))
        v1.train.Saver().save(session, "./model")
    for model in (["model.meta"], ["graph.pbtxt", "--checkpoint", "model"]):
        assert_figures(summarize(*model, *ACTIVATIONS, SAMPLES)["named"]["Relu"], expected(X + 0.5))
    assert "give --checkpoint" in run("summarize", "graph.pbtxt", *ACTIVATIONS, SAMPLES).err
