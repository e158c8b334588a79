"""Our U-Net, in 8 bits."""

from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ungrain.networks.base import conv
from ungrain.networks.eight_bit import Conv, rectified, signed
from ungrain.networks.estimator import SCALES
from ungrain.networks.layout import PACKED, depth_to_space
from ungrain.networks.swift_config import SwiftConfig


class EightBitBlock(nn.Module):
    def __init__(self, width: int, second: int) -> None:
        super().__init__()
        self.first, self.second = (
            Conv(width, width, 3, padding=1),
            Conv(width, width, second, padding=second // 2),
        )
        self.second.weight.data *= 0.3

    def forward(self, x: Tensor) -> Tensor:
        return signed(x + self.second(rectified(self.first(x))))


class UNet(nn.Module):
    """Detail at 1/2 size and context at 1/8 size in; a correction for each packed channel out."""

    def __init__(self, config: SwiftConfig) -> None:
        super().__init__()
        widths, runs = config.widths, 1 if config.lean else 4
        self.enlarge = partial(F.interpolate, scale_factor=2) if config.lean else depth_to_space

        def blocks(counts: tuple[int, ...]) -> nn.ModuleList:
            return nn.ModuleList(
                nn.Sequential(*(EightBitBlock(widths[level], 3 if level else 1) for _ in range(count)))
                for level, count in enumerate(counts)
            )

        self.stem = Conv(PACKED, widths[0], 3, padding=1)
        self.context = conv(8 + 2 * len(SCALES), widths[2])
        self.hint = conv(config.estimator, widths[2], 1, bias=False) if config.informed else None
        self.encoder, self.decoder = blocks(config.encoder), blocks(config.decoder)
        self.down = nn.ModuleList(Conv(a, b, 2, 2) for a, b in pairwise(widths))
        self.up = nn.ModuleList(Conv(b, runs * a, 1, bias=False) for a, b in pairwise(widths))
        self.head, self.share = Conv(widths[0], PACKED, 3, padding=1), Conv(widths[0], PACKED, 1)
        self.head.weight.data *= 0.1
        self.share.weight.data *= 0.3
        nn.init.ones_(self.share.get_parameter("bias"))

    def forward(self, detail: Tensor, context: Tensor, features: Tensor) -> Tensor:
        context = self.context(context) + self.hint(features) if self.hint else self.context(context)
        skips = [self.encoder[0](signed(self.stem(signed(detail, 16))))]
        for level, down in enumerate(self.down, 1):
            x = down(skips[-1])
            skips.append(self.encoder[level](signed(x + context if level == 2 else x)))
        x = skips.pop()
        for level in reversed(range(len(skips))):
            x = self.decoder[level](signed(self.enlarge(signed(self.up[level](x))) + skips[level]))
        # Where the picture is flat, the share nears 1 and takes the noise away exactly, with no rounding.
        return self.head(x) - torch.sigmoid(self.share(x)) * detail
