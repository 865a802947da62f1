import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from blockformer.maps.band import FIRST_DIAGONAL, Band, read_counts
from blockformer.maps.contact_map import ContactMap


def test_bias_and_decay_are_recovered_up_to_the_ends_and_beside_a_gap():
    bias = np.random.default_rng(0).lognormal(0, 0.3, 400)
    bias[200:260] = 0
    padded = np.pad(bias, (0, 150))
    counts = np.stack([100 / (1 + d) * bias * padded[d : d + 400] for d in range(150)], 1).astype(np.float32)
    band = Band.fit(counts)
    assert band.bias == pytest.approx(bias / np.median(bias[bias > 0]), rel=0.03)
    enrichment = band.enrichment(np.array([[0, 0], [170, 190], [340, 340]]), 64, unseen=np.nan)
    assert np.nanmax(np.abs(enrichment - 1)) < 0.04


@given(st.integers(1, 30), st.integers(1, 40), st.integers(-15, 35), st.integers(-15, 35))
def test_windows_equal_the_dense_matrix(bins, width, row, column):
    matrix = np.triu(np.random.default_rng(bins).integers(50, 99, (bins + 7, bins + 7)))
    contact_map = ContactMap.from_dense(["a", "b", "c"], [3, bins, 4], 1, matrix)
    counts = read_counts(contact_map, 1, width)
    decay = np.float32(np.arange(width) >= FIRST_DIAGONAL)
    values, expected = Band(counts, np.ones(bins, np.float32), decay).windows(np.array([[row, column]]), 12)
    own = np.tril(np.triu(matrix[3:-4, 3:-4], FIRST_DIAGONAL), width - 1)
    wanted = np.pad(own, 50)[50 + row : 62 + row, 50 + column : 62 + column]
    assert np.array_equal(values[0], wanted)
    assert np.array_equal(expected[0], wanted > 0)


def test_an_empty_band_expects_nothing():
    band = Band.fit(np.zeros((20, 20), np.float32))
    assert not band.windows(np.array([[0, 0]]), 20)[1].any()
