"""The channels that a network sees: functions from `Inputs` to (samples, channels, height, width)."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from blockformer.model.base import Inputs

FeatureName = Literal["scaled", "trans", "cis"]


def scaled(inputs: Inputs) -> Tensor:
    """The paper's input: each row of blocks scaled to [0, 1]."""
    values = inputs["values"]
    low, high = values.amin((1, 2), keepdim=True), values.amax((1, 2), keepdim=True)
    return ((values - low) / (high - low).clamp_min(1e-20))[:, None]


def _against(values: Tensor, expected: Tensor, coverage: Tensor) -> Tensor:
    """Enrichment, how much evidence stands behind it, and coverage. Channel 4 tells pixels from padding."""
    seen = expected > 0
    enrichment = torch.log((values + 0.5) / (expected + 0.5)) * seen
    depth = torch.log(expected + 0.02) / 4 * seen
    return torch.stack([enrichment, depth, coverage.clamp(max=2) - 1, torch.ones_like(values)], 1)


def trans(inputs: Inputs) -> Tensor:
    """Counts against a flat expectation. Needs the arrays of `blockformer.maps.rows.row_arrays`."""
    expected = inputs["row_bias"][:, :, None] * inputs["column_expected"][:, None, :]
    return _against(
        inputs["values"], expected, inputs["row_floor"][:, :, None] * inputs["column_floor"][:, None, :]
    )


def cis(inputs: Inputs) -> Tensor:
    """Counts against `expected`, of the same shape, which is 0 where nothing can be seen."""
    return _against(inputs["values"], inputs["expected"], (inputs["expected"] > 0).float())


class Features(NamedTuple):
    compute: Callable[[Inputs], Tensor]
    channels: int


FEATURES: dict[FeatureName, Features] = {
    "scaled": Features(scaled, 1),
    "trans": Features(trans, 4),
    "cis": Features(cis, 4),
}
