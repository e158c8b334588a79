"""The two colour conventions that the noise model, the networks and the denoiser must agree on."""

import numpy as np

TO_YCC = np.array(
    [[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]], dtype=np.float32
)
"""RGB to luma and two chroma channels, as in JPEG (BT.601), with grey at zero chroma."""

FROM_YCC = np.linalg.inv(TO_YCC)


def encode(linear: np.ndarray) -> np.ndarray:
    """The sRGB curve, continued above white and mirrored below black, so that no noise is clipped."""
    size = np.abs(linear)
    return np.copysign(np.where(size > 0.0031308, 1.055 * size ** (1 / 2.4) - 0.055, 12.92 * size), linear)


def decode(encoded: np.ndarray) -> np.ndarray:
    """The inverse of `encode`."""
    size = np.abs(encoded)
    return np.copysign(np.where(size > 0.04045, ((size + 0.055) / 1.055) ** 2.4, size / 12.92), encoded)
