"""Everything that decides a trained model's weights."""

from typing import Literal

import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from blockformer.errors import InputError
from blockformer.model.base import Network
from blockformer.model.store import ModelConfig, load_model
from blockformer.settings import Settings
from blockformer.training.data import DataConfig


class TrainConfig(Settings):
    data: DataConfig
    model: ModelConfig
    seed: NonNegativeInt = 0
    """Decides the first weights and the order of the batches."""
    start_from: str | None = None
    """Take the first weights from a shipped model, or from a run whose absolute path every worker sees."""
    epochs: PositiveInt = 1
    learning_rate: PositiveFloat = 3e-3
    schedule: Literal["linear", "constant"] = "linear"
    """`linear` warms up for 3% of the steps, then falls to zero."""
    weight_decay: NonNegativeFloat = 0.01
    gradient_clip: PositiveFloat | None = 1.0
    compile: bool = False
    """Compile the layers. That takes about a minute, and pays off on a GPU in a long run."""
    checkpoints: PositiveInt = 10
    """How many times the run is validated and saved."""

    def first_network(self) -> Network:
        """The network before any step."""
        with torch.random.fork_rng([]):
            torch.manual_seed(self.seed)
            network = self.model.build()
        if self.start_from is not None:
            earlier = load_model(self.start_from).network
            if earlier.config != self.model:
                raise InputError(
                    f"start_from needs the same model settings. {self.start_from} has {earlier.config}."
                )
            network.load_state_dict(earlier.state_dict())
        return network
