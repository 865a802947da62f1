"""The conditional densities that NPE fits, of a position given a network's (position, spread)."""

import numpy as np
import torch
from sbi.neural_nets import MAFConfig
from sbi.neural_nets.estimators import ConditionalDensityEstimator, ZukoFlow
from torch import Tensor, nn
from torch.distributions import AffineTransform, Transform, constraints
from zuko.flows import NSF
from zuko.lazy import Flow, LazyTransform
from zuko.transforms import ComposedTransform, DependentTransform

SMALLEST_SCALE = 1e-3


def maf(theta: Tensor, estimate: Tensor, length: float) -> ConditionalDensityEstimator:
    """The paper's five affine layers. In one dimension they compose to a Gaussian."""
    return MAFConfig().build(theta, estimate)


def spline(theta: Tensor, estimate: Tensor, length: float) -> ConditionalDensityEstimator:
    """A spline flow on the estimate's error, in units of its spread. It can hold several modes.

    A posterior is hundreds of times narrower than its chromosome, and a flow on the position itself would
    spend all its simulations on learning that the position is near the estimate.
    """
    scale = ((theta[:, 0] - estimate[:, 0]) / estimate[:, 1]).abs().median().item()
    flow = NSF(1, 2, bins=12, transforms=1, hidden_features=(32, 32))
    for parameter in list(flow.parameters())[-2:]:
        nn.init.zeros_(parameter)  # The spline starts as the identity.
    transforms = [_Centred(max(2 * scale, SMALLEST_SCALE)), _Standardised(flow.transform, estimate, length)]
    return ZukoFlow(Flow(transforms, flow.base), nn.Identity(), torch.Size([1]), torch.Size([2]))


FLOWS = {"spline": spline, "maf": maf}


class _Asinh(Transform):
    """Brings an estimate that is wrong by a hundred spreads within the spline's range of -5 to 5."""

    domain = codomain = constraints.real
    bijective = True

    def _call(self, x: Tensor) -> Tensor:
        return x.asinh()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.sinh()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return -0.5 * x.square().log1p()


class _Centred(LazyTransform):
    def __init__(self, scale: float) -> None:
        super().__init__()
        self.scale = scale

    def forward(self, estimate: Tensor) -> Transform:
        position, spread = estimate[..., :1], estimate[..., 1:] * self.scale
        return DependentTransform(
            ComposedTransform(AffineTransform(-position / spread, 1 / spread), _Asinh()), 1
        )


class _Standardised(LazyTransform):
    """Gives `inner` its context on a scale near 1."""

    def __init__(self, inner: nn.Module, estimate: Tensor, length: float) -> None:
        super().__init__()
        self.inner, self.length, self.typical = inner, length, estimate[:, 1].median().item()

    def forward(self, estimate: Tensor) -> Transform:
        along = (estimate[..., 0] / self.length - 0.5) * np.sqrt(12)
        return self.inner(torch.stack([along, (estimate[..., 1] / self.typical).log()], -1))
