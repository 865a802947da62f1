"""Windows of cis maps, with loops."""

from typing import Literal

import numpy as np

from blockformer.settings import Settings
from blockformer.simulation.batch import Batch


class CisSimulator(Settings):
    kind: Literal["cis"] = "cis"

    def simulate(self, rng: np.random.Generator, samples: int) -> Batch:
        raise NotImplementedError
