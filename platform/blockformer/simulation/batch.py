"""What a simulator hands to a network."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Batch:
    """Rows of blocks that share one shape.

    `arrays` are float32 with samples on the first axis:

    - `values` (samples, height, sum(widths)): the blocks of one chromosome, side by side;
    - `extent` (samples,): the chromosome's length in bins, not rounded;
    - `target`, in training: for a centromere (samples,), its position in bins, or NaN if there is none.
      Bin `i` covers `[i, i + 1)`;
    - whatever else the model's features need (`blockformer.model.features`).
    """

    arrays: dict[str, np.ndarray]
    widths: tuple[int, ...]

    def __len__(self) -> int:
        return len(self.arrays["values"])
