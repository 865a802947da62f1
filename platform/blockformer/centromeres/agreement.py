"""What the partners say. A true centromere meets theirs about as often as theirs meet each other.

The network reads each row alone, so it cannot know which of a partner's peaks that partner chose.
"""

from typing import Any, NamedTuple

import numpy as np

from blockformer.centromeres.locate import PEAK_RADIUS, TRUSTED, Peak, typical
from blockformer.centromeres.overview import Overview

WIDTHS = np.geomspace(0.3, 8, 20)
"""The peak widths that are tried, in bins."""
ARM_SCATTER, PEAK_SCATTER = 0.25, 0.3
"""How much the log enrichment of an arm, and of a centromere, varies beyond counting noise, as a share
of the genome's usual one. Centromeres of simulated and real genomes stay within this."""
RIVAL_SHARE, RIVAL_SIGMAS = 0.65, 5.0
"""A second place counts as a centromere with this share of the usual enrichment, this far above noise."""
HIDDEN, NOWHERE = 0.01, 0.08
"""The prior chances that a gap hides all sign of a sequence's centromere, and that it has none."""


class Choice(NamedTuple):
    """A chromosome's best peak, and the position in bp of a second one that is too good to ignore.

    `gap` is the empty stretch that could best hide a peak like the partners', if `peak` is not trusted.
    """

    peak: Peak
    rival: float | None
    gap: Peak | None


def peak_width(overview: Overview, peaks: list[Peak]) -> float:
    """The width in bp of the Gaussian spots that best match the excess contacts at these peaks."""
    spots = np.stack([_spots(overview, peaks, width * overview.dense.bin_size) for width in WIDTHS], 1)
    excess = (overview.dense.counts - overview.expected) * (overview.expected > 0)
    signal, noise = (excess @ spots * spots).sum(0), (overview.expected @ spots**2 * spots**2).sum(0)
    return float(WIDTHS[np.argmax(signal / np.sqrt(noise + 1))] * overview.dense.bin_size)


def choose(overview: Overview, candidates: list[list[Peak]]) -> list[Choice]:
    """Weigh each chromosome's candidates against the partners' choices, twice over.

    Agreement can only take probability away from a peak: the network has already seen these contacts.
    """
    chosen = [peaks[0] for peaks in candidates]
    for _ in range(2):
        width = max(peak_width(overview, chosen), 0.5 * overview.dense.bin_size)
        profiles = _profiles(overview, chosen, width)
        spots = [profile.at(peak.position) for profile, peak in zip(profiles, chosen, strict=True)]
        usual = _Spot(*(typical(chosen, values) for values in np.array(spots).T))
        usual = usual._replace(enrichment=np.maximum(usual.enrichment, 0.05))
        chosen = [_reweigh(*pair, usual) for pair in zip(candidates, profiles, strict=True)]
    apart = 2 * PEAK_RADIUS * overview.dense.bin_size + 3 * width
    return [
        Choice(peak, profile.rival(peak, apart, usual), gap)
        for peak, profile, gap in zip(
            chosen, profiles, _hiding(overview, chosen, profiles, usual), strict=True
        )
    ]


class _Spot(NamedTuple):
    """Log enrichment, its variance from counting, and how near the summit the reads are, from 0 to 1."""

    enrichment: Any
    variance: Any
    nearness: Any


class _Profile(NamedTuple):
    """Along one chromosome: contacts with the partners' peaks, and how many a flat map would have."""

    middles: np.ndarray
    observed: np.ndarray
    expected: np.ndarray
    width: float

    def at(self, positions: float | np.ndarray) -> _Spot:
        spots = _bell((self.middles - np.asarray(positions)[..., None]) / self.width)
        observed, expected = spots @ self.observed + 1, spots @ self.expected + 1
        nearness = (spots**2 @ self.expected + 1e-9) / (spots @ self.expected + 1e-6)
        return _Spot(np.log(observed / expected), 1 / expected, nearness)

    def odds(self, positions: np.ndarray, usual: _Spot) -> np.ndarray:
        """The likelihood of a usual centromere at each position over that of an arm, up to 1."""
        spot = self.at(positions)
        # Where a gap hides the summit, only the flanks can be expected to show.
        height = usual.enrichment * np.minimum(spot.nearness / usual.nearness, 1)
        enrichment = np.clip(spot.enrichment, 0, height)
        as_arm = enrichment**2 / (spot.variance + (ARM_SCATTER * usual.enrichment) ** 2)
        as_centromere = (height - enrichment) ** 2 / (spot.variance + (PEAK_SCATTER * usual.enrichment) ** 2)
        return np.exp(np.minimum(as_arm - as_centromere, 0) / 2)

    def rival(self, peak: Peak, apart: float, usual: _Spot) -> float | None:
        enrichment, variance, _ = self.at(self.middles)
        # An arm that rises towards the chosen peak is not a second peak: there must be a dip between.
        here = int(np.argmin(np.abs(self.middles - peak.position)))
        before, after = np.minimum.accumulate(enrichment[here::-1]), np.minimum.accumulate(enrichment[here:])
        dip = np.concatenate([before[:0:-1], after])
        height = (enrichment - np.maximum(dip, 0)) * (np.abs(self.middles - peak.position) > apart)
        height *= height > np.maximum(RIVAL_SHARE * usual.enrichment, RIVAL_SIGMAS * np.sqrt(variance))
        return float(self.middles[np.argmax(height)]) if height.any() else None


