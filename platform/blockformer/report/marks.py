"""How the centromere figures show a status, a chromosome's name and a panel's title."""

from collections.abc import Sequence
from typing import NamedTuple

from matplotlib.axes import Axes

from blockformer.centromeres.result import Call
from blockformer.report.figures import ORANGE

INK = "#1d2330"
MAX_LABEL = 16


class Mark(NamedTuple):
    colour: str
    shape: str


MARKS = {"called": Mark(INK, "o"), "uncertain": Mark(ORANGE, "D")}
"""The shapes differ too, for print in grey."""


def label(name: str) -> str:
    """A long name loses its middle; accessions and scaffolds mostly differ at the end."""
    return name if len(name) <= MAX_LABEL else f"{name[:4]}…{name[5 - MAX_LABEL :]}"


def label_rows(axes: Axes, calls: Sequence[Call]) -> None:
    """One row for each chromosome, at y = 0, 1, ... from the top down."""
    axes.set_yticks(range(len(calls)), [label(call.chrom) for call in calls])
    axes.set_ylim(len(calls) - 0.3, -0.7)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)


def panel_title(axes: Axes, letter: str, text: str, pad: float = 5) -> None:
    axes.set_title(text, loc="left", y=1, pad=pad)
    axes.annotate(
        letter, (0, 1), (-4, pad), "axes fraction", "offset points", ha="right", size=9, weight="bold"
    )
