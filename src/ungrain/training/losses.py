"""The paper's three losses, and ours. Every term is a mean, so batch size does not change the balance."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ungrain.models import CELL
from ungrain.networks import Output
from ungrain.networks.base import YCC, enlarge, from_ycc, local_mean, paired, to_ycc
from ungrain.networks.estimator import SCALES, loudness
from ungrain.training.batches import Batch
from ungrain.training.recipe import Recipe


def asymmetric(estimate: Tensor, truth: Tensor, alpha: float) -> Tensor:
    """mean(|alpha - 1[estimate < truth]| (estimate - truth)^2): under-estimating costs 1 - alpha."""
    return (torch.where(estimate < truth, 1 - alpha, alpha) * (estimate - truth).square()).mean()


def total_variation(sigma: Tensor) -> Tensor:
    """mean(horizontal difference^2) + mean(vertical difference^2)."""
    return sigma.diff(dim=3).square().mean() + sigma.diff(dim=2).square().mean()


def squared_error(error: Tensor, drift: Tensor | float = 0) -> Tensor:
    """Each patch's MSE, plus ``drift`` times that of its means by quarter and by place in a 2x2 block.

    A shift of colour or a fine grid adds little to the MSE, yet is the first thing that an eye finds.
    """
    means = F.adaptive_avg_pool2d(F.pixel_unshuffle(error, 2), 2)
    return error.square().mean((1, 2, 3)) + drift * means.square().mean((1, 2, 3))


def log_mse(errors: Tensor) -> Tensor:
    """mean(log(each patch's MSE + 4e-5)): light noise counts as much as heavy, up to about 44 dB."""
    return torch.log(errors + 4e-5).mean()


def measure_noise(noise: Tensor) -> Tensor:
    """Our estimator's label: RMS of luma and chroma in ``noisy - clean`` around each cell, at each scale."""
    ycc = to_ycc(noise)
    levels = []
    for scale in SCALES:
        power = F.avg_pool2d(F.avg_pool2d(ycc, scale).square(), CELL // scale)
        levels.append(paired(power))
    return local_mean(torch.cat(levels, 1), 3).sqrt()


def faint(image: Tensor, radius: float, limit: Tensor) -> Tensor:
    """What a Gaussian blur would remove, softly held within each cell's ``limit`` for luma and for chroma."""
    places = (torch.arange(length, device=image.device) / radius for length in image.shape[2:])
    down, across = (F.threshold((x[:, None] - x).square().div(-2).softmax(1), 1e-4, 0) for x in places)
    ycc = to_ycc(image).contiguous()
    blurred = F.normalize(down, 1) @ ycc @ F.normalize(across, 1).T
    limit = enlarge(limit.contiguous(), CELL)[:, YCC] + 1e-9
    return from_ycc(limit * torch.tanh((ycc - blurred) / limit))


def target_at_strength(batch: Batch, level: Tensor) -> Tensor:
    """Below 1, a strength leaves 1 - strength of the noise. Above 1, it also smooths away faint detail."""
    strength = enlarge(batch.strength, CELL)[:, YCC]
    left = F.relu(1 - strength) * to_ycc(batch.noisy - batch.clean)
    return batch.clean + from_ycc(left) - faint(batch.clean, 7, level * F.relu(batch.strength - 1) * 2.5)


class Objective(nn.Module):
    """A recipe's loss terms, by name and already weighted."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.weights, self.measured = recipe.loss, recipe.network.kind == "swift"
        self.strengths, self.perceptual = recipe.data.strengths, None
        if recipe.loss.perceptual:
            from ungrain.training.perceptual import Perceptual

            self.perceptual = Perceptual()

    def forward(self, output: Output, batch: Batch) -> dict[str, Tensor]:
        weights, result = self.weights, batch.noisy + output.residual
        level = measure_noise(batch.noisy - batch.clean)
        if weights.lean:
            limit = weights.lean * level[:, :2] * batch.synthetic[:, None, None, None]
            batch = batch._replace(clean=batch.clean - faint(batch.clean, 1, limit))
        target = target_at_strength(batch, level[:, :2]) if self.strengths else batch.clean
        errors = squared_error(result - target, weights.drift * (1 + batch.synthetic))
        terms = {"reconstruction": log_mse(errors) if weights.reconstruction == "log-mse" else errors.mean()}
        if output.sigma is not None:
            if self.measured:
                sigma = loudness(output.sigma)
                terms["asymmetric"] = weights.asymmetric * asymmetric(sigma, loudness(level), weights.alpha)
            else:
                sigma, known = output.sigma, batch.synthetic[:, None, None, None]
                terms["asymmetric"] = weights.asymmetric * asymmetric(
                    sigma * known, batch.sigma, weights.alpha
                )
            terms["tv"] = weights.tv * total_variation(sigma)
        if self.perceptual:
            terms["perceptual"] = weights.perceptual * self.perceptual(result, target)
        return terms
