"""A map at the bin size that the network reads, and each chromosome's row of blocks in it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from blockformer.errors import InputError
from blockformer.maps.balance import balance
from blockformer.maps.contact_map import ContactMap
from blockformer.maps.pooling import DenseMap, bin_totals, coarsen
from blockformer.maps.rows import PARTS, row_arrays
from blockformer.simulation.batch import Batch

LONGEST_BINS = 64
"""The longest chromosome gets at most this many bins, which is inside the network's training range."""
MAX_PARTNERS = 20
FAINT, BRIGHT = 0.1, 4.0
"""A block this much fainter than usual links two nuclei; one this much brighter, homologs or arms."""


@dataclass(frozen=True)
class Overview:
    """Trans counts in `dense`, their `coverage` (PARTS, bins), and the blocks that are `usable` (n, n)."""

    dense: DenseMap
    coverage: np.ndarray
    usable: np.ndarray

    def partners(self, index: int) -> np.ndarray:
        """The longest chromosomes that share a usable block with this one, longest first."""
        order = np.argsort(-self.dense.lengths, kind="stable")
        return order[self.usable[index, order]][:MAX_PARTNERS]

    def row(self, index: int) -> Batch:
        dense, partners = self.dense, self.partners(index)
        rows = dense.span(index)
        columns = np.concatenate([np.arange(*dense.offsets[partner : partner + 2]) for partner in partners])
        widths = tuple(np.diff(dense.offsets)[partners].tolist())
        values = dense.counts[None, rows, columns]
        arrays = row_arrays(values, self.coverage[:, None, rows], self.coverage[:, None, columns], widths)
        return Batch(
            arrays | {"extent": np.array([dense.lengths[index] / dense.bin_size], np.float32)}, widths
        )


def survey(contact_map: ContactMap, sequences: Sequence[int], factor: int | None = None) -> Overview:
    """The overview of some sequences, in bins `factor` times the map's; by default, those the network likes."""
    factor = factor or -(-int(np.diff(contact_map.offsets)[sequences].max()) // LONGEST_BINS)
    totals = bin_totals(contact_map, sequences)
    dense = coarsen(contact_map, sequences, factor)
    parts = np.concatenate(
        [_parts(totals[slice(*contact_map.offsets[i : i + 2])], factor) for i in sequences], 1
    )
    trans = dense.counts * (dense.sequence[:, None] != dense.sequence)
    if not trans.any():
        raise InputError(
            "The map has no contacts between chromosomes, and centromeres are found from those. "
            "Build it again from all pairs, without filtering for cis contacts."
        )
    rough = parts.mean(0)
    levels = block_sums(trans, dense) / np.maximum(
        np.outer(*[np.add.reduceat(rough, dense.offsets[:-1])] * 2), 1e-30
    )
    usable, usual = _usable(levels)
    # Capping keeps a bright patch from passing for high coverage of its rows.
    ceiling = 4 * usual * np.outer(rough, rough) + 3
    bias = balance(np.minimum(trans, ceiling) * usable[dense.sequence][:, dense.sequence])
    coverage = bias * parts / np.maximum(rough, 1e-30)
    return Overview(DenseMap(dense.names, dense.lengths, dense.bin_size, trans), coverage, usable)


def block_sums(matrix: np.ndarray, dense: DenseMap) -> np.ndarray:
    return np.add.reduceat(np.add.reduceat(matrix, dense.offsets[:-1], axis=1), dense.offsets[:-1], axis=0)


def _parts(totals: np.ndarray, factor: int) -> np.ndarray:
    """One sequence's contacts per fine bin, shared out over the parts of its coarse bins: (PARTS, bins)."""
    edges = np.arange(-(-len(totals) // factor) * PARTS + 1) * factor / PARTS
    running = np.interp(edges, np.arange(len(totals) + 1), np.concatenate([[0], totals.cumsum()]))
    return np.diff(running).reshape(-1, PARTS).T


def _usable(levels: np.ndarray) -> tuple[np.ndarray, float]:
    """Which blocks have an ordinary density of contacts, and that density."""
    # The second brightest block of a row is in the same nucleus, and is not the homolog's.
    reference = np.sort(levels, 1)[:, -2 if len(levels) > 4 else -1]
    near = levels > FAINT * np.minimum.outer(reference, reference) * (len(levels) > 4)
    usual = np.array(
        [np.median(row[kept]) if kept.any() else 0 for row, kept in zip(levels, near, strict=True)]
    )
    usable = near & (levels <= BRIGHT * np.maximum.outer(usual, usual))
    return usable, float(np.median(levels[usable]))
