import numpy as np
import pytest

from modelgate.analysis.behaviour.scoring import Scoreboard, candidates
from modelgate.core.meters import LabelForm
from modelgate.core.scores import SCORES


def scored(outputs, labels):
    outputs, labels = np.asarray(outputs), np.asarray(labels)
    board = Scoreboard(SCORES, LabelForm.of(labels))
    for at in range(len(labels)):
        board.add(outputs[at, ...], labels[at, ...])
    return board.values()


def test_a_binary_score_is_cut_by_the_range_of_all_samples():
    assert scored([[0.2], [0.7], [0.4]], [0, 1, 0])["accuracy"] == 1
    assert scored([[0.2], [0.7], [-3.0]], [1, 1, 0])["accuracy"] == 1


def test_an_output_gets_no_score_that_it_does_not_fit():
    assert set(scored([[0.5], [2.5]], [1.0, 2.25])) == {"mae", "rmse"}
    assert "auc" not in scored([[0.2], [0.7]], [1, 1])


def test_a_mask_may_have_its_classes_first():
    random = np.random.default_rng(0)
    outputs, labels = random.random((4, 5, 6, 3)), random.integers(0, 3, (4, 5, 6))
    assert scored(outputs, labels) == scored(outputs.transpose(0, 3, 1, 2), labels)


@pytest.mark.parametrize(
    ("shape", "labels", "first"),
    [
        ((3,), [0, 1, 2], "accuracy"),
        ((3,), np.eye(3), "accuracy"),
        ((1,), [0, 1, 1], "auc"),
        ((1,), [0.5, 7, 2], "rmse"),
        ((1,), [20, 35, 60], "rmse"),
        ((1, 4, 4), np.ones((3, 4, 4), int), "iou"),
        ((4, 4, 3), np.full((3, 4, 4), 2), "iou"),
    ],
)
def test_the_score_follows_from_the_output_and_the_labels(shape, labels, first):
    labels = np.asarray(labels)
    assert candidates(np.zeros(shape), labels, LabelForm.of(labels))[0] == first


@pytest.mark.frameworks
@pytest.mark.parametrize("seed", range(5))
def test_each_score_equals_that_of_scikit_learn(seed):
    metrics, neighbors = (pytest.importorskip(f"sklearn.{name}") for name in ("metrics", "neighbors"))
    random = np.random.default_rng(seed)
    # One class is never a label, and rounding makes ties.
    labels = random.integers(0, 9, 700)
    vectors = random.normal(size=(700, 10)) + 1.5 * np.eye(10)[labels]
    outputs, present = vectors.round(1), {"labels": np.unique(labels)}
    chosen, found = outputs.argmax(1), scored(outputs, labels)
    nearest = neighbors.NearestNeighbors(n_neighbors=1, metric="cosine").fit(vectors).kneighbors()[1][:, 0]
    assert scored(vectors, labels)["retrieval"] == pytest.approx((labels[nearest] == labels).mean())
    assert [found[name] for name in ("accuracy", "top5", "f1", "worst-recall")] == pytest.approx(
        [
            metrics.accuracy_score(labels, chosen),
            metrics.top_k_accuracy_score(labels, outputs, k=5, labels=range(10)),
            metrics.f1_score(labels, chosen, average="macro", **present),
            metrics.recall_score(labels, chosen, average=None, **present).min(),
        ]
    )
    masks = scored(outputs.reshape(7, 4, 25, 10), labels.reshape(7, 4, 25))
    assert masks["iou"] == pytest.approx(metrics.jaccard_score(labels, chosen, average="macro", **present))

    truth, logits = labels == 0, outputs[:, 0]
    binary = scored(logits[:, None], truth)
    assert binary["auc"] == pytest.approx(metrics.roc_auc_score(truth, logits))
    assert binary["f1"] == pytest.approx(metrics.f1_score(truth, logits > 0, average="macro"))
    mask = scored(logits.reshape(7, 1, 4, 25), 255 * truth.reshape(7, 4, 25))
    assert mask["iou"] == pytest.approx(metrics.jaccard_score(truth, logits > 0))

    errors = scored(outputs, vectors)
    assert errors["mae"] == pytest.approx(metrics.mean_absolute_error(vectors, outputs))
    assert errors["rmse"] == pytest.approx(metrics.mean_squared_error(vectors, outputs) ** 0.5)
