"""The channels that the loop model sees."""

import torch
from torch import Tensor

from blockformer.model.base import Inputs

CHANNELS = 3
SURROUNDINGS = 5.0
"""The local background is a Gaussian mean with this standard deviation, in bins."""


def cis(inputs: Inputs) -> Tensor:
    """Square windows of counts against `expected`, which is 0 where nothing can be seen.

    The channels are the enrichment over the local background, the same in standard deviations, and the
    background's own level. Without the background taken out, the domains drown the dots and learning is slow.
    """
    values, expected = inputs["values"], inputs["expected"]
    with torch.autocast(values.device.type, enabled=False):
        steps = torch.arange(values.shape[1], device=values.device) / SURROUNDINGS
        blur = torch.exp(-0.5 * (steps - steps[:, None]).square().clamp_max(40))
        level = (blur @ values @ blur + 1) / (blur @ expected @ blur + 1)
        background = expected * level
        enrichment = 2 * torch.log((values + 1) / (background + 1))
        surprise = torch.asinh((values + 0.375).sqrt() - (background + 0.375).sqrt())
        return torch.stack([enrichment, surprise, torch.where(expected > 0, level.log() / 3, -0.5)], 1)
