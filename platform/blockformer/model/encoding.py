"""Fixed sine-cosine positional encodings: the paper's 3-D one and its five ablations (Appendix E.2)."""

from typing import Literal

import numpy as np

from blockformer.model.patching import PatchColumns

Encoding = Literal["3d-block", "2d-block", "2d", "2d-pad", "1d", "none"]
"""`2d-pad` is `2d` on a row that is padded once, at its end, instead of block by block."""


def positional_encoding(
    kind: Encoding, rows: int, columns: PatchColumns, width: int, base: float
) -> np.ndarray:
    """(patch rows, patch columns, width). The coordinates share the width equally; any remainder is zero."""
    row, column = np.arange(rows)[:, None], np.arange(len(columns.block))
    coordinates = {
        "3d-block": [columns.block, row, columns.place],
        "2d-block": [row, columns.place],
        "2d": [row, column],
        "2d-pad": [row, column],
        "1d": [row * len(column) + column],
        "none": [],
    }[kind]
    encoding = np.zeros((rows, len(column), width), np.float32)
    for index, coordinate in enumerate(coordinates):
        waves = width // (2 * len(coordinates))
        angles = coordinate[..., None] * base ** -(np.arange(waves) / waves)
        share = slice(2 * waves * index, 2 * waves * (index + 1))
        encoding[..., share] = np.concatenate([np.sin(angles), np.cos(angles)], -1)
    return encoding
