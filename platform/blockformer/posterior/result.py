"""What posterior estimation returns. Positions are 0-based bp."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from blockformer.posterior.problem import quantiles


class Weighted(NamedTuple):
    """Samples of a position, with weights that sum to 1."""

    samples: np.ndarray
    weights: np.ndarray

    @property
    def mean(self) -> float:
        return float(self.weights @ self.samples)

    def distance(self, position: float) -> float:
        """The root mean square distance to a point, which is also the Wasserstein-2 distance to it."""
        return float(np.sqrt(self.weights @ (self.samples - position) ** 2))

    def interval(self, level: float = 0.9) -> np.ndarray:
        return quantiles(*self, [(1 - level) / 2, (1 + level) / 2])


class Marginal(NamedTuple):
    """One chromosome's posterior after each round. With no signal, every round is the prior."""

    chrom: str
    length: int
    rounds: list[Weighted]
    note: str
    ranks: np.ndarray
    """From `calibrate`; empty without it."""


@dataclass(frozen=True)
class Posterior:
    marginals: list[Marginal]
    bin_size: int
    settings: dict[str, Any]
    """What decided the result, ready for JSON."""
    key: str
    """A digest of the map, the model and the settings."""

    def table(self) -> pd.DataFrame:
        """The last round. `low` and `high` bound its central 90%."""
        rows = []
        for marginal in self.marginals:
            last = marginal.rounds[-1]
            figures = (last.mean, last.distance(last.mean), *last.interval())
            rows.append((marginal.chrom, *map(round, figures), marginal.note))
        return pd.DataFrame(rows, columns=["chrom", "mean", "sd", "low", "high", "note"])

    def samples(self) -> pd.DataFrame:
        """The weights of each chromosome and round sum to 1. Rounds count from 1."""
        return pd.concat(
            [
                pd.DataFrame(
                    {"chrom": marginal.chrom, "round": number, "position": samples, "weight": weights}
                )
                for marginal in self.marginals
                for number, (samples, weights) in enumerate(marginal.rounds, 1)
            ],
            ignore_index=True,
        )

    def ranks(self) -> np.ndarray:
        return np.concatenate([marginal.ranks for marginal in self.marginals])
