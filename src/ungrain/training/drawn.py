"""Things drawn into training patches, because life has more of them than the training photos do."""

import cv2
import numpy as np

from ungrain.camera.processing import blur, resize


def overprint(patch: np.ndarray, zoom: float, rng: np.random.Generator) -> np.ndarray:
    """Flat colours, curves and lettering, as on signs and labels."""
    size = len(patch)
    for layer in range(rng.integers(2, 6)):
        ink = np.zeros((size, size), np.uint8)
        x, y = rng.integers(-size // 4, size, 2).tolist()
        if layer < 3 and rng.random() < 0.5:
            axes, width = rng.integers(3, size, 2).tolist(), int(rng.integers(-8, 8) * zoom)
            cv2.ellipse(ink, (x, y), axes, 0, 0, 360, 255, width, cv2.LINE_AA)
        elif layer < 2:
            cv2.rectangle(ink, (x - size, y - size), (x, y), 255, -1)
            if zoom <= 1 and rng.random() < 0.3:  # stripes and checks as fine as a pixel
                rows, columns = np.indices(ink.shape) // rng.integers(1, 4)
                ink *= ((rows + columns * rng.integers(2)) % 2).astype(np.uint8)
        else:
            text = "".join(map(chr, rng.integers(48, 123, 12)))
            cv2.putText(
                ink,
                text,
                (x - size // 2, y),
                0,
                rng.uniform(0.3, 0.7) * zoom,
                255,
                1 + layer % 2,
                cv2.LINE_AA,
            )
        turn = cv2.getRotationMatrix2D((size // 2, size // 2), rng.uniform(0, 360) * (rng.random() < 0.6), 1)
        cover = cv2.warpAffine(ink / np.float32(255), turn, (size, size), borderMode=cv2.BORDER_REPLICATE)
        shade = np.clip(rng.uniform(-0.1, 1.1) + rng.normal(0, 0.4 * rng.random(), 3), 0, 1).astype(
            np.float32
        )
        patch = patch + blur(cover, 0.5 * (zoom - 1))[..., None] * (shade - patch)
    return patch


def stars(size: int, density: float, rng: np.random.Generator) -> np.ndarray:
    """Points of light a few pixels wide, which a denoiser must tell from hot pixels."""
    sky = np.zeros((size, size, 3), np.float32)
    count = rng.poisson(density * size * size)
    rows, columns = rng.integers(size, size=(2, count))
    sky[rows, columns] = rng.uniform(0.2, 1, (count, 1)) ** 2 * rng.uniform(0.75, 1, (count, 3))
    width = rng.uniform(0.65, 1.5)
    return blur(sky, width) * (2 * np.pi * width**2)


def thicket(patch: np.ndarray, length: float, rng: np.random.Generator) -> np.ndarray:
    """Strands that cover a patch, as grass, fur and gravel do, and leave no flat place to judge noise by."""
    size, count = len(patch), int(len(patch) ** 2 / length / 1.5)
    starts = rng.uniform(0, 2 * size, (count, 2))
    angles = rng.uniform(0, np.pi) + rng.normal(0, rng.choice((0.3, 3)), count)
    reach = rng.exponential(length, (count, 1)) * np.stack([np.cos(angles), np.sin(angles)], 1)
    ends = np.stack([starts - reach, starts + reach], 1).astype(np.int32)
    widths = (1 + rng.pareto(1.6, count)).clip(1, 10).astype(int)
    shade = np.full((2 * size, 2 * size), 128, np.uint8)
    for (start, end), width, grey in zip(
        ends.tolist(), widths.tolist(), rng.normal(128, 45, count).tolist(), strict=True
    ):
        cv2.line(shade, start, end, grey, width)
    relief = resize(shade / np.float32(128) - 1, size, size)[..., None]
    return (0.5 * patch + 0.5 * patch.mean((0, 1))) * (1 + rng.uniform(0.7, 1.5) * relief)
