"""How contacts depend on the distance from the centromere, and how far real maps stray from that.

One thing is assumed: the dependence is the same on both arms and on every chromosome. It is a polynomial
whose coefficients are fitted. Real arms are only roughly alike, so the misfit is part of the noise model,
as a smooth random field. A deep map then relies on the cusp itself, and a shallow one on the whole peak.
"""

from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from blockformer.centromeres.rings import RINGS, Rings

DEGREE = 3
RIDGE = np.array([0.01, 0.1, 2.0, 10.0])
"""Prior precision of each degree's coefficients: a peak may be high, but does not wiggle."""
KNEE, REACH = 0.35, 4.5
"""Distance is linear up to the knee and logarithmic up to the reach, both in peak widths."""
BLUR_BINS, BLUR_WIDTHS = 0.5, 0.25
"""The cusp is rounded off by the bins, and by this share of its own width."""


class Misfit(NamedTuple):
    """Standard deviations of log contacts about the model."""

    smooth: float
    length: float
    """Over which the smooth part varies, in peak widths."""
    rough: float


TRANS_MISFIT, CIS_MISFIT = Misfit(0.3, 3.2, 0.06), Misfit(0.5, 1.6, 0.04)
BIAS_ERROR, HEIGHT_SCATTER = 0.1, 0.15


class Table:
    """Counts (n, cells) whose log mean is `log(exposure) + design @ shape`."""

    counts: np.ndarray
    exposure: np.ndarray
    covariance: np.ndarray
    ridge: np.ndarray

    def __init__(self, rings: Rings, width: float, bin_size: int) -> None:
        self.rings, self.width = rings, width
        self.blur = np.hypot(BLUR_BINS * bin_size, BLUR_WIDTHS * width)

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


class TransTable(Table):
    """The inner rings against each class of the partners' rings, with a profile for each class."""

    INNER = slice(2, RINGS - 2)

    def __init__(self, rings: Rings, width: float, bin_size: int) -> None:
        super().__init__(rings, width, bin_size)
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


class CisTable(Table):
    """Pairs of a chromosome's own rings: distance decay, the depleted cross and the fold of the arms."""

    FIRST, SECOND = np.add(np.triu_indices(RINGS - 2, 3), 1)
    LOW, HIGH = np.hstack([np.triu_indices(DEGREE + 1), np.add(np.triu_indices(DEGREE + 1), DEGREE + 1)])

    def __init__(self, rings: Rings, width: float, bin_size: int) -> None:
        super().__init__(rings, width, bin_size)
        a, b = self.FIRST, self.SECOND
        exposure = rings.bias[:, a] * rings.bias[:, b]
        self.counts = rings.cis[:, a, b] * (exposure > 0)
        separation = np.log(np.maximum(rings.centres[:, b] - rings.centres[:, a], self.blur) / (2 * width))
        self.decay = np.stack([separation, separation**2], 2)
        exposure *= np.exp(-separation)
        self.exposure = (
            exposure * self.counts.sum(1, keepdims=True) / (exposure.sum(1, keepdims=True) + 1e-30)
        )
        stiffness = np.tile(np.maximum(RIDGE, 1), 2)
        self.ridge = np.concatenate([stiffness[self.LOW] * stiffness[self.HIGH], [1, 10]])
        smooth = self._smooth(CIS_MISFIT)
        member = np.eye(RINGS)[a] + np.eye(RINGS)[b]
        self.covariance = (
            CIS_MISFIT.smooth**2 * smooth.take(a, 2).take(a, 1) * smooth.take(b, 2).take(b, 1)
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
        values = np.concatenate([powers, powers * side], 2)
        slopes = np.concatenate([slopes, slopes * side + powers * side_slope], 2)
        low, high = values[..., self.LOW], values[..., self.HIGH]
        slope = self._paired(slopes[..., self.LOW], high) + self._paired(low, slopes[..., self.HIGH])
        return np.concatenate([self._paired(low, high), self.decay], 2), np.concatenate(
            [slope, 0 * self.decay], 2
        )

    def _paired(self, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        """Products of two terms per ring, made symmetric in the two rings of each cell."""
        a, b = self.FIRST, self.SECOND
        return (one.take(a, 1) * other.take(b, 1) + other.take(a, 1) * one.take(b, 1)) / 2
