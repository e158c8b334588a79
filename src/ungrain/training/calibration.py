"""Measure the input range of each convolution that the CPU engine may run in 8 bits."""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from ungrain.networks import Network
from ungrain.training.batches import Batch

PERCENTILE = 99.995
"""Clipping the rarest values leaves finer steps for all the others."""


@torch.no_grad()
def input_ranges(network: Network, batches: Iterable[Batch], views: int) -> dict[str, list[float]]:
    """By weight name. A range is 0 to 255 steps after a ReLU, and -128 to 127 otherwise."""
    layers = network.eight_bit_layers()
    if not layers:
        return {}
    seen: dict[str, list[np.ndarray]] = defaultdict(list)

    def watch(name: str, _: nn.Module, inputs: tuple[Tensor]) -> None:
        seen[name].append(inputs[0].flatten()[::7].cpu().numpy().copy())

    hooks = [
        m.register_forward_pre_hook(partial(watch, name))
        for name, m in network.named_modules()
        if m in layers
    ]
    for batch in batches:
        network(batch.noisy, batch.strength, views=views)
    for hook in hooks:
        hook.remove()
    ranges = {}
    for name, parts in seen.items():
        values = np.concatenate(parts)
        high = float(np.nanpercentile(np.abs(values), PERCENTILE)) + 1e-6
        ranges[f"network.{name}.weight"] = [-high * 128 / 127 if (values < 0).any() else 0, high]
    return ranges
