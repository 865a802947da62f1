"""What a row of blocks is reduced to before it is compared: functions from a `Batch` to (samples, d)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from blockformer.centromeres.paper_estimate import estimate
from blockformer.model.base import Inputs, Network
from blockformer.model.heads import CELLS_PER_BIN, RowHead
from blockformer.simulation.batch import Batch
from blockformer.simulation.matched import GenomeSimulator

Summary = Callable[[Batch], np.ndarray]
PIXELS_AT_A_TIME = 150_000
"""A larger batch leaves the processor's cache, and is slower."""


def pearson(batch: Batch) -> np.ndarray:
    """The blocks, standardised so that the squared distance of two rows is 2 - 2 x their mean correlation.

    Counts are first divided by the coverage, or every simulation would correlate through that alone.
    """
    values = batch.arrays["values"]
    if "row_bias" in batch.arrays:
        expected = batch.arrays["row_bias"][:, :, None] * batch.arrays["column_expected"][:, None, :]
        values = (values + 0.5) / (expected + 0.5)
    blocks = []
    for block in np.split(values, np.cumsum(batch.widths)[:-1], axis=2):
        centred = (block - block.mean((1, 2), keepdims=True)).reshape(len(batch), -1)
        blocks.append(centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-30))
    return np.concatenate(blocks, 1) / len(blocks) ** 0.5


@torch.inference_mode()
def located(network: Network, batch: Batch) -> np.ndarray:
    """A network's position, and the mean distance of its own distribution from there, or 1 if it has none.

    With the spread, a clear peak is compared with clear peaks, and not with all that give the same position.
    """
    inputs = Inputs.of(batch)
    output = network(inputs)
    position = network.head.positions(output, inputs)
    spread = torch.ones_like(position)
    if isinstance(network.head, RowHead):
        mass = output[:, :-1].softmax(1)
        away = (torch.arange(mass.shape[1]) + 0.5) / CELLS_PER_BIN - position[:, None]
        # The second term is for the places within a cell.
        spread = (mass * (away**2 + (0.25 / CELLS_PER_BIN) ** 2).sqrt()).sum(1)
    return torch.stack([position, spread], 1).numpy()


def located_by_sets(network: Network, batch: Batch) -> np.ndarray:
    """The paper's: the mean over 10 random sets of 2 blocks, which are the same for every row."""
    return np.stack([estimate(network, batch), np.ones(len(batch))], 1)


@dataclass(frozen=True)
class SimulatedSummaries:
    """The `simulate` of a `Problem`: rows of one chromosome, summarised."""

    simulator: GenomeSimulator
    index: int
    summary: Summary

    def __call__(self, rng: np.random.Generator, theta: np.ndarray) -> np.ndarray:
        height, width = self.simulator.shapes()[self.index]
        parts = np.array_split(theta, min(-(-len(theta) * height * width // PIXELS_AT_A_TIME), len(theta)))
        return np.concatenate([self.summary(self.simulator.rows(self.index, rng, part)) for part in parts])
