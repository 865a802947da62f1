"""Training configs for the loop model."""

from collections.abc import Callable

from blockformer.model.blockformer import BlockFormerConfig
from blockformer.simulation.cis import CisSimulator
from blockformer.training.config import TrainConfig
from blockformer.training.data import DataConfig


def loops() -> TrainConfig:
    """The shipped loop model. It needs a GPU."""
    return TrainConfig(
        data=DataConfig(simulator=CisSimulator(), batch_size=192, train_batches=2000, validation_batches=20),
        model=BlockFormerConfig(features="cis", head="loop", encoding="2d", halo=4),
        epochs=5,
        learning_rate=4e-3,
        weight_decay=0.05,
    )


def loops_smoke() -> TrainConfig:
    """Seconds of training, to check a set-up."""
    sizes = {"data.batch_size": 12, "data.train_batches": 24, "data.validation_batches": 2}
    return loops().updated(sizes | {"model.width": 24, "model.depth": 2, "epochs": 1, "checkpoints": 2})


PRESETS: dict[str, Callable[[], TrainConfig]] = {"loops": loops, "loops-smoke": loops_smoke}
