"""Rows of one given genome."""

from typing import Literal

import numpy as np

from blockformer.settings import Settings
from blockformer.simulation.batch import Batch


class GenomeSimulator(Settings):
    kind: Literal["genome"] = "genome"

    def simulate(self, rng: np.random.Generator, samples: int) -> Batch:
        raise NotImplementedError
