"""Our network: CBDNet's two stages, rebuilt so that little arithmetic and little training go far.

* Nothing runs at full size: each 2x2 block of pixels becomes 4 channels of luma and 8 of chroma.
* The U-Net sees detail (the image less its local mean) divided by the noise level plus some of the local
  contrast. Light and heavy noise then look alike, edges stay in range, and zero padding cannot tint a border.
* The estimator pools what flat areas show over the whole photo, by brightness, so that it can tell noise
  from texture where the neighbourhood alone cannot.
"""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ungrain.colour import FROM_YCC, TO_YCC
from ungrain.models import CELL
from ungrain.networks.base import Depth, Network, Output, Width, enlarge, from_ycc, local_mean
from ungrain.networks.eight_bit import Conv, rectified, signed
from ungrain.networks.layout import depth_to_space, pack, unpack

SCALES = (1, 2, 4)
"""The map holds luma and chroma noise after averaging over squares of these sizes: a coarse spectrum."""
FAINT = 1e-3
"""Noise this far below white is invisible. It is added before any logarithm."""
FLOOR = 3e-3
"""Added to the noise level before dividing by it."""
MODERATE, HEAVY = 0.03, 0.07
"""Luma plus chroma noise between which `Tone` fades in. It learns at every level, but under light noise its
shift is a level or two that differs from camera to camera, so colours are best left as they are."""
BINS = 6
PACKED = 16
"""Channels at half size. Four are zero: CPUs take 16 at a time, and would take 12 one by one."""
WINDOW = 7
"""The U-Net cannot change the mean colour over this many cells."""


@dataclass(frozen=True)
class SwiftConfig:
    kind: Literal["swift"] = "swift"
    widths: tuple[Width, Width, Width, Width] = (32, 48, 64, 96)
    """Channels at 1/2, 1/4, 1/8 and 1/16 size."""
    encoder: tuple[Depth, Depth, Depth, Depth] = (1, 2, 1, 1)
    """Residual blocks at each size."""
    decoder: tuple[Depth, Depth, Depth] = (1, 1, 1)
    estimator: Width = 32


