"""Distillation (Hinton et al. 2015): a slower model's results, as targets for a quicker one.

Most of the error against a clean photo is detail that no model could find, so it only shakes the weights.
A teacher's result holds what can be found, and nothing else.
"""

from pathlib import Path

import torch

from ungrain.models import locate
from ungrain.networks.model_file import load_model
from ungrain.training.batches import Batch


class Teacher:
    def __init__(self, model: str | Path, device: torch.device, views: int) -> None:
        self.network, self.views = load_model(locate(model))[0].eval(), views
        self.network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    @torch.no_grad()
    def __call__(self, batch: Batch) -> Batch:
        """Mean colours and noise-free patches are left to the truth, where a teacher can only do harm."""
        residual = self.network(batch.noisy, torch.ones_like(batch.strength), views=self.views).residual
        noise = batch.noisy - batch.clean
        error = (noise + residual) * noise.any((1, 2, 3), keepdim=True)
        return batch._replace(taught=batch.clean + error - error.mean((2, 3), keepdim=True))
