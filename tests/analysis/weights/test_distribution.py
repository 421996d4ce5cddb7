import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from modelgate.analysis.weights.distribution import MOST_BINS, Distribution


def statistics(*chunks):
    distribution = Distribution()
    for chunk in chunks:
        distribution.add(np.asarray(chunk))
    return distribution.statistics()


@settings(deadline=None, max_examples=100, database=None)
@example([4e180, -1.0, -1e-145], 0)
@given(st.lists(st.floats(), min_size=1, max_size=30), st.integers(0, 30))
def test_any_floats_give_finite_figures_and_exact_counts_wherever_the_stream_is_cut(values, cut):
    found, finite = statistics(values[:cut], values[cut:]), [value for value in values if math.isfinite(value)]
    assert (found.count, found.non_finite) == (len(values), len(values) - len(finite))
    assert found.histogram == statistics(values).histogram
    if not finite:
        assert found.histogram is found.mean is None
        return
    edges, counts = found.histogram.edges, found.histogram.counts
    assert (found.min, found.max) == (edges[0], edges[-1]) == (min(finite), max(finite))
    assert len(counts) <= MOST_BINS and math.isfinite(found.std)
    assert list(counts) == np.histogram(finite, np.array(edges))[0].tolist()
    scale = max(map(abs, finite))
    assert found.mean == pytest.approx(float(sum(map(Fraction, finite)) / len(finite)), abs=scale * 1e-12 + 1e-300)


def test_a_large_mean_does_not_swallow_the_deviation():
    values = 1e9 + np.random.default_rng(0).normal(0, 1e-3, 200_000)
    assert statistics(*np.array_split(values, 7)).std == pytest.approx((values - 1e9).std(), rel=1e-6)


def test_values_whose_squares_overflow():
    found = statistics([1.5e308, -1.5e308])
    assert (found.mean, found.std) == (0, 1.5e308)


def test_half_precision_is_not_summed_in_half_precision():
    found = statistics(np.full(100_000, 60_000, np.float16))
    assert (found.mean, found.std, found.histogram.counts) == (60_000, 0, (100_000,))


def test_repeats_are_counted_not_expanded():
    distribution = Distribution()
    distribution.add(np.array([4.0]))
    distribution.add(np.array([0.0]), times=10**20)
    found = distribution.statistics()
    assert (found.count, found.histogram.counts[0], found.histogram.counts[-1]) == (10**20 + 1, 10**20, 1)
