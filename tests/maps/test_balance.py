import numpy as np
import pytest
from scipy import sparse

from blockformer.maps.balance import balance


@pytest.mark.filterwarnings("ignore:The API of this module")
@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
def test_the_bias_is_that_of_iced(kind):
    from iced.normalization import ICE_normalization

    rng = np.random.default_rng(0)
    planted = rng.lognormal(0, 0.5, 40) * (np.arange(40) != 7)
    matrix = rng.poisson(20 * np.outer(planted, planted)).astype(float)
    matrix += matrix.T
    iced = np.nan_to_num(ICE_normalization(matrix, output_bias=True, eps=1e-9)[1].ravel())
    assert balance(kind(matrix)) == pytest.approx(iced / np.median(iced[iced > 0]), rel=5e-3)


def test_two_groups_that_only_touch_each_other_balance():
    matrix = np.zeros((5, 5))
    matrix[:2, 2:] = np.outer([1, 2], [1, 3, 9])
    bias = balance(matrix + matrix.T)
    flat = matrix[:2, 2:] / np.outer(bias[:2], bias[2:])
    assert flat == pytest.approx(flat.mean(), rel=1e-3)
