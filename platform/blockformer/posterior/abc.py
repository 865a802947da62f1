"""SMC-ABC: the paper's Algorithms 2 and 3, which differ only in their summary."""

from dataclasses import dataclass

import numpy as np

from blockformer.errors import InputError
from blockformer.posterior.problem import Draws, Problem, Round
from blockformer.posterior.settings import AbcSettings

NARROWEST_KERNEL = 0.01
"""In bins. Particles that all coincide would otherwise give a kernel of no width."""
MISS = 0.1
"""An estimate this share of the chromosome away chose another peak. Its particle is not moved with it."""


@dataclass(frozen=True)
class Abc:
    """A round's `state` is its accepted particles, before any adjustment."""

    settings: AbcSettings

    @property
    def rounds(self) -> int:
        return self.settings.rounds

    def propose(self, problem: Problem, past: list[Round], rng: np.random.Generator) -> np.ndarray:
        """From the prior, and later from the weighted particles, perturbed.

        A draw outside the chromosome is made again from the start. The paper puts it back on its
        particle, but then the proposal is not the mixture that the weights divide by.
        """
        count = self.settings.simulations
        if not past:
            return rng.uniform(0, problem.length, count)
        theta = np.empty(0)
        while len(theta) < count:
            drawn = rng.normal(rng.choice(past[-1].state, count, p=past[-1].weights), self._kernel(past[-1]))
            theta = np.append(theta, drawn[(drawn >= 0) & (drawn <= problem.length)])
        return theta[:count]

    def update(self, problem: Problem, past: list[Round], draws: Draws, seed: tuple[int, ...]) -> Round:
        kept = np.argsort(draws.distance[:, 0], kind="stable")[: self.settings.particles]
        if not np.isfinite(draws.distance[kept]).all():
            raise InputError("Too few simulations have a finite summary. Choose another model.")
        particles = samples = draws.theta[kept]
        # The prior is flat, so a weight is one over the proposal's density.
        weights = 1 / self._density(particles, past[-1]) if past else np.ones(len(kept))
        if self.settings.adjust and problem.located:
            samples = _adjusted(problem, particles, draws.estimate[kept])
        return Round(*draws, samples, weights / weights.sum(), particles)

    def _kernel(self, last: Round) -> float:
        variance = np.cov(last.state, aweights=last.weights, ddof=0)
        return self.settings.kernel or max(float(np.sqrt(2 * variance)), NARROWEST_KERNEL)

    def _density(self, theta: np.ndarray, last: Round) -> np.ndarray:
        """Of the proposal, up to a factor."""
        return np.maximum(gaussian_sums(theta, last.state, last.weights, self._kernel(last)), 1e-200)


def gaussian_sums(at: np.ndarray, centres: np.ndarray, weights: np.ndarray, width: float) -> np.ndarray:
    """The weighted sum of Gaussians of height 1 on `centres`, at each of `at`.

    Above 4,096 centres they are pooled on a grid 200 times finer than `width`, which keeps the cost linear.
    """
    if len(centres) > 4096:
        cells, members = np.unique(np.round(centres / width * 200), return_inverse=True)
        centres, weights = cells * width / 200, np.bincount(members, weights)
    parts = np.array_split(at, -(-len(at) // 256))
    return np.concatenate(
        [np.exp(-0.5 * ((part[:, None] - centres) / width) ** 2) @ weights for part in parts]
    )


def _adjusted(problem: Problem, particles: np.ndarray, estimates: np.ndarray) -> np.ndarray:
    """Each simulation's error, in units of its spread, carried over to the observed estimate.

    This takes out the width that the tolerance adds, so far more particles can be kept.
    """
    position, spread = problem.observed[0]
    errors = particles - estimates[:, 0]
    scaled = errors * spread / estimates[:, 1]
    mirrored = problem.length - np.abs((position + scaled) % (2 * problem.length) - problem.length)
    missed = np.minimum(np.abs(errors), np.abs(scaled)) > MISS * problem.length
    return np.where(missed, particles, mirrored)
