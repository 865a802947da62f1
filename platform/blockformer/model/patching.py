"""Cutting a row of blocks into patches that never span two blocks."""

from typing import NamedTuple

import numpy as np
from torch import Tensor
from torch.nn.functional import pad


class PatchColumns(NamedTuple):
    """Per column of patches: its pixel columns (padding is `sum(widths)`), its block, its place there."""

    pixels: np.ndarray
    block: np.ndarray
    place: np.ndarray


def patch_columns(widths: tuple[int, ...], patch: int, halo: int) -> PatchColumns:
    """Each block is padded on the right to whole patches. A patch also sees `halo` pixels on each side."""
    sizes = np.array(widths)
    counts = -(-sizes // patch)
    block = np.repeat(np.arange(len(sizes)), counts)
    place = np.arange(counts.sum()) - (np.cumsum(counts) - counts)[block]
    within = place[:, None] * patch + np.arange(-halo, patch + halo)
    inside = (within >= 0) & (within < sizes[block, None])
    return PatchColumns(
        np.where(inside, within + (np.cumsum(sizes) - sizes)[block, None], sizes.sum()), block, place
    )


def cut_patches(image: Tensor, columns: Tensor, patch: int, halo: int) -> Tensor:
    """(samples, channels, height, width) to (samples, patch rows, patch columns, values of a patch)."""
    padded = pad(image, (0, 1, halo, halo + -image.shape[2] % patch))
    strips = padded.permute(0, 3, 2, 1)[:, columns]
    return strips.unfold(3, patch + 2 * halo, patch).permute(0, 3, 1, 2, 5, 4).flatten(3)
