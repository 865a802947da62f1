"""Yeast-like maps with known centromeres. They share no code with the simulators that train the models."""

from dataclasses import dataclass, replace

import numpy as np

from blockformer import ContactMap

LENGTHS = (1_210_000, 935_000, 780_000, 1_064_000, 562_000, 690_000, 447_000, 866_000)
CENTROMERES = (452_300, 631_700, 148_900, 327_400, 401_200, 236_600, 113_800, 554_100)


@dataclass(frozen=True)
class Genome:
    """Expected counts, which a test edits before it samples them."""

    lengths: tuple
    centromeres: tuple
    bin_size: int
    rate: np.ndarray
    labels: tuple = ()

    @property
    def names(self):
        return list(self.labels) or [f"chr{index + 1}" for index in range(len(self.lengths))]

    @property
    def offsets(self):
        return np.concatenate([[0], np.cumsum(-(-np.array(self.lengths) // self.bin_size))])

    def span(self, index):
        return slice(*self.offsets[index : index + 2])

    def bin(self, index, position):
        return int(self.offsets[index] + position // self.bin_size)

    def named(self, names):
        return replace(self, labels=tuple(names))

    def times(self, factor):
        return replace(self, rate=self.rate * factor)

    def plus(self, extra):
        return replace(self, rate=self.rate + np.maximum(extra, extra.T))

    def emptied(self, first, count):
        seen = np.ones(len(self.rate))
        seen[first : first + count] = 0
        return self.times(np.outer(seen, seen))

    def counts(self, seed=0):
        upper = np.triu(np.random.default_rng(seed).poisson(self.rate))
        return upper + np.triu(upper, 1).T

    def sample(self, seed=0):
        return ContactMap.from_dense(self.names, self.lengths, self.bin_size, self.counts(seed))

    def write_cool(self, path, seed=0):
        import cooler
        import pandas as pd

        counts = self.counts(seed)
        bin1, bin2 = np.nonzero(np.triu(counts))
        bins = cooler.binnify(pd.Series(self.lengths, self.names), self.bin_size)
        cooler.create_cooler(str(path), bins, {"bin1_id": bin1, "bin2_id": bin2, "count": counts[bin1, bin2]})
        return path

    def write_bed(self, path):
        rows = zip(self.names, self.centromeres, strict=True)
        path.write_text("".join(f"{name}\t{at - 60}\t{at + 60}\n" for name, at in rows))
        return path


def genome(
    lengths=LENGTHS,
    centromeres=CENTROMERES,
    *,
    bin_size=10_000,
    depth=2.0,
    width=25e3,
    peak=20.0,
    telomeres=2.0,
):
    """`depth` is the trans background per pixel. A centromere of None takes no part in the cluster."""
    middles = [np.arange(bin_size / 2, length + bin_size / 2, bin_size) for length in lengths]
    chromosome = np.repeat(np.arange(len(lengths)), [len(m) for m in middles])
    position = np.concatenate(middles)
    length = np.array(lengths)[chromosome]
    distance = np.nan_to_num(np.abs(position - np.array(centromeres, float)[chromosome]), nan=30 * width)
    row, column = distance[:, None], distance
    cusp = peak * (1 + np.sqrt(row**2 + column**2 + bin_size**2 / 8) / width) ** -2.0
    arms = np.exp(-np.abs(np.log((row + 3 * width) / (column + 3 * width))))
    ends = np.exp(-np.minimum(position, np.abs(length - position)) / width)
    trans = 0.4 + arms + cusp + telomeres * np.outer(ends, ends)
    cis = (
        (chromosome[:, None] == chromosome)
        * 300
        / (1 + np.abs(position[:, None] - position) / bin_size) ** 1.2
    )
    bias = np.random.default_rng(1).lognormal(0, 0.3, len(position))
    bias *= np.minimum((length - position) / bin_size + 0.5, 1)
    return Genome(tuple(lengths), tuple(centromeres), bin_size, depth * (trans + cis) * np.outer(bias, bias))
