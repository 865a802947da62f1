"""Which loci meet in a simulated nucleus.

Every pattern is a sum of products `weight * f(locus) * f(other locus)`, so a whole map is two small
matrix products. The ranges are wide on purpose: they span yeasts, parasites, flies, plants and mammals.
"""

from dataclasses import dataclass

import numpy as np

from blockformer.simulation.coverage import coverage
from blockformer.simulation.grid import Grid, decay

Term = tuple[np.ndarray, np.ndarray]
"""A value per bin for the rows, and one for the columns."""


@dataclass(frozen=True)
class Nucleus:
    """Contacts go as `exp(sum of exponents) + sum of terms`, times the coverage of both loci."""

    exponents: list[Term]
    terms: list[Term]
    coverage: np.ndarray

    def contacts(self, rows: slice, columns: slice) -> np.ndarray:
        """(samples, rows, columns), before coverage."""
        rate = outer_sum(self.exponents, rows, columns)
        np.exp(rate, out=rate)
        rate += outer_sum(self.terms, rows, columns)
        return np.maximum(rate, np.float32(0.01), out=rate)


def outer_sum(terms: list[Term], rows: slice, columns: slice) -> np.ndarray:
    left = np.stack([term[0][:, rows] for term in terms], 2)
    return left @ np.stack([term[1][:, columns] for term in terms], 1)


def draw_nucleus(
    grid: Grid, centromeres: np.ndarray, clustered: np.ndarray, width: np.ndarray, wild: np.ndarray
) -> Nucleus:
    """`centromeres` is (2, samples, chromosomes): two equal values, except on a fused chromosome.

    `clustered` is false on chromosomes that take no part in the cluster. Per sample, `width` is the
    peak's, in bins, and `wild` switches on what plants and animals add to a yeast-like map.
    """
    g, n = grid, grid.per_chromosome
    gapped = g.chance(np.where(wild, 0.6, 0.2)) & g.chance(0.93, n) & clustered
    half_gaps = gapped * g.log_uniform(0.15, 1.0) * (1 + g.chance(0.15) * g.uniform(0, 7)) * g.unit
    half_gaps = np.minimum(half_gaps * g.scatter(0.25, n), 0.2 * g.lengths)

    strength = np.where(wild, g.uniform(0.1, 0.75) * g.chance(0.85), g.uniform(0, 0.25) * g.chance(0.5))
    mix = g.uniform()
    activity = strength * np.tanh(mix * g.field(1.3) + (1 - mix) * g.field(4) + 0.4 * g.field(12)) * 1.4
    seen = coverage(g, centromeres[0], half_gaps, activity)

    first, second = (g.spread(centres) for centres in centromeres)
    # The arms differ a little in compaction, and the gap adds less distance than its length.
    tilt = g.spread(g.uniform(0, 0.2) * g.uniform(-1, 1, n))
    # The summit of the contacts is near the centromere, but not exactly on it.
    offset = g.parts - first + g.spread(g.uniform(-0.12, 0.12, n) * width * g.uniform())
    distance = np.minimum(
        np.abs(offset) + tilt * offset, np.abs(g.parts - second) + (first == second) * g.length
    )
    distance = np.maximum(distance - g.spread(half_gaps) * g.uniform(), np.float32(0.01))
    member = g.spread(clustered)

    texture = g.log_uniform(0.04, 0.35) * g.field(2.5)
    # Holocentric chromosomes often have active middles and silent ends, which must not pass for a cluster.
    middles = np.cos(2 * np.pi * g.middle / g.length) * g.uniform(0, 0.6) * g.chance(0.3) * wild
    exponents = [(activity, activity), (texture, texture), (middles, middles)]
    broad = wild & g.chance(0.3)
    exponents += _heterochromatin(g, first, member, broad)
    exponents += _arms(g, distance.mean(0), first, member, width, wild)
    floor = np.broadcast_to(g.log_uniform(0.15, 1), activity.shape)
    terms = [
        (floor, floor),
        *_peak(g, distance, seen, member, width, wild, broad),
        *_other_hubs(g, first, seen),
    ]
    return Nucleus(exponents, terms, seen)


def _heterochromatin(g: Grid, centre: np.ndarray, member: np.ndarray, broad: np.ndarray) -> list[Term]:
    """In many plants a wide, lopsided pericentromere is a compartment, and so are a few knobs on the arms."""
    n = g.per_chromosome
    reach = g.log_uniform(2, 11) * g.unit
    left, right = (g.spread(reach * g.scatter(0.35, n)) for _ in range(2))
    offset = g.middle - centre
    silent = member / (1 + np.square(np.square(offset / np.where(offset < 0, left, right))))
    knobs = g.bump(g.places(), reach / 2) * g.spread(g.chance(0.5 * g.uniform(), n)) * g.uniform(0.4, 1)
    silent = np.maximum(silent, knobs) * (1 + g.uniform(0, 0.3) * g.field(2))
    silent = (silent - silent.mean(1, keepdims=True)) * g.uniform(0.6, 1.4) * broad
    return [(silent, silent)]


