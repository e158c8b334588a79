"""A last touch to a denoised picture, at half size: smooth it along straight edges, and set its crispness.

A small network sets the gains of fixed filters for each cell. It sees only amounts of detail in units of
noise, never a colour or a direction, so what it learns from a few real scenes carries over to others.
"""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ungrain.models import CELL
from ungrain.networks.base import YCC, conv, edged, fixed, local_mean, paired, square_mean
from ungrain.networks.estimator import SCALES
from ungrain.networks.layout import PACKED, enlarge_planes, pack

BLOCKS = CELL // 2
"""Half-size pixels along a cell."""
REACHES = (4, 9, 16)
"""How far an edge is followed each way, in half-size pixels."""
BANDS = 3
LIFT = 4
"""Added before sampling, so that the zeros beyond the picture are like none of its colours."""

_spread = partial(enlarge_planes, factor=BLOCKS)


class Retouch(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.outputs = [2, len(REACHES), *[2] * (1 + BANDS)]
        inputs = 7 + 2 * len(SCALES) + 4 * BANDS
        self.layers = nn.Sequential(
            conv(inputs, 32, 1), nn.ReLU(), conv(32, 32, 1), nn.ReLU(), conv(32, sum(self.outputs), 1)
        )
        for weight in self.layers[-1].parameters():
            weight.data *= 0.1
        self.halve = square_mean(2)
        scharr = torch.outer(torch.tensor([3, 10, 3]) / 16, torch.tensor([-1.0, 0, 1]))
        self.slopes = fixed(_for_each_channel(torch.stack([scharr, scharr.T]))[[0, 2, 4, 1, 3, 5]])
        taps = torch.tensor([[0.25, 0.75, 0], [0, 0.75, 0.25]])
        bilinear = _for_each_channel(torch.kron(taps[:, :, None], taps[:, None]))
        self.restore = fixed(F.pad(bilinear, (0,) * 7 + (PACKED - len(bilinear),)))

    def forward(self, image: Tensor, sigma: Tensor, strength: Tensor) -> Tensor:
        """What to add to a denoised image, as packed luma and chroma. ``sigma`` is the estimator's map."""
        half, sigma = pack(image, self.halve), sigma.float() + 1e-4
        unit = sigma[:, 2:4][:, YCC]
        power = unit * unit
        bands = _bands(half, power)
        fine = self._structure(half) / power[:, :1]
        middle = local_mean(local_mean(fine, 3), 3)
        structures = [fine, middle, local_mean(middle, 7)]
        energy = torch.cat([paired(F.avg_pool2d(band * band, BLOCKS) / power) for band in bands], 1)
        features = [
            *(0.5 * (1.001 - _coherence(structure)).log() for structure in structures),
            *(0.3 * (structure[:, 2:] + 1e-4).log() + 0.5 for structure in structures),
            0.5 * (sigma[:, :2] / 0.01).log(),
            (sigma[:, 1:] / sigma[:, :1]).log() + 0.5,
            *(0.3 * (amounts + 1e-5).log() + 1.3 for amounts in (energy, local_mean(energy, 5))),
        ]
        span, weights, share, *gains = self.layers(torch.cat(features, 1)).clamp(-9, 9).split(self.outputs, 1)

        wanted = strength.clamp(max=1)[:, YCC]
        share = 2 * (share[:, YCC] + 2 * _coherence(middle) - 1.8).sigmoid() * wanted
        along = _along_edges(half, middle, 0.15 * power * span[:, YCC].exp(), 0.5 * weights.exp())
        # However strong the detail, crispness moves no pixel by more than half its noise.
        first, *others = (
            band * _spread(0.2 * gain[:, YCC] / unit) for band, gain in zip(bands, gains, strict=True)
        )
        crisp = sum(others, first).tanh() * _spread(0.5 * unit * wanted)
        return F.conv2d(edged(along * _spread(share) + crisp), self.restore)

    def _structure(self, half: Tensor) -> Tensor:
        """Each cell's structure tensor: the cosine and sine parts of twice the angle, then the trace."""
        across, down = F.conv2d(edged(half), self.slopes).split(3, 1)
        xx, yy, xy = (
            F.avg_pool2d(a * b, BLOCKS).sum(1, keepdim=True)
            for a, b in ((across, across), (down, down), (across, down))
        )
        return torch.cat([xx - yy, 2 * xy, xx + yy], 1)


def _bands(half: Tensor, power: Tensor) -> list[Tensor]:
    """Fine detail, coarser detail, and the step to colours that follow the luma (a guided filter)."""
    soft, cells = local_mean(half, 3), F.avg_pool2d(half, BLOCKS)
    mean = local_mean(cells, 3)
    covariance = local_mean(cells * cells[:, :1], 3) - mean * mean[:, :1]
    slope = covariance / (F.relu(covariance[:, :1]) + 0.02 * power[:, :1] + 1e-7)
    slope, offset = (_spread(local_mean(part, 3)) for part in (slope, mean - slope * mean[:, :1]))
    return [half - soft, soft - local_mean(soft, 5), slope * half[:, :1] + offset - half]


def _along_edges(half: Tensor, structure: Tensor, span: Tensor, weights: Tensor) -> Tensor:
    """From each pixel to the mean of its like along an edge. ``span`` is the variance of those alike."""
    structure = _spread(structure[:, :2])
    cosine = 0.5 * structure[:, :1] / _length(structure)
    x, y = F.relu(0.5 - cosine).sqrt(), F.relu(0.5 + cosine).sqrt()
    height, width = half.shape[2:]
    heading = torch.cat([torch.where(structure[:, 1:] < 0, x, -x) * (2 / width), y * (2 / height)], 1)
    rows, columns = ((2 * torch.arange(side, device=half.device) + 1) / side - 1 for side in (height, width))
    places = torch.stack([columns.expand(height, width), rows[:, None].expand(height, width)], -1)
    heading, lifted, precision = heading.permute(0, 2, 3, 1), half + LIFT, _spread(span.reciprocal())
    pulls, shares = [], []
    for reach, weight in zip(REACHES, _spread(weights).split(1, 1), strict=True):
        for way in (reach, -reach):
            step = F.grid_sample(lifted, places + way * heading, align_corners=False) - lifted
            shares.append(weight * (step * step * precision).sum(1, keepdim=True).clamp(max=30).neg().exp())
            pulls.append(shares[-1] * step)
    return sum(pulls[1:], pulls[0]) / sum(shares, 1)


def _length(structure: Tensor) -> Tensor:
    return (structure[:, :2].square().sum(1, keepdim=True) + 1e-14).sqrt()


def _coherence(structure: Tensor) -> Tensor:
    """1 where all slopes run one way, and 0 where they run every way or there are none."""
    return _length(structure) / (structure[:, 2:] + 1e-3)


def _for_each_channel(kernels: Tensor) -> Tensor:
    return torch.kron(torch.eye(3)[..., None, None], kernels[:, None].contiguous())