def _bell(scaled: np.ndarray) -> np.ndarray:
    """Near a Gaussian, with tails long enough to reach across an empty centromere."""
    return (1 + scaled**2 / 4) ** -2.5


def _spots(overview: Overview, peaks: list[Peak], width: float) -> np.ndarray:
    positions, _, probabilities = np.array(peaks)[overview.dense.sequence].T
    return _bell((overview.middles - positions) / width) * probabilities


def _profiles(overview: Overview, peaks: list[Peak], width: float) -> list[_Profile]:
    dense, spots = overview.dense, _spots(overview, peaks, width)
    observed, expected = (
        np.add.reduceat(matrix * spots, dense.offsets[:-1], axis=1)
        for matrix in (dense.counts, overview.expected)
    )
    # No single partner may give much more than a typical one, so a misjoin cannot outvote the rest.
    ratios = np.sort((observed + 1) / (expected + 1) * (expected > 0), axis=1)
    partners = (expected > 0).sum(1)
    middle = ratios[np.arange(len(ratios)), np.minimum(-1 - partners // 2, -1).clip(-ratios.shape[1])]
    observed = np.minimum(observed, 3 * middle[:, None] * (expected + 1)) * (expected > 0)
    spans = map(dense.span, range(len(peaks)))
    return [_Profile(overview.middles[s], observed[s].sum(1), expected[s].sum(1), width) for s in spans]


def _reweigh(peaks: list[Peak], profile: _Profile, usual: _Spot) -> Peak:
    positions, _, masses = np.array(peaks).T
    weighed = masses * profile.odds(positions, usual)
    best = int(np.argmax(weighed))
    elsewhere = max(1 - masses.sum(), 1e-3)
    return peaks[best]._replace(probability=float(weighed[best] / (weighed.sum() + elsewhere)))


def _hiding(
    overview: Overview, peaks: list[Peak], profiles: list[_Profile], usual: _Spot
) -> list[Peak | None]:
    """For each sequence without a trusted peak, the gap that is likeliest to hold its centromere.

    The network cannot find these: to it, one row without a peak looks like a genome without a cluster.
    A gap counts for more the rarer such gaps are on the arms of the other sequences.
    """
    lengths, gaps, on_arms, arms = overview.dense.lengths, [], [], 0
    for index, peak in enumerate(peaks):
        own = overview.gaps(index)
        gaps.append(own := own[(own[:, 0] > 0) & (own[:, 1] < lengths[index])])  # Ends are often masked.
        if peak.probability >= TRUSTED:
            sizes = np.diff(own)[:, 0]
            on_arms += sizes[np.abs(own.mean(1) - peak.position) > sizes].tolist()
            arms += lengths[index]

    def likeliest(own: np.ndarray, profile: _Profile, length: int) -> Peak:
        middles, sizes = own.mean(1), np.diff(own)[:, 0]
        as_wide = 1 + len(on_arms) - np.searchsorted(np.sort(on_arms), sizes / 2)
        inside = HIDDEN * profile.odds(middles, usual) * arms / (length * as_wide)
        elsewhere = NOWHERE + profile.odds(profile.middles, usual).mean()
        best = int(np.argmax(inside))
        return Peak(middles[best], sizes[best] / 12**0.5, inside[best] / (inside.sum() + elsewhere))

    return [
        likeliest(own, profile, length) if len(own) and peak.probability < TRUSTED else None
        for peak, own, profile, length in zip(peaks, gaps, profiles, lengths, strict=True)
    ]
