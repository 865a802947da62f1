"""Densities by round, accuracy and calibration: the paper's Figures 3, 12 and 13."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from blockformer.posterior.abc import gaussian_sums
from blockformer.posterior.accuracy import by_round
from blockformer.posterior.calibration import coverage
from blockformer.posterior.result import Marginal, Posterior, Weighted
from blockformer.report.figures import BLUE, GREY, ORANGE
from blockformer.report.units import unit_for

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_PANELS, COLUMNS = 48, 4
RANK_BARS = 10
LONGEST_LABEL = 24


def draw_densities(figure: "Figure", posterior: Posterior, annotated: dict[str, float]) -> None:
    shown = posterior.marginals[:MAX_PANELS]
    rows = -(-len(shown) // COLUMNS)
    figure.set_figheight(0.3 + 1.1 * rows)
    unit, name = unit_for(max(marginal.length for marginal in shown) // 10)
    for place, marginal in enumerate(shown, 1):
        _density_panel(
            figure.add_subplot(rows, COLUMNS, place), marginal, annotated.get(marginal.chrom), unit
        )
    figure.supxlabel(f"Position ({name})", fontsize=7)


def draw_accuracy(figure: "Figure", scores: pd.DataFrame, bin_size: int) -> None:
    figure.set_figheight(2.2)
    panels = {
        "error": ("Error of the mean (kb)", 1000),
        "mmd": ("Maximum mean discrepancy", 1),
        "wasserstein": ("Wasserstein-2 distance (kb)", 1000),
    }
    for axes, (column, (title, unit)) in zip(figure.subplots(1, 3), panels.items(), strict=True):
        each = scores.pivot(index="round", columns="chrom", values=column) / unit
        axes.plot(each.index, each.to_numpy(), ".-", color=GREY, alpha=0.5, linewidth=0.5, markersize=2)
        axes.plot(by_round(scores)[column] / unit, "o-", color=BLUE, linewidth=1.5, markersize=3)
        if unit > 1:
            axes.axhline(bin_size / unit, color="black", linestyle=":")
        axes.set(title=title, xlabel="Round", ylim=(0, None))
        axes.locator_params(axis="x", integer=True)


def draw_calibration(figure: "Figure", posterior: Posterior) -> None:
    figure.set_figheight(2.4)
    histogram, curve, each = figure.subplots(1, 3, width_ratios=[1, 1, 1.5])
    ranks = posterior.ranks()
    expected = len(ranks) / RANK_BARS
    histogram.hist(ranks, RANK_BARS, range=(0, 1), color=BLUE, rwidth=0.9)
    margin = _margin(1 / RANK_BARS, len(ranks)) * len(ranks)
    histogram.axhspan(max(expected - margin, 0), expected + margin, color=GREY, alpha=0.3, linewidth=0)
    histogram.set(title="Ranks", xlabel="Posterior mass below the truth", ylabel="Cases")

    levels = np.linspace(0, 1, 101)
    band = _margin(levels, len(ranks))
    curve.fill_between(levels, levels - band, levels + band, color=GREY, alpha=0.3, linewidth=0)
    curve.plot(levels, coverage(ranks, levels), color=BLUE)
    curve.set(title="Expected coverage", xlabel="Level of the interval", xlim=(0, 1), ylim=(0, 1))

    shown = [marginal for marginal in posterior.marginals if len(marginal.ranks)][:MAX_PANELS]
    margin = _margin(0.9, len(shown[0].ranks))
    each.axhspan(0.9 - margin, min(0.9 + margin, 1), color=GREY, alpha=0.3, linewidth=0)
    each.plot([coverage(marginal.ranks) for marginal in shown], "o", color=BLUE, markersize=3, clip_on=False)
    each.set_xticks(range(len(shown)), [marginal.chrom[:LONGEST_LABEL] for marginal in shown], rotation=90)
    each.set(title="Coverage of the 90% interval", ylim=(0, 1))


def _density_panel(axes: "Axes", marginal: Marginal, annotated: float | None, unit: int) -> None:
    low, high = marginal.rounds[-1].interval(0.96)
    if annotated is not None:
        low, high = min(low, annotated), max(high, annotated)
        axes.axvline(annotated / unit, color=ORANGE)
    at = np.linspace(max(2 * low - high, 0), min(2 * high - low, marginal.length), 400)
    for number, weighted in enumerate(marginal.rounds, 1):
        shade = (number / len(marginal.rounds)) ** 1.5
        axes.plot(at / unit, _density(weighted, at, marginal.length), color=BLUE, alpha=max(shade, 0.15))
    axes.set(title=marginal.chrom[:LONGEST_LABEL], yticks=[], ylim=(0, axes.dataLim.y1 * 1.1))
    axes.spines["left"].set_visible(False)
    axes.ticklabel_format(axis="x", useOffset=False, style="plain")
    axes.locator_params(axis="x", nbins=4)


def _density(weighted: Weighted, at: np.ndarray, length: int) -> np.ndarray:
    """A kernel estimate with Silverman's width, mirrored at the ends so that a flat posterior looks flat."""
    samples, weights = weighted
    scale = min(weighted.distance(weighted.mean), np.ptp(weighted.interval(0.5)) / 1.35)
    width = max(0.9 * scale * (weights @ weights) ** 0.2, at[1] - at[0])
    return sum(gaussian_sums(x, samples, weights, width) for x in (at, -at, 2 * length - at)) / np.array(
        width
    )


def _margin(share: float | np.ndarray, cases: int) -> np.ndarray:
    """Half of the range in which 95% of observed shares fall by chance."""
    return 1.96 * np.sqrt(share * (1 - share) / cases)
