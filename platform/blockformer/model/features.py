"""The channels that a network sees: functions from `Inputs` to (samples, channels, height, width)."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from blockformer.model import loop_features
from blockformer.model.base import Inputs

FeatureName = Literal["scaled", "trans", "cis"]


def scaled(inputs: Inputs) -> Tensor:
    """The paper's input: each row of blocks scaled to [0, 1]."""
    values = inputs["values"]
    low, high = values.amin((1, 2), keepdim=True), values.amax((1, 2), keepdim=True)
    return ((values - low) / (high - low).clamp_min(1e-20))[:, None]


def trans(inputs: Inputs) -> Tensor:
    """Enrichment over a flat block, the evidence behind it, gaps in coverage, and ones that padding lacks.

    Needs the arrays of `blockformer.maps.rows.row_arrays`.
    """
    expected = inputs["row_bias"][:, :, None] * inputs["column_expected"][:, None, :]
    floor = inputs["row_floor"][:, :, None] * inputs["column_floor"][:, None, :]
    seen = expected > 0
    enrichment = torch.log((inputs["values"] + 0.5) / (expected + 0.5)) * seen
    depth = torch.log(expected + 0.02) / 4 * seen
    return torch.stack([enrichment, depth, floor.clamp(max=2) - 1, torch.ones_like(floor)], 1)


class Features(NamedTuple):
    compute: Callable[[Inputs], Tensor]
    channels: int


FEATURES: dict[FeatureName, Features] = {
    "scaled": Features(scaled, 1),
    "trans": Features(trans, 4),
    "cis": Features(loop_features.cis, loop_features.CHANNELS),
}
