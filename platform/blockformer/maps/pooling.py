"""Summing a map's pixels into a small dense matrix: coarsening, windows and subsets are all this."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from blockformer.maps.contact_map import ContactMap, bin_offsets


def pool(contact_map: ContactMap, groups: np.ndarray, size: int) -> np.ndarray:
    """The symmetric (size, size) sums of the counts between groups of bins, in one pass.

    `groups` gives each bin's group, or -1 to leave the bin out. Contacts within a group count twice,
    once from each end.
    """
    groups = np.where(groups < 0, size, groups).astype(np.intp)
    rows = groups * (size + 1)
    sums = np.zeros((size + 1) ** 2)
    for bin1, bin2, counts in contact_map.pixels():
        np.add.at(sums, rows.take(bin1) + groups.take(bin2), counts.astype(np.float64))
    upper = sums.reshape(size + 1, size + 1)[:size, :size]
    return upper + upper.T


def bin_totals(contact_map: ContactMap, sequences: Sequence[int]) -> np.ndarray:
    """Each bin's contacts with the other bins of the given sequences: a measure of its coverage."""
    kept = np.repeat(np.isin(np.arange(len(contact_map.names)), sequences), np.diff(contact_map.offsets))
    totals = np.zeros(contact_map.n_bins)
    for bin1, bin2, counts in contact_map.pixels():
        wanted = bin1 != bin2
        if not kept.all():
            wanted &= kept.take(bin1) & kept.take(bin2)
        weights = np.multiply(counts, wanted, dtype=np.float64)
        np.add.at(totals, bin1, weights)
        np.add.at(totals, bin2, weights)
    return totals


@dataclass(frozen=True)
class DenseMap:
    """Some sequences of a map as one symmetric matrix. `lengths` and `bin_size` are in bp."""

    names: tuple[str, ...]
    lengths: np.ndarray
    bin_size: int
    counts: np.ndarray

    @cached_property
    def offsets(self) -> np.ndarray:
        return bin_offsets(self.lengths, self.bin_size)

    @cached_property
    def sequence(self) -> np.ndarray:
        """The sequence number of each bin."""
        return np.repeat(np.arange(len(self.names)), np.diff(self.offsets))

    def span(self, index: int) -> slice:
        return slice(self.offsets[index], self.offsets[index + 1])

    def block_sums(self, matrix: np.ndarray) -> np.ndarray:
        """The sum over each block of a matrix that is shaped like `counts`."""
        return np.add.reduceat(np.add.reduceat(matrix, self.offsets[:-1], axis=1), self.offsets[:-1], axis=0)


def coarsen(
    contact_map: ContactMap, sequences: Sequence[int], factor: int, windows: np.ndarray | None = None
) -> DenseMap:
    """The given sequences, in that order, in bins `factor` times as large. The caller keeps this small.

    `windows` (sequences, 2) cuts each one down to a range of its own bins.
    """
    lengths = contact_map.lengths[list(sequences)]
    if windows is None:
        windows = np.stack([np.zeros_like(lengths), -(-lengths // contact_map.bin_size)], 1)
    groups, size = np.full(contact_map.n_bins, -1), 0
    for start, stop in windows + contact_map.offsets[list(sequences), None]:
        groups[start:stop] = size + np.arange(stop - start) // factor
        size = int(groups[stop - 1]) + 1
    starts, stops = windows.T * contact_map.bin_size
    return DenseMap(
        tuple(contact_map.names[index] for index in sequences),
        np.minimum(stops, lengths) - starts,
        contact_map.bin_size * factor,
        pool(contact_map, groups, size),
    )
