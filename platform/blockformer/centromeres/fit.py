"""The joint fit of all positions to the counts around them.

It assumes one thing: contacts depend on the distance from the centromere in the same way on both arms
and on every chromosome. That dependence is a polynomial, fitted along with the positions. Real arms are
only roughly alike, so the misfit is part of the noise model, as a smooth random field. A deep map then
relies on the cusp itself, and a shallow one on the whole peak. The estimate is generalised least squares
on Poisson means (a generalised estimating equation), by Gauss-Newton with analytic gradients.
"""

from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from blockformer.centromeres.rings import RINGS, Rings

DEGREE = 3
RIDGE = np.array([0.01, 0.1, 2.0, 10.0])
"""Prior precision of each degree's coefficients: a peak may be high, but does not wiggle."""
KNEE, REACH = 0.6, 4.5
"""Distance is linear up to the knee and logarithmic up to the reach, both in peak widths."""
WARM_UP, ROUNDS = 4, 6


class Misfit(NamedTuple):
    """Standard deviations of log contacts about the model."""

    smooth: float
    length: float
    """Over which the smooth part varies, in peak widths."""
    rough: float


TRANS_MISFIT, CIS_MISFIT = Misfit(0.3, 3.0, 0.02), Misfit(0.3, 1.3, 0.1)
BIAS_ERROR, HEIGHT_SCATTER = 0.1, 0.15


