"""Choosing the bin size at which a map can show loops."""

from typing import NamedTuple

import numpy as np

from blockformer.errors import InputError
from blockformer.maps.band import Band, read_counts
from blockformer.maps.contact_map import ContactMap
from blockformer.maps.readers.binning import at_resolution
from blockformer.simulation.cis import DEPTH_DISTANCE

SIZES = (1000, 2000, 5000, 10_000, 20_000, 25_000)
"""The bin sizes to choose from, in bp. In coarser bins a loop is a single pixel, or none."""
LONG_BINS, LONG_SIZE = 20_000, 5000
"""Long chromosomes have long, wide loops: one of over LONG_BINS bins is pooled, up to LONG_SIZE bp."""
MIN_DEPTH = 2.0
"""Below this mean count, DEPTH_DISTANCE bins from the diagonal, larger bins show more loops."""
SAMPLE_ROWS, SAMPLE_SEQUENCES = 2000, 100
DIAGONALS = slice(DEPTH_DISTANCE - 5, DEPTH_DISTANCE + 6)


class Binned(NamedTuple):
    """A map at the bin size to search. Its values times `scale` are as noisy as Poisson counts."""

    contact_map: ContactMap
    scale: float
    notes: tuple[str, ...]


def choose_bins(contact_map: ContactMap, *, keep: bool) -> Binned:
    """Pool the map until it is deep enough, unless told to `keep` its bins.

    The choice rests on the whole map, so that a part of it gives the same loops as the whole.
    """
    if contact_map.bin_size > SIZES[-1]:
        raise InputError(
            f"Bins of {contact_map.bin_size:,} bp are too coarse for loops, which need {SIZES[-1]:,} bp "
            "or finer. Use a finer map or --resolution: 10,000 bp for a mammal, 1,000 bp for a yeast."
        )
    finest = min(int(contact_map.lengths.max()) / LONG_BINS, LONG_SIZE)
    pooled = (at_resolution(contact_map, size) for size in SIZES if size >= finest)
    choices = {choice.bin_size: choice for choice in pooled if choice.bin_size <= SIZES[-1]}
    chosen, *coarser = choices.values() if choices and not keep else [contact_map]
    depth, scale = _depth(chosen)
    for choice in coarser:
        if depth is None or depth >= MIN_DEPTH or (pooled_depth := _depth(choice))[0] is None:
            break
        chosen, (depth, scale) = choice, pooled_depth
    notes = []
    if chosen.bin_size != contact_map.bin_size:
        notes.append(
            f"The map's bins of {contact_map.bin_size:,} bp were pooled to suit its depth and size. "
            "--resolution chooses another size."
        )
    if scale != 1:
        notes.append(
            f"The values are not whole counts, so they were scaled by {scale:.3g} to match their noise. "
            "Raw counts give better scores."
        )
    if depth is not None and depth < MIN_DEPTH:
        notes.append(
            f"The map is shallow for loops: {depth:.2g} contacts a pixel at {DEPTH_DISTANCE} bins from the "
            "diagonal. Most loops will be missed."
        )
    return Binned(chosen, scale, tuple(notes))


def _depth(contact_map: ContactMap) -> tuple[float | None, float]:
    """The typical count at DEPTH_DISTANCE, if the map has any such pixel, and the scale that was applied."""
    blocks = _sample(contact_map)
    if not blocks:
        return None, 1.0
    scale = 1 / _dispersion(blocks) if any((block % 1).any() for block in blocks) else 1.0
    means = np.concatenate([block[block.any(1), DIAGONALS].mean(1) for block in blocks])
    return float(np.median(means)) * scale, scale


def _sample(contact_map: ContactMap) -> list[np.ndarray]:
    """Stretches of the band from the start of the longest sequences, with SAMPLE_ROWS rows in use."""
    blocks: list[np.ndarray] = []
    sizes = np.diff(contact_map.offsets)
    for sequence in np.argsort(-sizes, kind="stable")[:SAMPLE_SEQUENCES].tolist():
        for start in range(0, sizes[sequence] - DIAGONALS.stop, SAMPLE_ROWS):
            stop = min(start + SAMPLE_ROWS, sizes[sequence] - DIAGONALS.stop)
            block = read_counts(contact_map, sequence, DIAGONALS.stop, slice(start, stop))
            blocks += [block] if block.any() else []
            if sum(block.any(1).sum() for block in blocks) >= SAMPLE_ROWS:
                return blocks
    return blocks


def _dispersion(blocks: list[np.ndarray]) -> float:
    """Variance over mean, from pairs of neighbouring pixels. It is 1 for Poisson counts."""
    squares = totals = 0.0
    for block in blocks:
        partners = np.arange(len(block))[:, None] + np.arange(block.shape[1])
        inside = partners < len(block)
        bias = Band.fit(block * inside).bias
        expected = (bias[:, None] * bias.take(partners, mode="clip") * inside)[:, DIAGONALS]
        (first, second), (due_first, due_second) = ((x[:-1], x[1:]) for x in (block[:, DIAGONALS], expected))
        both = (due_first > 0) & (due_second > 0)
        share = due_first[both] / (due_first + due_second)[both]
        total = (first + second)[both].astype(np.float64)
        squares += float(np.square(first[both] - share * total).sum())
        totals += float((share * (1 - share) * total).sum())
    return squares / totals if squares and totals else 1.0
