"""A chromosome's row of trans blocks, described in the same way for simulated and for real maps."""

import numpy as np

PARTS = 4
"""Coverage is known for this many parts of each bin, so that a gap shorter than a bin still shows."""


def row_arrays(
    values: np.ndarray, row_coverage: np.ndarray, column_coverage: np.ndarray, widths: tuple[int, ...]
) -> dict[str, np.ndarray]:
    """The `trans` features' arrays, from counts (samples, height, width) and coverage (PARTS, samples, bins).

    `row_bias[i] * column_expected[j]` is the count expected if each block were flat. The floors are the
    square root of the coverage in each bin's worst part, where a typical bin has 1.
    """
    starts = np.cumsum(widths) - widths
    row_bias, column_bias = row_coverage.mean(0), column_coverage.mean(0)
    exposure = row_bias.sum(1, keepdims=True) * np.add.reduceat(column_bias, starts, axis=1)
    level = np.add.reduceat(values.sum(1), starts, axis=1) / np.maximum(exposure, 1e-12)
    arrays = {
        "values": values,
        "row_bias": row_bias,
        "column_expected": column_bias * np.repeat(level, widths, axis=1),
        "row_floor": _floor(row_coverage, row_bias),
        "column_floor": _floor(column_coverage, column_bias),
    }
    return {name: array.astype(np.float32, copy=False) for name, array in arrays.items()}


def _floor(coverage: np.ndarray, bias: np.ndarray) -> np.ndarray:
    typical = bias.sum(1, keepdims=True) / np.maximum((bias > 0).sum(1, keepdims=True), 1)
    return np.sqrt(coverage.min(0) / np.maximum(typical, 1e-12))
