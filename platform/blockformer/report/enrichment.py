"""What the figures show of a map: observed over expected trans contacts, genome-wide and around the calls."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from blockformer.centromeres.result import Call
from blockformer.maps.contact_map import ContactMap
from blockformer.maps.pooling import pool

MAP_CELLS = 600
"""Cells along the genome at most: two dots each in print."""

MIN_CONTACTS = 15
"""A shallow map is smoothed until each cell draws on this many contacts, which leaves 25% noise."""

MAX_SMOOTHING = 0.05
"""The smoothing's widest standard deviation, as a share of the typical chromosome: peaks must outlast it."""

PILE_REACH = 0.15
"""How far the pile-up looks to each side of a call, as a share of the typical chromosome."""

PILE_CELLS = 12
"""Cells to each side of the pile-up's middle cell."""


class Enrichment(NamedTuple):
    """Observed over expected contacts in square cells of `cell_size` bp; NaN where nothing is expected."""

    ratio: np.ndarray
    cell_size: int
    smoothing: float = 0
    """The standard deviation in bp of the Gaussian that both were smoothed with."""


def enrichments(
    contact_map: ContactMap, calls: Sequence[Call], piled: Sequence[Call]
) -> tuple[Enrichment, Enrichment]:
    """The trans map of the chromosomes of `calls`, and the pile-up at those in `piled`, from one pass.

    In the map each chromosome starts a new cell. The pile-up sums over each pair of calls once.
    """
    numbers = {name: number for number, name in enumerate(contact_map.names)}
    spans = [np.arange(*contact_map.offsets[numbers[call.chrom] :][:2]) for call in calls]
    sizes = np.array([len(span) for span in spans])
    chrom = np.repeat(np.arange(len(calls)), sizes)
    place = np.concatenate([np.arange(size) for size in sizes])
    typical = float(np.median(sizes))

    factor = -(-len(place) // MAP_CELLS)
    pile_factor = max(1, round(PILE_REACH * typical / PILE_CELLS))
    reach = int(np.clip(PILE_REACH * typical / pile_factor, PILE_CELLS // 2, PILE_CELLS))
    window = np.full(len(place), -1)
    for number, call in enumerate(calls):
        if call in piled and call.position is not None:
            away = (np.arange(sizes[number]) + 0.5 - call.position / contact_map.bin_size) / pile_factor
            cell = np.floor(away + 0.5).astype(int)
            window[chrom == number] = np.where(abs(cell) <= reach, cell + reach, -1)

    # Bins that share a cell in both pictures form one piece; either picture is a sum of pieces.
    starts = (place % factor == 0) | (np.diff(window, prepend=-1) != 0)
    groups = np.full(contact_map.n_bins, -1)
    groups[np.concatenate(spans)] = np.cumsum(starts) - 1
    chrom, place, window = chrom[starts], place[starts], window[starts]
    observed = pool(contact_map, groups, len(chrom))
    observed[chrom[:, None] == chrom] = 0
    expected = _expected(observed, chrom)

    # A map that was scaled to fractions has no counts; its smallest value is the best guess at one contact.
    one = observed[observed > 0].min(initial=1.0)
    per_cell = max(observed.sum() / one, 1) / (sizes.sum() ** 2 - (sizes**2).sum()) * factor**2
    sigma = min(np.sqrt(MIN_CONTACTS / per_cell / (4 * np.pi)), MAX_SMOOTHING * typical / factor)
    sigma = sigma if sigma > 0.4 else 0  # Narrower than this, it would not reach the next cell.
    first = place % factor == 0
    kernel = _kernel(chrom[first], sigma)
    genome = [_sum_cells(matrix, np.cumsum(first) - 1, len(kernel)) for matrix in (observed, expected)]
    pile = [_sum_cells(np.triu(matrix), window, 2 * reach + 1) for matrix in (observed, expected)]
    cell_size = factor * contact_map.bin_size
    return (
        Enrichment(_ratio(genome[0], genome[1], one, kernel), cell_size, sigma * cell_size),
        Enrichment(_ratio(pile[0], pile[1], one, np.eye(2 * reach + 1)), pile_factor * contact_map.bin_size),
    )


def _expected(observed: np.ndarray, chrom: np.ndarray) -> np.ndarray:
    """Each pair of chromosomes' contacts, spread by the pieces' coverage. Unlike balancing, this lets
    pieces differ in size and gives the same sums however they are pooled."""
    coverage = observed.sum(axis=1)
    totals = np.bincount(chrom, coverage)[chrom]
    share = np.divide(coverage, totals, out=np.zeros_like(coverage), where=totals > 0)
    return _sum_cells(observed, chrom, chrom[-1] + 1)[np.ix_(chrom, chrom)] * np.outer(share, share)


def _kernel(chrom: np.ndarray, sigma: float) -> np.ndarray:
    """Gaussian weights between cells, 1 at the middle, which stop at the chromosomes' ends."""
    cells = np.arange(len(chrom))
    if not sigma:
        return np.eye(len(cells))
    away = abs(cells[:, None] - cells) / sigma
    return np.exp(-0.5 * np.minimum(away, 4) ** 2) * ((away < 4) & (chrom[:, None] == chrom))


def _ratio(observed: np.ndarray, expected: np.ndarray, one: float, kernel: np.ndarray) -> np.ndarray:
    # One contact more on both sides keeps a lone contact in a nearly empty cell from looking like a peak.
    ratio = (kernel @ observed @ kernel + one) / (kernel @ expected @ kernel + one)
    return np.where(expected > 0, ratio, np.nan)


def _sum_cells(matrix: np.ndarray, cells: np.ndarray, size: int) -> np.ndarray:
    """Sum rows and columns by their cell; -1 leaves one out."""
    kept = np.flatnonzero(cells >= 0)
    member = sparse.csr_array((np.ones(len(kept)), (cells[kept], kept)), shape=(size, len(cells)))
    return member @ matrix @ member.T
