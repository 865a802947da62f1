import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from blockformer import ContactMap, InputError, find_centromeres
from blockformer.centromeres.agreement import choose
from blockformer.centromeres.locate import Peak
from blockformer.centromeres.overview import survey
from blockformer.centromeres.profiles import CisTable, TransTable
from blockformer.centromeres.refine import refine
from blockformer.centromeres.rings import pool_rings
from planted import CENTROMERES, genome

TRUTH = np.array(CENTROMERES, float)
OVERVIEW = survey(genome(depth=20).sample(), range(8))


@pytest.mark.parametrize("kind", [TransTable, CisTable])
def test_the_gradients_match_finite_differences(kind):
    table = kind(pool_rings(OVERVIEW, TRUTH, np.ones(8, bool), 20e3), 20e3, 10_000)
    numeric = (table.design(TRUTH + 1)[0] - table.design(TRUTH - 1)[0]) / 2
    np.testing.assert_allclose(table.design(TRUTH)[1], numeric, atol=1e-9)


def test_the_fit_recovers_from_starts_a_bin_away():
    starts = TRUTH + 11_000 * np.array([1, -1, 1, 1, -1, -1, 1, -1])
    peaks = refine(OVERVIEW, [Peak(start, 8000, 1) for start in starts], 20e3)
    assert np.abs(np.array(peaks)[:, 0] - TRUTH).max() < 1200


def test_the_partners_overrule_a_wrong_first_choice():
    candidates = [[Peak(position, 5000, 0.99)] for position in TRUTH]
    candidates[0] = [Peak(950_000, 5000, 0.8), Peak(TRUTH[0], 5000, 0.19)]
    candidates[1] = [Peak(200_000, 5000, 0.95)]
    overruled, vetoed, *others = (choice.peak for choice in choose(OVERVIEW, candidates))
    assert overruled.position == TRUTH[0]
    assert vetoed.probability < 0.25
    assert min(peak.probability for peak in [overruled, *others]) > 0.8


@given(
    sizes=st.lists(st.integers(4, 150), min_size=2, max_size=5),
    contacts=st.sampled_from([1, 3, 30, 3000]),
    value=st.sampled_from([1, 1e-3, 1e6]),
    seed=st.integers(0, 99),
)
@pytest.mark.filterwarnings("error")
def test_random_contacts_are_never_called_and_never_crash(sizes, contacts, value, seed):
    matrix = np.zeros((sum(sizes),) * 2)
    np.add.at(
        matrix, tuple(np.sort(np.random.default_rng(seed).integers(sum(sizes), size=(2, contacts)), 0)), value
    )
    contact_map = ContactMap.from_dense(
        list("abcde")[: len(sizes)], np.array(sizes) * 50_000 - 7, 50_000, matrix
    )
    try:
        table = find_centromeres(contact_map)
    except InputError as error:
        assert "no contacts between" in str(error)
    else:
        assert "called" not in set(table.status)