class _Table:
    """Counts (n, cells) whose log mean is `log(exposure) + design @ shape`."""

    counts: np.ndarray
    exposure: np.ndarray
    covariance: np.ndarray
    ridge: np.ndarray

    def __init__(self, rings: Rings, width: float, blur: float) -> None:
        self.rings, self.width, self.blur = rings, width, blur

    def design(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(n, cells, coefficients), and its derivative by the chromosome's position."""
        raise NotImplementedError

    def _powers(self, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Legendre polynomials of the warped distance, and their derivatives by the position."""
        distance, knee, span = np.hypot(offsets, self.blur), KNEE * self.width, np.log1p(REACH / KNEE) / 2
        powers = legendre.legvander(np.log1p(distance / knee) / span - 1, DEGREE)
        slope = -offsets / distance / (knee + distance) / span
        return powers, powers[..., :-1] @ legendre.legder(np.eye(DEGREE + 1)) * slope[..., None]

    def _smooth(self, misfit: Misfit) -> np.ndarray:
        """The correlation of the smooth misfit between rings: (n, RINGS, RINGS)."""
        centres = self.rings.centres / (misfit.length * self.width)
        return np.exp(-0.5 * (centres[:, :, None] - centres[:, None, :]) ** 2)

    def _bias_variance(self) -> np.ndarray:
        """Coverage far from the usual is measured less well."""
        return BIAS_ERROR**2 + (0.2 * np.log(self.rings.density + 1e-3)) ** 2


class _Trans(_Table):
    """The inner rings against each class of the partners' rings, with a profile for each class."""

    INNER = slice(2, RINGS - 2)

    def __init__(self, rings: Rings, width: float, blur: float) -> None:
        super().__init__(rings, width, blur)
        n, rows, classes = rings.trans[:, self.INNER].shape
        self.counts, self.exposure = (a[:, self.INNER].reshape(n, -1) for a in (rings.trans, rings.exposure))
        self.ridge = np.tile(RIDGE, classes)
        alike = np.exp(-np.abs(np.subtract.outer(np.arange(classes), np.arange(classes))) / 2)
        smooth = self._smooth(TRANS_MISFIT)[:, self.INNER, self.INNER]
        by_row = BIAS_ERROR**2 * smooth + self._bias_variance()[:, self.INNER, None] * np.eye(rows)
        self.covariance = (
            np.kron(by_row, np.ones_like(alike))
            + np.kron(TRANS_MISFIT.smooth**2 * smooth + HEIGHT_SCATTER**2, alike)
            + TRANS_MISFIT.rough**2 * np.eye(rows * classes)
        )

    def design(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        classes = np.eye(self.rings.trans.shape[2])[:, :, None]
        powers, slopes = self._powers(self.rings.centres[:, self.INNER] - positions[:, None])
        shape = (*self.counts.shape, -1)
        return (powers[:, :, None, None] * classes).reshape(shape), (
            slopes[:, :, None, None] * classes
        ).reshape(shape)


class _Cis(_Table):
    """Pairs of a chromosome's own rings: distance decay, the depleted cross and the fold of the arms."""

    FIRST, SECOND = np.add(np.triu_indices(RINGS - 2, 2), 1)
    LOW, HIGH = np.triu_indices(DEGREE + 1)

    def __init__(self, rings: Rings, width: float, blur: float) -> None:
        super().__init__(rings, width, blur)
        a, b = self.FIRST, self.SECOND
        exposure = rings.bias[:, a] * rings.bias[:, b]
        self.counts = rings.cis[:, a, b] * (exposure > 0)
        separation = np.log(np.maximum(rings.centres[:, b] - rings.centres[:, a], blur) / (2 * width))
        self.decay = np.stack([separation, separation**2], 2)
        exposure *= np.exp(-separation)
        self.exposure = (
            exposure * self.counts.sum(1, keepdims=True) / (exposure.sum(1, keepdims=True) + 1e-30)
        )
        pairs = np.maximum(RIDGE[self.HIGH], 1) * np.maximum(RIDGE[self.LOW], 1)
        self.ridge = np.concatenate([pairs, pairs, [1, 10]])
        smooth = self._smooth(CIS_MISFIT)
        member = np.eye(RINGS)[a] + np.eye(RINGS)[b]
        self.covariance = (
            CIS_MISFIT.smooth**2 * smooth[:, a][:, :, a] * smooth[:, b][:, :, b]
            + (member * self._bias_variance()[:, None]) @ member.T
            + CIS_MISFIT.rough**2 * np.eye(len(a))
            + HEIGHT_SCATTER**2
        )

    def design(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        offsets = self.rings.centres - positions[:, None]
        powers, slopes = self._powers(offsets)
        soft = np.hypot(offsets, 2 * self.blur)[..., None]
        side, side_slope = offsets[..., None] / soft, -((2 * self.blur) ** 2) / soft**3
        # The signed terms tell a pair on one arm from a pair that spans the centromere.
        parts = [(powers, slopes), (powers * side, slopes * side + powers * side_slope)]
        design = [self._paired(value, value) for value, _ in parts]
        slope = [self._paired(value, slope) + self._paired(slope, value) for value, slope in parts]
        return np.concatenate([*design, self.decay], 2), np.concatenate([*slope, 0 * self.decay], 2)

    def _paired(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        first, second = first[:, self.FIRST], second[:, self.SECOND]
        return (
            first[..., self.LOW] * second[..., self.HIGH] + first[..., self.HIGH] * second[..., self.LOW]
        ) / 2


def fit_positions(
    rings: Rings, starts: np.ndarray, spreads: np.ndarray, weights: np.ndarray, width: float, bin_size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Positions and their standard deviations, under Gaussian priors (`starts`, `spreads`). All in bp.

    `weights`, from 0 to 1, is how far each chromosome's counts are believed to hold a centromere.
    """
    blur = np.hypot(bin_size / 2, width / 10)
    fits = [_Fit(table(rings, width, blur), starts, weights) for table in (_Trans, _Cis)]
    positions, n = starts.copy(), len(starts)
    for turn in range(ROUNDS):
        information, score = np.diag(spreads**-2.0), (starts - positions) / spreads**2
        for fit in fits:
            more_information, more_score = fit.linearise(positions)
            information, score = information + more_information, score + more_score
        step = np.linalg.solve(information, score) * (1 if turn < ROUNDS / 2 else 0.6)
        step = np.clip(step, -width / 2, width / 2)
        positions += step
        for fit in fits:
            fit.follow(step)
    return positions, np.sqrt(np.linalg.solve(information, np.eye(n)).diagonal())


class _Fit:
    """One table's shape coefficients, and what the table says about the positions given them."""

    def __init__(self, table: _Table, positions: np.ndarray, weights: np.ndarray) -> None:
        self.table, self.weights = table, weights[:, None]
        design, _ = table.design(positions)
        flat = design.reshape(-1, design.shape[2])
        # A plain log-linear fit gives the means, and so the counting noise, of each cell.
        mean = table.counts + 0.5 * table.exposure + 1e-12
        for _ in range(WARM_UP):
            weight = (self.weights * (table.exposure > 0) / (1 / mean + 0.05)).ravel()
            working = np.log(mean / (table.exposure + 1e-30)) + np.minimum(table.counts / mean - 1, 3)
            self.shape = np.linalg.solve(
                flat.T * weight @ flat + np.diag(table.ridge), flat.T @ (weight * working.ravel())
            )
            mean = self._mean(design)
        self.precision = np.linalg.inv(table.covariance + np.eye(mean.shape[1]) / mean[:, :, None])
        self.precision *= weights[:, None, None]

    def _mean(self, design: np.ndarray) -> np.ndarray:
        return self.table.exposure * np.exp(np.clip(design @ self.shape, -20, 20)) + 1e-12

    def linearise(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The information (n, n) and score (n,) of the positions, with the shape solved out."""
        design, slopes = self.table.design(positions)
        mean = self._mean(design)
        residual = self.table.counts / mean - 1
        residual = np.where(mean > 3, np.minimum(residual, 3), residual)
        columns = np.concatenate([design, (slopes @ self.shape)[..., None], residual[..., None]], 2)
        products = columns.mT @ self.precision @ columns
        ridge = self.table.ridge
        mixed = products[:, :-2, -2].T
        shape_score = products[:, :-2, -1].sum(0) - ridge * self.shape
        solved = np.linalg.solve(
            products[:, :-2, :-2].sum(0) + np.diag(ridge), np.column_stack([mixed, shape_score])
        )
        self._coupling, self._alone = solved[:, :-1], solved[:, -1]
        # A table that fits worse than its noise model allows is believed that much less.
        cells = (self.weights * (self.table.exposure > 0)).sum()
        excess = max((products[:, -1, -1].sum() - shape_score @ self._alone) / max(cells, 1), 1)
        information = np.diag(products[:, -2, -2]) - mixed.T @ self._coupling
        return information / excess, (products[:, -2, -1] - mixed.T @ self._alone) / excess

    def follow(self, step: np.ndarray) -> None:
        """Move the shape to its best value, given that step of the positions."""
        self.shape = self.shape + self._alone - self._coupling @ step
