"""Pairing the loops of two lists."""

from typing import NamedTuple

import numpy as np


def match(first: np.ndarray, second: np.ndarray, reach: float | np.ndarray) -> np.ndarray:
    """One-to-one pairs (pairs, 2) of rows of two (loops, 2) arrays, the nearest pairs first.

    Both anchors must be within `reach`, which may differ for each loop of `first`.
    """
    from scipy.spatial import KDTree

    neighbours = KDTree(second).query_ball_point(first, reach, p=np.inf)
    near = [(np.abs(first[i] - second[j]).sum(), i, j) for i, found in enumerate(neighbours) for j in found]
    pairs: dict[int, int] = {}
    taken = set()
    for _, i, j in sorted(near):
        if i not in pairs and j not in taken:
            pairs[i] = j
            taken.add(j)
    return np.array(sorted(pairs.items()), int).reshape(-1, 2)


class Agreement(NamedTuple):
    """`error` is the mean distance between matched anchors, in the unit of the positions."""

    calls: int
    precision: float
    recall: float
    f1: float
    error: float


def agreement(calls: np.ndarray, truth: np.ndarray, reach: float) -> Agreement:
    called, true = match(calls, truth, reach).T
    hits = len(called)
    error = float(np.abs(calls[called] - truth[true]).mean()) if hits else np.nan
    precision, recall = hits / max(len(calls), 1), hits / max(len(truth), 1)
    return Agreement(len(calls), precision, recall, 2 * hits / max(len(calls) + len(truth), 1), error)
