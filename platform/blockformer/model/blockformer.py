"""BlockFormer: a vision transformer over a row of any number of blocks of any size."""

from typing import Literal, Self

import torch
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt, model_validator
from torch import Tensor, nn

from blockformer.model.base import Head, Inputs, Network
from blockformer.model.encoder import Encoder, Layer
from blockformer.model.encoding import Encoding, positional_encoding
from blockformer.model.features import FEATURES, FeatureName
from blockformer.model.heads import FractionHead, RowHead
from blockformer.model.loop_head import LoopHead
from blockformer.model.patching import cut_patches, patch_columns
from blockformer.settings import Settings


class BlockFormerConfig(Settings):
    kind: Literal["blockformer"] = "blockformer"
    features: FeatureName = "trans"
    patch: PositiveInt = 4
    """Side of a patch, in bins."""
    halo: NonNegativeInt = 2
    """Bins that a patch sees beyond each edge, within its block. The paper has none."""
    width: PositiveInt = 48
    depth: PositiveInt = 4
    heads: PositiveInt = 3
    expansion: PositiveInt = 2
    """Hidden size of the MLPs, in widths."""
    encoding: Encoding = "3d-block"
    encoding_base: PositiveFloat = 100.0
    """The encoding's frequencies run from 1 towards 1 / base radians a patch."""
    attention: Literal["axial", "full"] = "axial"
    head: Literal["row", "class-token", "loop"] = "row"

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"width {self.width} must be a multiple of heads {self.heads}")
        if self.head == "class-token" and self.attention != "full":
            raise ValueError("the class-token head needs attention 'full'")
        return self

    def build(self) -> "BlockFormer":
        return BlockFormer(self)


class BlockFormer(Network):
    config: BlockFormerConfig

    def __init__(self, config: BlockFormerConfig) -> None:
        super().__init__()
        self.config = config
        side = config.patch + 2 * config.halo
        self.embed = nn.Linear(FEATURES[config.features].channels * side**2, config.width)
        self.encoder = Encoder(
            Layer(config.width, config.heads, config.expansion) for _ in range(config.depth)
        )
        self.norm = nn.LayerNorm(config.width)
        self.head: Head
        if config.head == "class-token":
            self.class_token = nn.Parameter(torch.randn(1, 1, config.width) * 0.02)
            self.head = FractionHead(config.width)
        else:
            self.head = {"row": RowHead, "loop": LoopHead}[config.head](config.width, config.patch)

    def forward(self, inputs: Inputs) -> Tensor:
        grid = self._tokens(inputs)
        if self.config.head == "class-token":
            tokens = torch.cat([self.class_token.expand(len(grid), -1, -1), grid.flatten(1, 2)], 1)
            encoded = self.encoder.full(tokens)[:, 0]
        elif self.config.attention == "full":
            encoded = self.encoder.full(grid.flatten(1, 2)).view(grid.shape)
        else:
            encoded = self.encoder.axial(grid)
        return self.head(self.norm(encoded), inputs)

    def _tokens(self, inputs: Inputs) -> Tensor:
        """Embedded patches plus their positions: (samples, patch rows, patch columns, width)."""
        config = self.config
        image = FEATURES[config.features].compute(inputs)
        rows = -(-image.shape[2] // config.patch)
        key = repr(config)
        if key not in inputs.derived:
            widths = (sum(inputs.widths),) if config.encoding == "2d-pad" else inputs.widths
            columns = patch_columns(widths, config.patch, config.halo)
            encoding = positional_encoding(config.encoding, rows, columns, config.width, config.encoding_base)
            inputs.derived[key] = [
                torch.from_numpy(array).to(image.device, non_blocking=True)
                for array in (columns.pixels, encoding)
            ]
        pixels, positions = inputs.derived[key]
        if torch.is_autocast_enabled(image.device.type):
            image = image.to(torch.get_autocast_dtype(image.device.type))
        return self.embed(cut_patches(image, pixels, config.patch, config.halo)) + positions
