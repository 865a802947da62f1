"""Training configs for the loop model."""

from collections.abc import Callable

from blockformer.training.config import TrainConfig

PRESETS: dict[str, Callable[[], TrainConfig]] = {}
