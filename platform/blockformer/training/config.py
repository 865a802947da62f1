"""Everything that decides a trained model's weights."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from blockformer.model.store import ModelConfig
from blockformer.settings import Settings
from blockformer.simulation.batch import Batch
from blockformer.simulation.cis import CisSimulator
from blockformer.simulation.counts import CountSimulator
from blockformer.simulation.matched import GenomeSimulator
from blockformer.simulation.paper import PaperSimulator

Simulator = Annotated[
    CountSimulator | PaperSimulator | CisSimulator | GenomeSimulator, Field(discriminator="kind")
]
Split = Literal["train", "validation"]


class DataConfig(Settings):
    """A data set. Batch `index` of a split depends on these settings alone, whoever simulates it."""

    simulator: Simulator
    seed: NonNegativeInt = 0
    batch_size: PositiveInt
    train_batches: PositiveInt
    validation_batches: PositiveInt

    def batch(self, split: Split, index: int) -> Batch:
        rng = np.random.default_rng([self.seed, int(split == "validation"), index])
        return self.simulator.simulate(rng, self.batch_size)


class TrainConfig(Settings):
    data: DataConfig
    model: ModelConfig
    seed: NonNegativeInt = 0
    """Decides the first weights and the order of the batches."""
    epochs: PositiveInt = 1
    learning_rate: PositiveFloat = 3e-3
    schedule: Literal["linear", "constant"] = "linear"
    """`linear` warms up for 3% of the steps, then falls to zero."""
    weight_decay: NonNegativeFloat = 0.01
    gradient_clip: PositiveFloat | None = 1.0
    checkpoints: PositiveInt = 10
    """How many times the run is validated and saved."""
