"""The settings of our network."""

from dataclasses import dataclass
from typing import Literal

from ungrain.networks.base import Depth, Width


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
    revise: bool = False
    """Whether the result is denoised again, except in training."""
    deblotch: bool = False
    """Whether each pass also evens out blotches too wide for the U-Net, except in training."""
    retouch: bool = False
    """Whether the result of all passes is retouched. That part learns only in a run of its own."""
    lean: bool = False
    """Fewer passes over memory: one map scales the U-Net's input and its output, and its levels are enlarged
    by repeating values. `Tone` also sees colours without their noise."""
