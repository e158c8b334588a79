"""Layers that train, and export, as 8-bit arithmetic, which CPUs run two to four times faster than float32.

The ranges are fixed, and the network learns to fill them and to bear the rounding. Gradients pass through a
rounding as if it were not there. The float weights stay the master copy, and are rounded as they are used.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

WEIGHT_LIMIT = 63
"""Without VNNI, a CPU adds pairs of products in 16 bits, which full 8-bit weights would overflow."""


def _rounded(x: Tensor, step: Tensor | float) -> Tensor:
    """``x`` is the caller's own copy. Rounding it in place saves passes that only a compiler can fuse."""
    if torch.compiler.is_compiling():
        return x + ((x / step).round() * step - x).detach()
    x.data.div_(step).round_().mul_(step)
    return x


def _activation(x: Tensor, step: float, low: int, high: int) -> Tensor:
    if torch.jit.is_tracing():  # this form exports as QuantizeLinear and DequantizeLinear
        return torch.fake_quantize_per_tensor_affine(x, step, 0, low, high)
    return _rounded(F.hardtanh(x, low * step, high * step), step)


def signed(x: Tensor, limit: float = 8) -> Tensor:
    return _activation(x, limit / 128, -128, 127)


def rectified(x: Tensor) -> Tensor:
    """A ReLU that ends at 8."""
    return _activation(x, 8 / 256, 0, 255)


class Conv(nn.Conv2d):
    """A convolution with 7-bit weights, on a scale for each output channel."""

    def forward(self, x: Tensor) -> Tensor:
        step = self.weight.detach().abs().amax((1, 2, 3)) / WEIGHT_LIMIT + 1e-12
        if torch.jit.is_tracing():
            step = torch.tensor(step.tolist())
            weight = torch.fake_quantize_per_channel_affine(
                self.weight, step, torch.zeros(len(step), dtype=torch.int32), 0, -128, 127
            )
        else:
            weight = _rounded(self.weight.clone(), step[:, None, None, None])
        return self._conv_forward(x, weight, self.bias)
