from types import SimpleNamespace

import cooler
import numpy as np
import pandas as pd
import pytest

from blockformer.maps.contact_map import ContactMap
from blockformer.posterior.problem import Problem

NAMES = ("a", "=b", "<i>c", "d")
LENGTHS = np.array([720_000, 615_000, 480_000, 400_000])
CENTROMERES = np.array([200_000, 450_000, 333_000, 95_000])
BIN_SIZE = 30_000


@pytest.fixture(scope="session")
def gaussian():
    """Makes a problem whose posterior is a normal of deviation 1 around `observed`, cut to [0, 20]."""

    def simulate(rng, theta):
        return np.stack([rng.normal(theta), np.ones(len(theta))], 1)

    return lambda observed=10.0: Problem(20.0, np.array([[observed, 1.0]]), simulate)


@pytest.fixture(scope="session")
def planted():
    """Makes a map with a peak of `height` at known centromeres, uneven coverage and one empty bin."""

    def make(height=12.0, depth=20.0):
        rng, sizes = np.random.default_rng(0), -(-LENGTHS // BIN_SIZE)
        away = np.concatenate(
            [(np.arange(n) + 0.5) * BIN_SIZE - c for n, c in zip(sizes, CENTROMERES, strict=True)]
        )
        bias = rng.lognormal(0, 0.2, len(away))
        bias[15] = 0
        rate = depth * np.outer(bias, bias) * (1 + height / (1 + np.hypot(away[:, None], away) / 60_000) ** 3)
        return ContactMap.from_dense(NAMES, LENGTHS, BIN_SIZE, rng.poisson(rate)), CENTROMERES

    return make


@pytest.fixture(scope="session")
def files(planted, tmp_path_factory):
    """The `arguments` of a quick run on the planted map, and its annotation `truth`."""
    folder, (contact_map, _) = tmp_path_factory.mktemp("planted"), planted()
    (pixels,) = contact_map.pixels()
    bins = cooler.binnify(pd.Series(LENGTHS, NAMES), BIN_SIZE)
    table = pd.DataFrame(dict(zip(("bin1_id", "bin2_id", "count"), pixels, strict=True)))
    cooler.create_cooler(str(folder / "map.cool"), bins, table)
    (folder / "truth.bed").write_text(
        "".join(f"{n}\t{c - 60}\t{c + 60}\n" for n, c in zip(NAMES, CENTROMERES, strict=True))
    )
    arguments = [str(folder / "map.cool"), "--set", "abc.simulations=100", "--set", "abc.rounds=2"]
    return SimpleNamespace(arguments=arguments, truth=folder / "truth.bed")