def _arms(
    g: Grid, distance: np.ndarray, centre: np.ndarray, member: np.ndarray, width: np.ndarray, wild: np.ndarray
) -> list[Term]:
    """Loci at a like height above the cluster meet more: the X along the arms, and the depleted cross."""
    reach = g.log_uniform(1, 40) * g.unit
    absolute = np.log1p(distance / reach) / np.log1p(25 * g.unit / reach)
    arm = np.maximum(np.where(g.middle < centre, centre, g.length - centre), 4 * g.unit)
    relative = g.chance(0.3) * g.uniform()
    height = (1 - relative) * absolute + relative * np.minimum(distance / arm, 1.5)
    height = np.where(member, height, np.float32(0.8))
    stiffness = g.chance(0.9) * g.log_uniform(0.2, 12) / (1 + wild * g.uniform(0, 2))
    # A compact pericentromere also keeps away from the arms.
    height -= (
        g.chance(0.3) * g.uniform() / np.sqrt(stiffness + 1) * member / (1 + (distance / (1.3 * width)) ** 4)
    )
    ones, square = np.ones_like(height), -stiffness * height**2
    return [(square, ones), (ones, square), (2 * stiffness * height, height)]


def _peak(
    g: Grid,
    distance: np.ndarray,
    seen: np.ndarray,
    member: np.ndarray,
    width: np.ndarray,
    wild: np.ndarray,
    broad: np.ndarray,
) -> list[Term]:
    """Nested bumps make a cusp; one alone a Gaussian or, with steep sides, a square; a difference, a ring."""
    n = g.per_chromosome
    height = g.log_uniform(1.5, 60) / (1 + wild * g.uniform(0, 4) + broad * g.uniform(0, 30))
    steep = g.chance(np.where(wild, 0.3, 0.08))
    power = np.where(steep, g.uniform(2, 7), g.uniform(1, 2.2))
    widths = width * g.spread(g.scatter(np.where(wild, 0.35, 0.12) * g.uniform(0, 1.3), n))
    scaled = np.exp(np.clip(np.log(distance / widths) * power, -20, 20))
    share = g.spread(g.scatter(g.uniform(0, 0.35), n)) * member * np.sqrt(height)
    weights = seen + np.float32(1e-6)
    weights /= weights.sum(0)
    cusp = g.chance(0.8) & ~steep
    ring = ~cusp & g.chance(0.2)
    skirt = g.uniform(0.1, 0.6)
    terms = []
    for stretch, weight in [
        (np.where(ring, 0.75, 0.4).astype(np.float32), cusp * g.uniform(0, 1.2) - ring),
        (1, 1),
        (2.5, cusp * skirt),
    ]:
        bump = (decay(scaled * stretch**-power) * weights).sum(0) * share
        terms.append((bump * weight, bump))
    return terms


def _other_hubs(g: Grid, centre: np.ndarray, seen: np.ndarray) -> list[Term]:
    """Telomeres, a hub such as the nucleolus that only some chromosomes join, and collapsed repeats."""
    n = g.per_chromosome
    reach = g.log_uniform(0.25, 5) * g.unit
    # An end that was cut has no telomere, and one beside the centromere may be held away from the others.
    shortest_arm = g.chance(0.6) * g.unit
    ends = sum(
        decay(np.abs(g.middle - end) / reach) * g.spread(g.scatter(0.35, n)) * (arm > shortest_arm)
        for end, arm in [(np.float32(0), centre), (g.length, g.length - centre)]
    )
    joining = g.chance(0.3) * g.uniform(0.2, 0.7)
    inner = sum(g.bump(g.places(), reach) * g.spread(g.chance(joining, n)) for _ in range(2))
    telomeres = (ends + inner) * np.sqrt(g.chance(0.7) * g.log_uniform(0.3, 60))
    hub = g.bump(g.places(), g.log_uniform(0.4, 4) * g.unit) * g.spread(g.chance(g.uniform(0.05, 0.45), n))
    hub *= np.sqrt(g.chance(0.35) * g.log_uniform(0.5, 30))
    poorly_seen = seen.mean(0) < 0.3
    repeats = g.chance(g.log_uniform(0.001, 0.02) + poorly_seen * g.uniform(0, 0.3), g.per_bin)
    repeats = repeats * (g.chance(0.5) * g.log_uniform(0.5, 5))
    return [(telomeres, telomeres), (hub, hub), (repeats, repeats)]
