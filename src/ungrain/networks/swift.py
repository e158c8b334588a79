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
from ungrain.networks.turns import turned

SCALES = (1, 2, 4)
"""The map holds luma and chroma noise after averaging over squares of these sizes: a coarse spectrum."""
FAINT = 1e-3
"""Noise this far below white is invisible. It is added before any logarithm."""
FLOOR = 3e-3
"""Added to the noise level before dividing by it."""
BINS = 6
PACKED = 16
"""Channels at half size. Four are zero: CPUs take 16 at a time, and would take 12 one by one."""
YCC = [0, 1, 1]
"""Indexes a pair of luma and chroma values as one for each channel."""
WINDOW = 7
"""The U-Net cannot change the mean colour over this many cells."""


@dataclass(frozen=True)
class SwiftConfig:
    """A stored model or recipe leaves out the settings that are newer than it, so defaults never change."""

    kind: Literal["swift"] = "swift"
    widths: tuple[Width, Width, Width, Width] = (32, 48, 64, 96)
    """Channels at 1/2, 1/4, 1/8 and 1/16 size."""
    encoder: tuple[Depth, Depth, Depth, Depth] = (1, 2, 1, 1)
    """Residual blocks at each size."""
    decoder: tuple[Depth, Depth, Depth] = (1, 1, 1)
    estimator: Width = 32
    stride: Literal[1, 2] = 1
    """The step of the estimator's finest filters."""
    informed: bool = False
    """Whether the U-Net and `Tone` see the estimator's features, which tell kinds of camera apart."""
    tone_fade: tuple[float, float] = (0.03, 0.07)
    """Luma plus chroma noise between which `Tone` fades in. It learns at every level, but under light noise
    its shift is a level or two that differs from camera to camera, so colours are best left as they are."""
    turns: Literal[0, 1, 2] = 0
    """Turned copies of the picture that are denoised too, except in training. Each costs a full pass."""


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

    def __init__(self, width: int, stride: int) -> None:
        super().__init__()
        self.fine, self.coarse = nn.Conv2d(PACKED, 16, 3, stride, 1, bias=False), conv(12, 16, bias=False)
        self.local = nn.Sequential(conv(35, width, 1), nn.ReLU(), Block(width), nn.ReLU())
        self.evidence, self.trust = conv(width, 16, 1), conv(width, 1, 1)
        self.head = nn.Sequential(conv(width + 32, width, 1), nn.ReLU(), Block(width))
        self.sigma = conv(width, 2 * len(SCALES), 1)
        self.centres = nn.Buffer(torch.arange(BINS).view(1, -1, 1).float(), persistent=False)

    def forward(
        self, detail: Tensor, quarter: Tensor, colour: Tensor, profile: Tensor | None, views: int
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The map, the features that it was read from, and the survey."""
        fine = F.avg_pool2d(self.fine(detail).abs(), 4 // self.fine.stride[0])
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
        features = self.head(torch.cat([local, pooled], 1))
        return torch.exp((self.sigma(features).float() - 4.5).clamp(max=0)), features, survey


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
        self.hint = conv(config.estimator, widths[2], 1, bias=False) if config.informed else None
        self.encoder, self.decoder = blocks(config.encoder), blocks(config.decoder)
        self.down = nn.ModuleList(Conv(a, b, 2, 2) for a, b in pairwise(widths))
        self.up = nn.ModuleList(Conv(b, 4 * a, 1, bias=False) for a, b in pairwise(widths))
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
            x = self.decoder[level](signed(depth_to_space(signed(self.up[level](x))) + skips[level]))
        # Where the picture is flat, the share nears 1 and takes the noise away exactly, with no rounding.
        return self.head(x) - torch.sigmoid(self.share(x)) * detail


class Tone(nn.Module):
    """Noise that was clipped, or bent by a tone curve, moves a colour's mean. This says how far back it goes.

    It is kept apart, and blind to detail, since a U-Net that may shift colours also does so by mistake.
    """

    def __init__(self, config: SwiftConfig) -> None:
        super().__init__()
        self.informed, self.fade = config.informed, config.tone_fade
        inputs = 9 + 4 * len(SCALES) + config.informed * config.estimator
        self.layers = nn.Sequential(
            conv(inputs, 48, 1), nn.ReLU(), conv(48, 48, 1), nn.ReLU(), conv(48, 3, 1)
        )
        for weight in self.layers[-1].parameters():
            nn.init.zeros_(weight)

    def forward(self, colour: Tensor, sigma: Tensor, features: Tensor) -> Tensor:
        unclipped, noise = from_ycc(colour), sigma[:, :1] + sigma[:, 1:2] + FAINT
        rgb = unclipped.clamp(0, 1)
        clipping = [noise / (noise + room) for room in (rgb, 1 - rgb)]
        inputs = [2 * rgb - 1, *clipping, loudness(sigma), 4 * sigma / noise - 1]
        shift = (
            self.layers(torch.cat(inputs + [features.float()] * self.informed, 1))
            * noise
            * noise
            / (noise + 0.1)
        )
        if self.training:
            return shift
        beyond = (unclipped - rgb).abs().sum(1, keepdim=True)  # past black or white, nothing was clipped
        start, end = self.fade
        return shift * ((noise - beyond - start) / (end - start)).clamp(0, 1)


class Swift(Network):
    halo = 48
    separate_strengths = True

    def __init__(self, config: SwiftConfig) -> None:
        super().__init__()
        self.estimator, self.unet = Estimator(config.estimator, config.stride), UNet(config)
        self.tone, self.turns = Tone(config), config.turns

        self.pack, self.unpack = packing(torch.tensor(TO_YCC)), packing(torch.tensor(FROM_YCC).T)
        self.mean = averaging(torch.eye(3, 4))
        self.pair_mean = averaging(torch.tensor([[1, 0, 0, 0], [0, 0.5, 0.5, 0]]))
        self.block_means = nn.Buffer(torch.kron(self.mean, torch.eye(4).view(4, 1, 2, 2)), persistent=False)

    def forward(
        self, image: Tensor, strength: Tensor, profile: Tensor | None = None, views: int = 1
    ) -> Output:
        once = partial(self._once, profile=profile, views=views)
        output = once(image, strength)
        if self.training or not self.turns:
            return output
        others = (turned(lambda *copy: once(*copy).residual, image, strength, n) for n in range(self.turns))
        return output._replace(residual=sum(others, output.residual) / (1 + self.turns))

    def _once(self, image: Tensor, strength: Tensor, profile: Tensor | None, views: int) -> Output:
        exact = partial(torch.autocast, image.device.type, enabled=False)
        with exact():
            packed = pack(image, self.pack)
            colour = F.conv2d(F.avg_pool2d(packed, CELL // 2), self.mean)
            detail = packed - self._spread(colour)
            quarter = F.conv2d(detail, self.block_means, stride=2)
            contrast = local_mean(F.conv2d(F.avg_pool2d(detail.abs(), CELL // 2), self.pair_mean), 3)
        sigma, features, survey = self.estimator(detail, quarter, colour, profile, views)

        # The map learns from its own loss alone, so that it stays a true standard deviation.
        told = sigma.detach() * strength.repeat(1, len(SCALES), 1, 1)
        level = told[:, :2]
        unit = level + FLOOR + 0.25 * contrast
        blotches = (colour - local_mean(colour, 5)) / unit[:, YCC]
        context = torch.cat([blotches * 0.25, 3 * colour.clamp(0, 1), loudness(told), 2 * level / unit], 1)
        with exact():
            detail = detail * self._spread(1 / unit[:, YCC])
        correction = self.unet(detail, context, features).float()
        gate = level / (level + FAINT / 4)  # where the map is zero, nothing changes
        with exact():
            scale = (unit * gate)[:, YCC]
            drift = local_mean(F.conv2d(F.avg_pool2d(correction, CELL // 2), self.mean) * scale, WINDOW)
            shift = self.tone(colour, sigma.detach(), features) * strength.clamp(max=1)[:, YCC]
            change = correction * self._spread(scale) + self._spread(shift - drift * gate[:, YCC])
            residual = unpack(change, self.unpack)
        return Output(residual, sigma, sigma[:, :2], survey)

    def _spread(self, cells: Tensor) -> Tensor:
        """Three values for each cell, interpolated to the packed channels."""
        packed = F.conv2d(cells, 4 * self.mean.transpose(0, 1))
        return enlarge(packed.contiguous(memory_format=torch.channels_last), CELL // 2)


def packing(matrix: Tensor) -> Tensor:
    """A fixed kernel between a block's RGB and its 4 luma and 8 chroma channels."""
    kernel = torch.kron(F.pad(matrix, (0, 0, 0, 1)).contiguous(), torch.eye(4))
    return nn.Buffer(kernel.view(PACKED, 3, 2, 2), persistent=False)


def averaging(shares: Tensor) -> Tensor:
    """A fixed kernel that mixes the means of each run of four packed channels."""
    return nn.Buffer(shares.repeat_interleave(4, 1)[..., None, None] / 4, persistent=False)
