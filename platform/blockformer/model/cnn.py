"""The paper's convolutional baselines."""

from typing import Literal

from blockformer.model.base import Network
from blockformer.settings import Settings


class CnnConfig(Settings):
    kind: Literal["cnn"] = "cnn"

    def build(self) -> Network:
        raise NotImplementedError
