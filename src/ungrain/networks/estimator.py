"""Our noise estimator."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ungrain.networks.base import conv
from ungrain.networks.layout import PACKED

SCALES = (1, 2, 4)
"""The map holds luma and chroma noise after averaging over squares of these sizes: a coarse spectrum."""
FAINT = 1e-3
"""Noise this far below white is invisible. It is added before any logarithm."""
BINS = 6


def loudness(sigma: Tensor) -> Tensor:
    """A standard deviation on a logarithmic scale, near 0 for ordinary noise."""
    return (torch.log(sigma + FAINT) + 4.5) * 0.7


def pooled(survey: Tensor, views: int) -> Tensor:
    """Each image's profile, where a run of ``views`` images is all that is known of one photo."""
    return survey.unflatten(0, (-1, views)).sum(1).repeat_interleave(views, 0)


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = conv(width, width), conv(width, width, 1)
        self.second.weight.data *= 0.3

    def forward(self, x: Tensor) -> Tensor:
        return x + self.second(F.relu(self.first(x), inplace=True))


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
            profile = pooled(survey, views)

        total = profile.sum(1, keepdim=True)
        binned = profile + 0.02 * total
        means = torch.cat(
            [(binned[..., :-1] / binned[..., -1:]), (total[..., :-1] / total[..., -1:]).expand(-1, BINS, -1)],
            2,
        )
        shared = (means.transpose(1, 2) @ member).reshape(-1, 32, local.shape[2], local.shape[3])
        features = self.head(torch.cat([local, shared], 1))
        return torch.exp((self.sigma(features).float() - 4.5).clamp(max=0)), features, survey
