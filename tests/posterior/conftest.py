from types import SimpleNamespace

import numpy as np
import pytest

from blockformer.posterior.problem import Problem
from planted import genome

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


def planted_genome(height=12.0, depth=20.0):
    made = genome(
        LENGTHS,
        CENTROMERES if height else [None] * 4,
        bin_size=BIN_SIZE,
        depth=depth,
        width=40e3,
        peak=height,
        telomeres=0,
    )
    return made.named(NAMES).emptied(15, 1)


@pytest.fixture(scope="session")
def planted():
    """Makes a map with a peak of `height` at known centromeres, uneven coverage and one empty bin."""

    def make(height=12.0, depth=20.0):
        return planted_genome(height, depth).sample(), CENTROMERES

    return make


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    """The `arguments` of a quick run on the planted map, and its annotation `truth`."""
    folder, made = tmp_path_factory.mktemp("planted"), planted_genome()
    quick = ["--set", "abc.simulations=100", "--set", "abc.rounds=2"]
    arguments = [str(made.write_cool(folder / "map.cool")), *quick]
    return SimpleNamespace(arguments=arguments, truth=made.write_bed(folder / "truth.bed"))
