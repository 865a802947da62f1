"""The counts that the fit works on: the map pooled into rings that widen with distance from each peak.

Every chromosome has the same number of rings, so the tables are tiny whatever the map's size.
"""

from dataclasses import dataclass

import numpy as np

from blockformer.centromeres.overview import Overview
from blockformer.maps.pooling import pool

EDGES = np.array([0.12, 0.37, 0.65, 1.0, 1.5, 2.2, 3.1, 4.4, 8.0])
"""The rings' outer edges on each side, in peak widths. Beyond the last lies the rest of the arm."""
RINGS = 2 * len(EDGES) + 1
CLASSES = np.array([0, 1, 2, 3, 4, 5, 5, 6, 6, 7])[np.abs(np.arange(RINGS) - len(EDGES))]
"""A partner's rings are summed into these classes. Its orientation is arbitrary, so left joins right."""
FAINTEST = 0.03
"""A ring with less than this share of the usual coverage holds mostly mismapped reads."""
HOT = 6.0
"""A cell this many times brighter than the same cell of most other blocks is a misjoin or a repeat."""


@dataclass(frozen=True)
class Rings:
    """For n chromosomes. A ring's `centres` (n, RINGS), in bp, is the mean position of its reads.

    `bias` (n, RINGS) is a ring's coverage, and `density` that per bp, against the usual.
    `trans` and its flat expectation `exposure` are (n, RINGS, classes); `cis` is (n, RINGS, RINGS).
    """

    centres: np.ndarray
    bias: np.ndarray
    density: np.ndarray
    trans: np.ndarray
    exposure: np.ndarray
    cis: np.ndarray


def pool_rings(overview: Overview, positions: np.ndarray, trusted: np.ndarray, width: float) -> Rings:
    """Rings around `positions` (bp). Only `trusted` chromosomes serve as partners."""
    contact_map, n = overview.contact_map, len(positions)
    steps = np.arange(len(EDGES))
    # Half-integer edges in the map's bins, at least one bin apart.
    edges = (
        np.maximum.accumulate(np.floor(EDGES * width / contact_map.bin_size) - steps).clip(0) + steps + 0.5
    )
    edges = np.concatenate([-edges[::-1], edges])
    groups, middles = np.full(contact_map.n_bins, n * RINGS), np.zeros(contact_map.n_bins)
    for index, (sequence, position) in enumerate(zip(overview.sequences, positions, strict=True)):
        start, stop = contact_map.offsets[sequence : sequence + 2]
        bins = np.arange(stop - start)
        groups[start:stop] = index * RINGS + np.searchsorted(edges, bins - position // contact_map.bin_size)
        ends = np.minimum((bins + 1) * contact_map.bin_size, contact_map.lengths[sequence])
        middles[start:stop] = (bins * contact_map.bin_size + ends) / 2

    def per_ring(weights: np.ndarray | None) -> np.ndarray:
        return np.bincount(groups, weights, n * RINGS + 1)[:-1].reshape(n, RINGS)

    totals = overview.totals / overview.totals[groups < n * RINGS].mean()
    bias, sizes = per_ring(totals), per_ring(None)
    centres = np.where(bias > 0, per_ring(totals * middles) / np.maximum(bias, 1e-30), positions[:, None])
    density = bias / np.maximum(sizes, 1)
    bias *= density > FAINTEST

    counts = pool(contact_map, groups, n * RINGS).reshape(n, RINGS, n, RINGS).swapaxes(1, 2) / overview.unit
    levels = counts.sum((2, 3)) / np.maximum(np.outer(bias.sum(1), bias.sum(1)), 1e-30)
    paired = overview.usable & trusted
    exposure = (levels * paired)[:, :, None, None] * bias[:, None, :, None] * bias[None, :, None, :]
    if paired.any():
        typical = np.median((counts[paired] + 1) / (exposure[paired] + 1), axis=0)
        exposure *= counts < HOT * np.maximum(typical, 1) * (exposure + 1)
    classes = np.eye(CLASSES.max() + 1)[CLASSES]
    trans = (counts * (exposure > 0)).sum(1) @ classes
    return Rings(centres, bias, density, trans, exposure.sum(1) @ classes, counts[np.arange(n), np.arange(n)])
