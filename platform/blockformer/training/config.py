"""Everything that decides a trained model's weights."""

from typing import Literal

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from blockformer.model.store import ModelConfig
from blockformer.settings import Settings
from blockformer.training.data import DataConfig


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
    compile: bool = False
    """Compile the layers. That takes about a minute, and pays off on a GPU in a long run."""
    checkpoints: PositiveInt = 10
    """How many times the run is validated and saved."""
