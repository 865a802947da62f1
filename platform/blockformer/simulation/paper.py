"""The paper's simulator: Algorithm 1, on the random genomes of Appendix D."""

from typing import Literal

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from blockformer.settings import Settings
from blockformer.simulation.batch import Batch


class PaperSimulator(Settings):
    """A Gaussian spot, Gaussian noise and a cross of zeros in every trans block."""

    kind: Literal["paper"] = "paper"
    bin_size: PositiveInt = 32_000
    blocks: tuple[PositiveInt, ...] = Field(default=(1, 2, 3, 4, 5, 6, 7, 8, 9), min_length=1)
    """A batch has one of these numbers of blocks."""
    length: tuple[PositiveInt, PositiveInt] = (200_000, 2_000_000)
    """Range of the chromosome lengths, in bp."""
    spot_variance: tuple[PositiveFloat, PositiveFloat] = (0.1, 10.0)
    """Range of sigma squared, in bins squared."""
    noise: float = Field(default=0.05, ge=0)
    """Mean and standard deviation of the noise, as a share of a block's maximum."""

    def simulate(self, rng: np.random.Generator, samples: int) -> Batch:
        """Rows of one random genome, each with its own centromeres."""
        lengths = rng.integers(*self.length, size=rng.choice(self.blocks) + 1, endpoint=True)
        return self.rows(rng, lengths, rng.uniform(1, lengths - 1, (samples, len(lengths))))

    def rows(self, rng: np.random.Generator, lengths: np.ndarray, centromeres: np.ndarray) -> Batch:
        """The first chromosome against the others; `lengths` (n,) and `centromeres` (samples, n) in bp."""
        samples = len(centromeres)
        sizes = np.maximum(lengths // self.bin_size, 1)
        starts = np.cumsum(sizes) - sizes
        centres = (centromeres / self.bin_size).astype(np.float32)
        variance = rng.uniform(*self.spot_variance, (samples, 1)).astype(np.float32)
        intensity = rng.integers(1, 1000, (samples, 1), endpoint=True).astype(np.float32)

        middles = (np.arange(sizes.sum()) - np.repeat(starts, sizes) + 0.5).astype(np.float32)
        offset = middles - np.repeat(centres, sizes, axis=1)
        # The spot, the noise level and the cross are each a row factor times a column factor.
        spot = np.exp(-np.minimum(offset**2 / (2 * variance), 30)) * np.sqrt(
            intensity / (2 * np.pi * variance)
        )
        level = np.repeat(np.maximum.reduceat(spot, starts, axis=1), sizes, axis=1) * self.noise**0.5
        outside_cross = np.abs(offset) > np.sqrt(variance) / 2
        spot, level = spot * outside_cross, level * outside_cross

        height = sizes[0]
        values = rng.standard_normal((samples, height, sizes[1:].sum()), np.float32)
        values += 1
        values *= level[:, :height, None]
        values *= level[:, None, height:]
        values += spot[:, :height, None] * spot[:, None, height:]
        extent = np.full(samples, lengths[0] / self.bin_size, np.float32)
        return Batch({"values": values, "extent": extent, "target": centres[:, 0]}, tuple(sizes[1:].tolist()))
