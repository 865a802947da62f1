"""What a loop search returns."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

PILE_RADIUS = 10
VIEWS = 4
"""How many stretches of the map are kept for the report."""


class Loop(NamedTuple):
    """One row of the table. Each anchor is one bin wide, in 0-based bp, and centred on its estimate."""

    chrom1: str
    start1: int
    end1: int
    chrom2: str
    start2: int
    end2: int
    score: float


class View(NamedTuple):
    """A square on the diagonal, from `start` bp, that holds `loops` calls.

    `contacts` is its upper triangle, corrected for coverage, with NaN where nothing can be seen.
    """

    chrom: str
    start: int
    loops: int
    contacts: np.ndarray


@dataclass(frozen=True)
class Loops:
    """The loops of one or more sequences, in the map's order.

    `pile` (2, side, side) holds, around the loops, the sum of observed over expected and how many pixels
    that sum has.
    """

    loops: list[Loop]
    pile: np.ndarray
    views: list[View]

    @classmethod
    def joined(cls, parts: Iterable["Loops"]) -> "Loops":
        loops: list[Loop] = []
        views: list[View] = []
        pile = np.zeros((2, 2 * PILE_RADIUS + 1, 2 * PILE_RADIUS + 1))
        for part in parts:
            loops += part.loops
            pile += part.pile
            views = sorted(views + part.views, key=lambda view: (-view.loops, -len(view.contacts)))[:VIEWS]
        return cls(loops, pile, views)

    def table(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.loops, columns=Loop._fields).astype(Loop.__annotations__)