def conv(before: int, after: int, size: int = 3, bias: bool = True) -> nn.Conv2d:
    return nn.Conv2d(before, after, size, padding=size // 2, bias=bias)


def loudness(sigma: Tensor) -> Tensor:
    """A standard deviation on a logarithmic scale, near 0 for ordinary noise."""
    return (torch.log(sigma + FAINT) + 4.5) * 0.7


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = conv(width, width), conv(width, width, 1)
        self.second.weight.data *= 0.3

    def forward(self, x: Tensor) -> Tensor:
        return x + self.second(F.relu(self.first(x), inplace=True))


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


class Estimator(nn.Module):
    """Filter responses at two scales, their local energy, and a profile pooled over the photo."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.fine, self.coarse = conv(PACKED, 16, bias=False), conv(12, 16, bias=False)
        self.local = nn.Sequential(conv(35, width, 1), nn.ReLU(), Block(width), nn.ReLU())
        self.evidence, self.trust = conv(width, 16, 1), conv(width, 1, 1)
        self.head = nn.Sequential(conv(width + 32, width, 1), nn.ReLU(), Block(width))
        self.sigma = conv(width, 2 * len(SCALES), 1)
        self.centres = nn.Buffer(torch.arange(BINS).view(1, -1, 1).float(), persistent=False)

    def forward(
        self, detail: Tensor, quarter: Tensor, colour: Tensor, profile: Tensor | None, views: int
    ) -> tuple[Tensor, Tensor]:
        fine = F.avg_pool2d(self.fine(detail).abs(), 4)
        coarse = F.avg_pool2d(self.coarse(quarter).abs(), 2)
        local = self.local(torch.cat([loudness(fine), loudness(coarse), 3 * colour.clamp(0, 1)], 1))

        # Each cell belongs to the two brightness bins nearest to it. Sums, unlike means, add up over tiles.
        position = colour[:, :1].clamp(1e-4, 1).sqrt().flatten(2) * (BINS - 1)
        member = F.relu(1 - (position - self.centres).abs())
        trust = torch.exp(6 * torch.sigmoid(self.trust(local).float()) - 6)
        weighted = torch.cat([self.evidence(local) * trust, trust], 1).flatten(2)
        survey = member @ weighted.transpose(1, 2)
        if profile is None:
            profile = survey.unflatten(0, (-1, views)).sum(1).repeat_interleave(views, 0)

        total = profile.sum(1, keepdim=True)
        binned = profile + 0.02 * total
        means = torch.cat(
            [(binned[..., :-1] / binned[..., -1:]), (total[..., :-1] / total[..., -1:]).expand(-1, BINS, -1)],
            2,
        )
        pooled = (means.transpose(1, 2) @ member).reshape(-1, 32, local.shape[2], local.shape[3])
        level = self.sigma(self.head(torch.cat([local, pooled], 1))).float()
        return torch.exp((level - 4.5).clamp(max=0)), survey


class UNet(nn.Module):
    """Detail at 1/2 size and context at 1/8 size in; a correction for each packed channel out."""

    def __init__(self, config: SwiftConfig) -> None:
        super().__init__()
        widths = config.widths

        def blocks(counts: tuple[int, ...]) -> nn.ModuleList:
            return nn.ModuleList(
                nn.Sequential(*(EightBitBlock(widths[level], 3 if level else 1) for _ in range(count)))
                for level, count in enumerate(counts)
            )

        self.stem = Conv(PACKED, widths[0], 3, padding=1)
        self.context = conv(8 + 2 * len(SCALES), widths[2])
        self.encoder, self.decoder = blocks(config.encoder), blocks(config.decoder)
        self.down = nn.ModuleList(Conv(a, b, 2, 2) for a, b in pairwise(widths))
        self.up = nn.ModuleList(Conv(b, 4 * a, 1, bias=False) for a, b in pairwise(widths))
        self.head, self.share = Conv(widths[0], PACKED, 3, padding=1), Conv(widths[0], PACKED, 1)
        self.head.weight.data *= 0.1
        self.share.weight.data *= 0.3
        nn.init.ones_(self.share.get_parameter("bias"))

    def forward(self, detail: Tensor, context: Tensor) -> Tensor:
        skips = [self.encoder[0](signed(self.stem(signed(detail, 16))))]
        for level, down in enumerate(self.down, 1):
            x = down(skips[-1])
            skips.append(self.encoder[level](signed(x + self.context(context) if level == 2 else x)))
        x = skips.pop()
        for level in reversed(range(len(skips))):
            x = self.decoder[level](signed(depth_to_space(signed(self.up[level](x))) + skips[level]))
        # Where the picture is flat, the share nears 1 and takes the noise away exactly, with no rounding.
        return self.head(x) - torch.sigmoid(self.share(x)) * detail


class Tone(nn.Module):
    """Noise that was clipped, or bent by a tone curve, moves a colour's mean. This says how far back it goes.

    It is kept apart, and blind to detail, since a U-Net that may shift colours also does so by mistake.
    """

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            conv(9 + 4 * len(SCALES), 48, 1), nn.ReLU(), conv(48, 48, 1), nn.ReLU(), conv(48, 3, 1)
        )
        for weight in self.layers[-1].parameters():
            nn.init.zeros_(weight)

    def forward(self, colour: Tensor, sigma: Tensor) -> Tensor:
        unclipped, noise = from_ycc(colour), sigma[:, :1] + sigma[:, 1:2] + FAINT
        rgb = unclipped.clamp(0, 1)
        clipping = [noise / (noise + room) for room in (rgb, 1 - rgb)]
        features = torch.cat([2 * rgb - 1, *clipping, loudness(sigma), 4 * sigma / noise - 1], 1)
        shift = self.layers(features) * noise * noise / (noise + 0.1)
        if self.training:
            return shift
        beyond = (unclipped - rgb).abs().sum(1, keepdim=True)  # past black or white, nothing was clipped
        return shift * ((noise - beyond - MODERATE) / (HEAVY - MODERATE)).clamp(0, 1)


class Swift(Network):
    halo = 48
    separate_strengths = True

    def __init__(self, config: SwiftConfig) -> None:
        super().__init__()
        self.estimator, self.unet = Estimator(config.estimator), UNet(config)
        self.tone = Tone()

        self.pack, self.unpack = packing(torch.tensor(TO_YCC)), packing(torch.tensor(FROM_YCC).T)
        self.mean = averaging(torch.eye(3, 4))
        self.pair_mean = averaging(torch.tensor([[1, 0, 0, 0], [0, 0.5, 0.5, 0]]))

    def forward(
        self, image: Tensor, strength: Tensor, profile: Tensor | None = None, views: int = 1
    ) -> Output:
        exact = partial(torch.autocast, image.device.type, enabled=False)
        with exact():
            packed = pack(image, self.pack)
            colour = F.conv2d(F.avg_pool2d(packed, CELL // 2), self.mean)
            detail = packed - spread(colour)
            quarter = F.pixel_unshuffle(F.conv2d(detail, self.mean), 2)
            contrast = local_mean(F.conv2d(F.avg_pool2d(detail.abs(), CELL // 2), self.pair_mean), 3)
        sigma, survey = self.estimator(detail, quarter, colour, profile, views)

        # The estimator learns from its own loss alone, so that its map stays a true standard deviation.
        told = sigma.detach() * strength.repeat(1, len(SCALES), 1, 1)
        level = told[:, :2]
        unit = level + FLOOR + 0.25 * contrast
        blotches = (colour - local_mean(colour, 5)) / torch.cat([unit, unit[:, 1:]], 1)
        context = torch.cat([blotches * 0.25, 3 * colour.clamp(0, 1), loudness(told), 2 * level / unit], 1)
        correction = self.unet(detail * spread(1 / unit), context).float()
        gate = level / (level + FAINT / 4)  # where the map is zero, nothing changes
        with exact():
            scale = (unit * gate)[:, [0, 1, 1]]
            drift = local_mean(F.conv2d(F.avg_pool2d(correction, CELL // 2), self.mean) * scale, WINDOW)
            shift = self.tone(colour, sigma.detach()) * strength.clamp(max=1)[:, [0, 1, 1]]
            change = correction * spread(scale) + spread(shift - drift * gate[:, [0, 1, 1]])
            residual = unpack(change, self.unpack)
        return Output(residual, sigma, sigma[:, :2], survey)


def packing(matrix: Tensor) -> Tensor:
    """A fixed kernel between a block's RGB and its 4 luma and 8 chroma channels."""
    kernel = torch.kron(F.pad(matrix, (0, 0, 0, 1)).contiguous(), torch.eye(4))
    return nn.Buffer(kernel.view(PACKED, 3, 2, 2), persistent=False)


def averaging(shares: Tensor) -> Tensor:
    """A fixed kernel that mixes the means of each run of four packed channels."""
    return nn.Buffer(shares.repeat_interleave(4, 1)[..., None, None] / 4, persistent=False)


def spread(cells: Tensor) -> Tensor:
    """Luma and chroma (one channel or two) for each cell, interpolated to the packed channels."""
    channels = [cells[:, :1]] * 4 + [cells[:, 1:2]] * 4 + [cells[:, -1:]] * 4
    channels += [0 * channels[0]] * 4
    return enlarge(torch.cat(channels, 1).contiguous(memory_format=torch.channels_last), CELL // 2)
