"""Rows of Poisson counts."""

from typing import Literal

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from blockformer.settings import Settings
from blockformer.simulation.batch import Batch


class CountSimulator(Settings):
    kind: Literal["counts"] = "counts"
    blocks: tuple[PositiveInt, ...] = (1, 2, 3, 4, 5, 7, 9, 12, 15, 23)
    bins: tuple[PositiveInt, PositiveInt] = (4, 72)
    depth: tuple[PositiveFloat, PositiveFloat] = (0.05, 1000.0)
    peak_width: tuple[PositiveFloat, PositiveFloat] = (0.2, 6.0)

    def simulate(self, rng: np.random.Generator, samples: int) -> Batch:
        lengths = rng.uniform(*self.bins, rng.choice(self.blocks) + 1)
        return self.rows(rng, lengths, rng.uniform(0, lengths, (samples, len(lengths))))

    def rows(self, rng, lengths, centromeres, *, bias=None, depth=None) -> Batch:
        n, sizes = len(centromeres), np.ceil(lengths).astype(int)
        h = sizes[0]
        d = np.abs(np.concatenate([np.arange(s) + 0.5 for s in sizes]) - np.repeat(centromeres, sizes, 1))
        level = np.exp(rng.uniform(*np.log(self.depth), (n, 1))) if depth is None else np.full((n, 1), depth)
        b = np.ones_like(d) * (1 if bias is None else bias)
        w = np.exp(rng.uniform(*np.log(self.peak_width), (n, 1, 1)))
        rate = 1 + 15 * (1 + np.hypot(d[:, :h, None], d[:, None, h:]) / w) ** -2.5
        arrays = {
            "values": rng.poisson(rate * level[:, None] * b[:, :h, None] * b[:, None, h:]),
            "row_bias": b[:, :h],
            "column_bias": b[:, h:],
            "level": level * np.ones_like(b[:, h:]),
            "extent": np.full(n, lengths[0]),
            "target": centromeres[:, 0],
        }
        return Batch({k: v.astype(np.float32) for k, v in arrays.items()}, tuple(sizes[1:].tolist()))
