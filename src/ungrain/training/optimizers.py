"""Adam, as in the paper, and Muon, which gets further in the same time."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from ungrain.training.recipe import Recipe


def orthogonalise(matrices: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
    """Bring each matrix's singular values near 1, by Newton-Schulz steps (Jordan et al. 2024)."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT, dtype).mT
    x = (matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)).to(dtype)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


class Muon(torch.optim.Optimizer):
    """Nesterov momentum, orthogonalised and scaled to Adam's update size.

    PyTorch's own takes no convolution kernels, and always works in bfloat16, which most CPUs only emulate.
    """

    def __init__(self, kernels: Iterable[Tensor], weight_decay: float, dtype: torch.dtype) -> None:
        super().__init__(kernels, {"lr": 0.0, "weight_decay": weight_decay})
        self.dtype = dtype

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        kernels = group["params"]
        for kernel in kernels:
            if not self.state[kernel]:
                self.state[kernel]["momentum"] = torch.zeros_like(kernel)
        # Lists of tensors go together, since a GPU spends longer starting small jobs than doing them.
        momenta, gradients = [self.state[k]["momentum"] for k in kernels], [k.grad for k in kernels]
        torch._foreach_lerp_(momenta, gradients, 0.05)
        torch._foreach_mul_(kernels, 1 - group["lr"] * group["weight_decay"])
        by_shape = defaultdict(list)
        for kernel, direction in zip(kernels, torch._foreach_lerp(gradients, momenta, 0.95), strict=True):
            by_shape[kernel.shape].append((kernel, direction))
        for shape, members in by_shape.items():
            alike, directions = zip(*members, strict=True)
            updates = orthogonalise(torch.stack(directions).flatten(2), self.dtype)
            rate = group["lr"] * 0.2 * max(updates.shape[1:]) ** 0.5
            torch._foreach_sub_(alike, updates.unflatten(2, shape[1:]).unbind(), alpha=rate)


def build_optimizers(network: nn.Module, recipe: Recipe, bfloat16: bool) -> list[torch.optim.Optimizer]:
    """The loop sets the rate. Muon takes the inner kernels; biases and output layers stay with Adam."""
    parameters = [p for p in network.parameters() if p.requires_grad]
    if recipe.optimizer == "adam":
        return [torch.optim.AdamW(parameters, weight_decay=recipe.weight_decay)]
    dtype = torch.bfloat16 if bfloat16 else torch.float32
    inner = {p for p in parameters if p.ndim == 4 and len(p) >= 16}
    return [
        Muon([p for p in parameters if p in inner], recipe.weight_decay, dtype),
        torch.optim.AdamW(
            [p for p in parameters if p not in inner], betas=(0.9, 0.99), weight_decay=0, foreach=True
        ),
    ]
