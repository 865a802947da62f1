"""The contacts near the diagonal of one sequence, and what distance and coverage alone would give."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from blockformer.maps.contact_map import ContactMap

FIRST_DIAGONAL = 2
"""Nearer pixels are mostly unligated and self-ligated fragments, and many files leave them out."""
BIAS_DIAGONALS = 128
"""Bias is fitted on this many diagonals, so that it does not depend on the width of the band."""
MIN_BIAS = 0.2
"""A bin with less than this share of the usual coverage is treated as empty."""
ROUNDS = 8
SMOOTHING = 0.08
"""The decay at distance d is averaged over d * (1 +- SMOOTHING)."""


@dataclass(frozen=True)
class Band:
    """`counts[i, d]` is the pixel (i, i + d). Its expected count is `bias[i] * bias[i + d] * decay[d]`."""

    counts: np.ndarray
    bias: np.ndarray
    decay: np.ndarray

    @classmethod
    def fit(cls, counts: np.ndarray) -> Self:
        """Fit bias and decay together by Poisson maximum likelihood.

        Unlike balancing to equal sums, this expects fewer contacts of a bin near an end or a gap.
        """
        bins, near = len(counts), min(BIAS_DIAGONALS, counts.shape[1])
        coverage = _coverage(counts[:, :near])
        bias = (coverage > 0).astype(np.float64)
        if not bias.any():
            return cls(counts, bias.astype(np.float32), np.zeros(counts.shape[1], np.float32))
        sums = counts.sum(0, dtype=np.float64)
        for _ in range(ROUNDS):
            decay = _decay(sums[:near], bias)
            partners = np.convolve(bias, np.concatenate([decay[:0:-1], decay]))[near - 1 : near - 1 + bins]
            # The geometric mean with the last value damps the swing between a bin and its partners.
            bias = np.sqrt(bias * coverage / np.maximum(partners, 1e-30))
        bias /= np.median(bias[bias > 0]) if bias.any() else 1
        decay = _decay(sums, bias)
        bias[bias < MIN_BIAS] = 0
        return cls(counts, bias.astype(np.float32), decay.astype(np.float32))

    def windows(self, corners: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
        """Counts and expected counts, each (windows, size, size), from top left pixels (windows, 2).

        Both are 0 off the sequence, off the band, below the diagonal and in empty bins.
        """
        bins, width = self.counts.shape
        (rows, columns), steps = corners.T, np.arange(size)
        row, column = rows[:, None] + steps, columns[:, None] + steps
        # A window holds 2 * size - 1 diagonals; its row r sees `size` of them, from `size - 1 - r` on.
        diagonals = (columns - rows)[:, None] + np.arange(1 - size, size)
        decay = sliding_window_view(_within(self.decay, diagonals), size, 1)[:, ::-1]
        expected = _within(self.bias, row)[:, :, None] * _within(self.bias, column)[:, None, :] * decay
        places = (row.clip(0, bins - 1) * width - row)[:, :, None] + column[:, None, :]
        return self.counts.take(places, mode="clip") * (expected > 0), expected

    def enrichment(self, corners: np.ndarray, size: int, unseen: float = 0) -> np.ndarray:
        """Observed over expected in the same windows, and `unseen` where nothing is expected."""
        values, expected = self.windows(corners, size)
        return np.divide(values, expected, out=np.full_like(values, unseen), where=expected > 0)


def read_counts(contact_map: ContactMap, sequence: int, width: int, rows: slice = slice(None)) -> np.ndarray:
    """The (bins, width) counts of a `Band` of one sequence, or some of its rows."""
    start, stop = contact_map.offsets[sequence : sequence + 2].tolist()
    wanted = range(start, stop)[rows]
    counts = np.zeros((len(wanted), width), np.float32)
    for bin1, bin2, values in contact_map.pixels(wanted.start, wanted.stop):
        kept = (bin2 - bin1 < width) & (bin2 < stop)
        places = (bin1[kept] - wanted.start).astype(np.int64) * width + (bin2 - bin1)[kept]
        np.add.at(counts.reshape(-1), places, values[kept].astype(np.float32))
    return counts


def _within(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    return values.take(places, mode="clip") * ((places >= 0) & (places < len(values)))


def _coverage(counts: np.ndarray) -> np.ndarray:
    """Each bin's contacts on both sides."""
    bins, width = counts.shape
    padded = np.zeros((bins + width, width), np.float32)
    padded[width:, FIRST_DIAGONAL:] = counts[:, FIRST_DIAGONAL:]
    # The pixels (i - d, i) lie on an anti-diagonal of the band.
    upstream = sliding_window_view(padded[1:, ::-1], width, 0).diagonal(axis1=1, axis2=2)
    return padded[width:].sum(1, dtype=np.float64) + upstream.sum(1, dtype=np.float64)


def _decay(sums: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """The mean count at bias 1 by distance, from the sum of each diagonal."""
    distance = np.arange(len(sums))
    pairs = np.correlate(np.concatenate([bias, np.zeros(len(sums) - 1)]), bias)
    reach = np.minimum((distance * SMOOTHING).astype(int), len(sums) - 1 - distance)
    totals = np.cumsum(np.stack([sums, pairs]), 1)
    observed, possible = totals[:, distance + reach] - totals[:, np.maximum(distance - reach - 1, 0)]
    return np.where((distance >= FIRST_DIAGONAL) & (pairs > 0), observed / np.maximum(possible, 1e-30), 0)
