import ml_dtypes
import numpy as np
import pytest

from modelgate.analysis.weights import duplicates
from modelgate.analysis.weights.extremes import Extremes
from modelgate.analysis.weights.value_scan import Scan
from tests.rules.linting import check, findings, subjects, weights_file
from tests.support import copy, read

pytestmark = pytest.mark.usefixtures("project")
SMALL_FLOATS = "bfloat16 float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz float8_e8m0fnu".split()
INF = np.float32("inf")


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


@pytest.mark.parametrize("dtype", [np.float16, *(getattr(ml_dtypes, name) for name in SMALL_FLOATS)])
def test_bit_patterns_agree_with_the_values(dtype):
    size = np.dtype(dtype).itemsize
    patterns = np.arange(256**size, dtype=f"u{size}").view(dtype)
    with np.errstate(invalid="ignore"):
        wide = patterns.astype(np.float64)
    for index in (*range(0, len(patterns), 1 if size == 1 else 61), *np.flatnonzero(np.isinf(wide))):
        pair, found = np.array([patterns[index], -1 if wide.min(where=wide < 0, initial=0) else 1], dtype), Extremes()
        found.add(pair)
        value = wide[index]
        assert (found.nan, found.plus_infinity, found.minus_infinity) == (np.isnan(value), value == INF, value == -INF)
        assert found.peak == max(abs(value) if np.isfinite(value) else 0, 1)


def test_implied_values_count_in_full():
    found = Extremes(limit=1)
    found.add_implied(np.float32([np.nan]), 10**15)
    found.add_implied(np.float32([-2]), 7)
    assert (found.nan, found.below, found.peak) == (10**15, 7, 2)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.complex64, ml_dtypes.bfloat16])
def test_one_nan_at_the_end_of_many_chunks(run, dtype):
    healthy = noise(600_000).astype(dtype)
    broken = healthy.copy()
    broken[-1] = np.nan
    (found,) = findings(run, weights_file(healthy=healthy, broken=broken), "non-finite-weights")
    assert (found["subject"], found["actual"]) == ("broken", 1)


def test_infinity_on_purpose_passes(run):
    causal = np.triu(np.full((4, 4), -INF), 1)
    on_purpose = {"causal": causal, "sloped_mask": causal + noise(4, 4), "no_bound": INF}
    on_purpose |= {"sloped": causal + noise(4, 4), "subtracted": -causal, "act.min_val": np.full(3, INF)}
    mistakes = {
        "overflowed": np.float32([1, -INF]),
        "both": causal - causal.T,
        "var": np.full(3, INF),
        "nan_mask": np.float32([0, -INF, np.nan]),
    }
    assert subjects(run, weights_file(**on_purpose, **mistakes), "non-finite-weights") == list(mistakes)


def test_weight_range_defaults_to_float16_and_passes_stand_ins_for_infinity(run):
    lowest = np.finfo(np.float32).min
    healthy = {"edge": np.float32([65504, 1]), "fill": lowest, "mask": np.float32([0, -1e9]), "ids": np.int64([10**12])}
    path = weights_file(**healthy, over=np.float32([1, -65505, INF]), exploded=np.float32([1, -1e20]))
    assert [(each["subject"], each["actual"]) for each in findings(run, path, "weight-range")][1:] == [("over", 65505)]
    assert subjects(run, path, "weight-range") == ["exploded", "over"]
    assert subjects(run, path, "weight-range", 448) == ["exploded", "over", "edge"]
    assert check(run, path, rules={"weight-range": "large"}).code == 2


def test_duplicates_give_the_bytes_to_save(run):
    kernel, nearly = noise(16, 16), noise(16, 16)
    nearly[-1, -1] += 1
    alike = {"zeros": np.zeros(64), "zeros_too": np.zeros(64), "axes": np.arange(4), "axes_too": np.arange(4)}
    path = weights_file(a=kernel, b=kernel, c=kernel.ravel(), nearly=nearly, bits=kernel.view(np.int32), **alike)
    assert [(each["subject"], each["actual"]) for each in findings(run, path, "duplicate-weights")] == [("a", 2048)]


@pytest.mark.parametrize("shape", [(3001, 77), (16, 16), (2, 200_000)])
def test_an_embedding_that_is_stored_again_transposed(run, shape):
    table = noise(*shape)
    assert subjects(run, weights_file(embedding=table, head=table.T.copy()), "duplicate-weights") == ["embedding"]
    other = table.T.copy()
    other[-2:, -1] = other[-2:, -1][::-1]
    assert subjects(run, weights_file(embedding=table, head=other), "duplicate-weights") == []


def test_only_weights_that_could_be_equal_are_hashed():
    path = weights_file(a=noise(64), b=noise(64), other=noise(64, seed=1), longer=noise(65))
    assert [weight.name for weight in duplicates.Search(read(path).weights).fingerprints] == ["a", "b"]


def test_the_three_rules_share_one_pass(run, monkeypatch):
    reads, chunks = [], Scan._chunks
    monkeypatch.setattr(Scan, "_chunks", lambda scan, w, size: reads.append(w.name) or chunks(scan, w, size))
    bad = noise(64) * np.float32(1e6)
    bad[0] = np.nan
    rules = dict.fromkeys(("non-finite-weights", "weight-range", "duplicate-weights"), "error")
    result = check(run, weights_file(a=bad, b=bad), rules=rules)
    assert {finding["rule"] for finding in result.findings} == rules.keys()
    assert reads == ["a", "b"]


def test_a_graph_without_its_checkpoint_is_unchecked(run):
    path = copy("lints/training/model.meta", "model.meta")
    (found,) = findings(run, path, "non-finite-weights")
    assert (found["kind"], found["subject"]) == ("unchecked", "no-values")
    assert "checkpoint" in found["message"]
    assert subjects(run, "training/model.meta", "non-finite-weights") == []


@pytest.mark.parametrize(("limit", "fails"), [("fp16", False), ("float8_e4m3fn", True), ("1k", False), ("999", True)])
def test_a_range_is_a_number_or_a_dtype(run, limit, fails):
    assert bool(subjects(run, weights_file(kernel=np.float32([1, 1000])), "weight-range", limit)) == fails
