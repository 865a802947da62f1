"""The joint fit of all positions to the counts around them.

This is generalised least squares on Poisson means, by Gauss-Newton with analytic gradients. Each table's
shape is solved out at every step, so only the positions couple the tables.
"""

from collections.abc import Sequence

import numpy as np

from blockformer.centromeres.profiles import Table

WARM_UP = 4
STEPS = (1.0, 0.8, 0.6, 0.5)
"""The share of each Gauss-Newton step that is taken. At a cusp, full steps swing from side to side."""
BRIGHTEST = 4.0
"""Once a cell is well sampled, counts above this many times its mean are an artefact."""


def fit_positions(
    tables: Sequence[Table], starts: np.ndarray, spreads: np.ndarray, trusted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Positions and their standard deviations, under Gaussian priors (`starts`, `spreads`). All in bp.

    Chromosomes that are not `trusted` to hold a centromere keep their prior.
    """
    fits = [_Fit(table, starts, trusted) for table in tables]
    positions, stride = starts.copy(), tables[0].width / 2
    for share in STEPS:
        information, score = np.diag(spreads**-2.0), (starts - positions) / spreads**2
        for fit in fits:
            more_information, more_score = fit.linearise(positions)
            information, score = information + more_information, score + more_score
        step = np.clip(np.linalg.solve(information, score) * share, -stride, stride)
        positions += step
        for fit in fits:
            fit.follow(step)
    return positions, np.sqrt(np.linalg.inv(information).diagonal())


class _Fit:
    """One table's shape coefficients, and what the table says about the positions given them."""

    def __init__(self, table: Table, positions: np.ndarray, trusted: np.ndarray) -> None:
        self.table = table
        self.used = trusted[:, None] & (table.exposure > 0)
        design, _ = table.design(positions)
        flat = design.reshape(-1, design.shape[2])
        # A plain log-linear fit gives each cell's mean, which sets its counting noise from then on.
        mean = table.counts + 0.5 * table.exposure + 1e-12
        for _ in range(WARM_UP):
            weighted = flat.T * (self.used / (1 / mean + 0.05)).ravel()
            working = np.log(mean / (table.exposure + 1e-30)) + np.minimum(table.counts / mean, BRIGHTEST) - 1
            self.shape = np.linalg.solve(weighted @ flat + np.diag(table.ridge), weighted @ working.ravel())
            mean = self._mean(design)
        self.scale = np.sqrt(mean)
        # Scaled to unit counting noise, the covariance is well conditioned whatever the depth.
        scaled = table.covariance * self.scale[:, :, None] * self.scale[:, None, :] + np.eye(mean.shape[1])
        self.precision = np.linalg.inv(scaled)

    def _mean(self, design: np.ndarray) -> np.ndarray:
        return self.table.exposure * np.exp(np.clip(design @ self.shape, -20, 20)) + 1e-12

    def linearise(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The information (n, n) and score (n,) of the positions, with the shape solved out."""
        design, slopes = self.table.design(positions)
        mean = self._mean(design)
        residual = np.minimum(self.table.counts, BRIGHTEST * (mean + 1)) / mean - 1
        columns = np.concatenate([design, (slopes @ self.shape)[..., None], residual[..., None]], 2)
        columns *= (self.used * mean / self.scale)[..., None]
        products = columns.mT @ self.precision @ columns
        ridge, mixed = self.table.ridge, products[:, :-2, -2].T
        shape_score = products[:, :-2, -1].sum(0) - ridge * self.shape
        shape_information = products[:, :-2, :-2].sum(0) + np.diag(ridge)
        solved = np.linalg.solve(shape_information, np.column_stack([mixed, shape_score]))
        self._coupling, self._alone = solved[:, :-1], solved[:, -1]
        # A table that fits worse than its noise model allows is believed that much less.
        excess = max((products[:, -1, -1].sum() - shape_score @ self._alone) / max(self.used.sum(), 1), 1)
        information = np.diag(products[:, -2, -2]) - mixed.T @ self._coupling
        return information / excess, (products[:, -2, -1] - mixed.T @ self._alone) / excess

    def follow(self, step: np.ndarray) -> None:
        """Move the shape to its best value, given that step of the positions."""
        self.shape = self.shape + self._alone - self._coupling @ step
