"""The evidence figure: the network's probability along each chromosome, and a close-up of each interval."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from blockformer.centromeres.result import Call, Evidence
from blockformer.report.figures import BLUE, GREY
from blockformer.report.marks import MARKS, label_rows, panel_title
from blockformer.report.tracks import cell_edges, interval
from blockformer.report.units import bp, unit_for

ROW_INCHES = 0.27
PEAK = 0.72
"""The height of a probability of 1, in rows."""

STEPS = 800
"""Points along the longest chromosome, whatever the number of cells."""


def draw_evidence(figure: Figure, calls: Sequence[Call], evidence: Mapping[str, Evidence]) -> None:
    figure.set_figheight(0.7 + ROW_INCHES * len(calls))
    whole, close = figure.subplots(1, 2, width_ratios=[2.6, 1])
    for axes in (whole, close):
        label_rows(axes, calls)
        axes.set_ylim(len(calls) - 0.5, -0.9)
    close.set_yticks([])
    _whole(whole, calls, evidence)
    _close_up(close, calls, evidence)


def _whole(axes: Axes, calls: Sequence[Call], evidence: Mapping[str, Evidence]) -> None:
    """Probability is summed over a window, which puts every row on the one scale from 0 to 1."""
    longest = max(call.length for call in calls)
    unit, name = unit_for(longest)
    reach = float(f"{max([longest / 100, *(cells.cell_size for cells in evidence.values())]):.1g}")
    for row, call in enumerate(calls):
        axes.plot([0, call.length / unit], [row, row], color=GREY, linewidth=0.5)
        if cells := evidence.get(call.chrom):
            at = np.linspace(0, call.length, 2 + STEPS * call.length // longest)
            edges, below = cell_edges(cells, call.length), np.append(0, np.cumsum(cells.probability))
            near = np.interp(at + reach, edges, below) - np.interp(at - reach, edges, below)
            axes.fill_between(at / unit, row, row - PEAK * near, color=BLUE, linewidth=0)
        _mark(axes, call, row, 0, unit)
    axes.set(xlim=np.array([-0.01, 1.03]) * longest / unit, xlabel=f"Position ({name})")
    right = 1.025 * longest / unit
    axes.plot([right, right], [0, -PEAK], color=GREY, linewidth=0.5, marker=1, markersize=2, mew=0.5)
    for height, text in ((0, "0"), (-PEAK, "1")):
        axes.annotate(text, (right, height), (3, 0), textcoords="offset points", va="center", size=6)
    panel_title(axes, "a", f"Probability of a centromere within {bp(reach)}")


def _close_up(axes: Axes, calls: Sequence[Call], evidence: Mapping[str, Evidence]) -> None:
    widths = [np.ptp(interval(call)) for call in calls if call.position is not None]
    cell_sizes = [cells.cell_size for cells in evidence.values()]
    reach = max(2 * float(np.median(widths or [0])), 6 * max(cell_sizes))
    # Wide intervals get room to end, unless that would shrink the others to dots.
    reach = float(np.clip(0.6 * max(widths, default=0), reach, 2 * reach))
    unit, name = unit_for(reach)
    for row, call in enumerate(calls):
        if call.position is not None:
            axes.axhline(row, color=GREY, linewidth=0.5)
            _mark(axes, call, row, call.position, unit)
            if cells := evidence.get(call.chrom):
                edges = cell_edges(cells, call.length) - call.position
                near = np.flatnonzero((edges[1:] > -reach) & (edges[:-1] < reach))
                if len(near) and cells.probability.max() > 0:
                    heights = row - PEAK * cells.probability[near] / cells.probability.max()
                    bounds = edges[near[0] : near[-1] + 2] / unit
                    axes.stairs(heights, bounds, baseline=row, fill=True, color=BLUE, alpha=0.45, linewidth=0)
        sure = "" if call.confidence is None or call.position is None else f" {call.confidence:.2f}"
        text = call.status.replace("_", " ") + sure
        axes.text(1.04, row, text, transform=axes.get_yaxis_transform(), va="center", size=6)
    axes.set(xlim=(-reach / unit, reach / unit), xlabel=f"Distance from the call ({name})")
    panel_title(axes, "b", "Close-up, with the 90% interval")


def _mark(axes: Axes, call: Call, row: int, origin: int, unit: int) -> None:
    """The position and its interval, just under the row's line."""
    if call.position is not None:
        mark, y = MARKS[call.status], row + 0.13
        axes.plot(np.subtract(interval(call), origin) / unit, [y, y], color=mark.colour, linewidth=1)
        axes.plot((call.position - origin) / unit, y, mark.shape, color=mark.colour, markersize=2.2)
