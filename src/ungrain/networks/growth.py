"""A larger network that starts out giving the same results as a trained smaller one."""

import operator

import torch

from ungrain.errors import InputError
from ungrain.networks.base import Network


@torch.no_grad()
def grow(small: Network, large: Network) -> Network:
    """Fill ``large`` from ``small``. New channels and blocks keep their random weights, but nothing old
    listens to them until training finds a use for them. A change of ``lean`` or ``retouch``, or a
    residual block left out, gives only a near copy.
    """
    known, weights = small.state_dict(), large.state_dict()
    for name in known.keys() & weights.keys():
        if name.startswith("unet.up."):  # a run of channels for each pixel of a block, or one for all four
            old, new = (
                state[name].unflatten(0, (-1, state[name.replace("up", "down")].shape[1])).transpose(0, 1)
                for state in (known, weights)
            )
            if old.shape[1] != new.shape[1]:
                old = old.mean(1, keepdim=True).expand(-1, new.shape[1], -1, -1, -1)
            known[name], weights[name] = old, new
    for name, old in known.items():
        if name not in weights and name.startswith(("unet.encoder.", "unet.decoder.", "retouch.")):
            continue
        # Only in these parts do new channels come last, so that the old ones keep their places.
        fits = operator.le if name.startswith(("unet.", "tone.")) else operator.eq
        if name not in weights or not all(map(fits, old.shape, weights[name].shape)):
            raise InputError(f"the model to start from cannot grow into the recipe's network, at {name}")
    for name, new in weights.items():
        if name not in known:
            if ".first." not in name and not name.startswith("retouch."):
                new.zero_()
            continue
        old = known[name]
        new[: len(old)] = 0
        new[tuple(map(slice, old.shape))] = old
    return large
