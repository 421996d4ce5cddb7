"""SavedModels that TensorFlow writes and loads, and that fail at the first request."""

from pathlib import Path

import pytest

pytestmark = [pytest.mark.frameworks, pytest.mark.usefixtures("project")]


def said(check, path):
    return [finding["message"] for finding in check(path).findings if finding["rule"] == "invalid-graph"]


def serves(tf, path, value):
    """Says whether the session loader, which TensorFlow Serving uses, answers a request."""
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        try:
            signature = tf.compat.v1.saved_model.load(session, ["serve"], path).signature_def["serving_default"]
            (given,), (taken,) = signature.inputs.values(), signature.outputs.values()
            session.run(taken.name, {given.name: value})
        except tf.errors.OpError:
            return False
    return True


@pytest.mark.parametrize(
    ("has_init", "is_asset", "words"),
    [(True, True, None), (False, True, "never initialized"), (True, False, "no asset")],
)
def test_a_table(check, has_init, is_asset, words):
    tf = pytest.importorskip("tensorflow")
    (vocabulary := Path("words.txt").absolute()).write_text("a\nb\n")
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        table = v1.lookup.StaticHashTable(
            tf.lookup.TextFileInitializer(str(vocabulary), tf.string, -2, tf.int64, -1), -1
        )
        word = v1.placeholder(tf.string, [None])
        signature = v1.saved_model.predict_signature_def({"word": word}, {"id": table.lookup(word)})
        builder = v1.saved_model.Builder("m")
        builder.add_meta_graph_and_variables(
            session,
            ["serve"],
            {"serving_default": signature},
            assets_collection=v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS) if is_asset else None,
            main_op=v1.tables_initializer() if has_init else None,
        )
        builder.save()
    vocabulary.unlink()
    found = said(check, "m")
    assert serves(tf, "m", ["a"]) == (words is None) == (found == [])
    assert all(words in message for message in found)


def test_a_table_of_a_module(check):
    tf = pytest.importorskip("tensorflow")
    Path("words.txt").write_text("a\nb\n")
    module = tf.Module()
    module.table = tf.lookup.StaticHashTable(
        tf.lookup.TextFileInitializer("words.txt", tf.string, -2, tf.int64, -1), -1
    )
    find = tf.function(lambda word: module.table.lookup(word), input_signature=[tf.TensorSpec([None], tf.string)])
    tf.saved_model.save(module, "m", find)
    assert serves(tf, "m", ["a"]) and said(check, "m") == []


def test_variables_that_nothing_restores(check):
    tf, keras = pytest.importorskip("tensorflow"), pytest.importorskip("keras")
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(2)])
    model.export("exported", verbose=False)
    tf.saved_model.save(model, "saved")
    assert serves(tf, "exported", [[1, 2, 3]]) and said(check, "exported") == []
    (message,) = said(check, "saved")
    assert not serves(tf, "saved", [[1, 2, 3]]) and "nothing restores" in message
