import cooler
import numpy as np
import pandas as pd
import pytest

from blockformer.maps.contact_map import ContactMap


@pytest.fixture(scope="session")
def planted():
    """A maker of maps with Gaussian dots, which shares no code with the training simulator."""

    def make(*sequences, bin_size=10_000, depth=400.0, first_diagonal=0, domains=(), seed=0):
        """Each sequence is (name, bins, loops); loops and domains are pairs of positions in bins."""
        rng = np.random.default_rng(seed)
        total = sum(bins for _, bins, _ in sequences)
        matrix, at = rng.poisson(0.02, (total, total)), 0
        for _, bins, loops in sequences:
            i, j = np.ogrid[:bins, :bins]
            dots = sum(4 * np.exp(-((i + 0.5 - a) ** 2 + (j + 0.5 - b) ** 2) / 2.4) for a, b in loops)
            boxes = sum((i >= a) & (j < b) for a, b in domains)
            bias = rng.lognormal(0, 0.2, bins)
            rate = depth / (1 + abs(j - i)) * (1 + dots) * (1 + boxes) * bias[i] * bias[j]
            matrix[at : at + bins, at : at + bins] = rng.poisson(rate * (j - i >= first_diagonal))
            at += bins
        names, lengths = zip(*((name, bins * bin_size) for name, bins, _ in sequences), strict=True)
        return ContactMap.from_dense(names, lengths, bin_size, matrix)

    return make


@pytest.fixture(scope="session")
def pixel_table():
    def table(contact_map):
        parts = [pd.DataFrame({"bin1_id": a, "bin2_id": b, "count": n}) for a, b, n in contact_map.pixels()]
        return pd.concat(parts)

    return table


@pytest.fixture(scope="session")
def save_cool(pixel_table):
    def save(path, contact_map):
        bins = cooler.binnify(pd.Series(contact_map.lengths, contact_map.names), contact_map.bin_size)
        cooler.create_cooler(str(path), bins, pixel_table(contact_map))
        return str(path)

    return save
