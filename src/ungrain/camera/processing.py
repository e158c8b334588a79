"""What cameras and editors do to a photo after the response curve."""

from dataclasses import dataclass

import cv2
import numpy as np

from ungrain.colour import FROM_YCC, TO_YCC


def blur(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), sigma) if sigma > 0.2 else image


def resize(image: np.ndarray, height: int, width: int) -> np.ndarray:
    method = cv2.INTER_AREA if height < len(image) else cv2.INTER_CUBIC
    return cv2.resize(image, (width, height), interpolation=method)


def sharpen(image: np.ndarray, amount: float, radius: float) -> np.ndarray:
    return cv2.addWeighted(image, 1 + amount, blur(image, radius), -amount, 0)


def blur_colour(image: np.ndarray, sigma: float) -> np.ndarray:
    blurred = blur(image, sigma)
    return blurred + to_grey(image - blurred)


def to_grey(image: np.ndarray) -> np.ndarray:
    return cv2.transform(image, TO_YCC[[0, 0, 0]])


def compress(image: np.ndarray, quality: int, sampling: str, shift: tuple[int, int] = (0, 0)) -> np.ndarray:
    """A JPEG round trip. ``shift`` moves the grid of blocks, as cropping a photo does."""
    top, left = shift
    pixels = cv2.convertScaleAbs(image.clip(0, 1), alpha=255)[..., ::-1]
    pixels = cv2.copyMakeBorder(pixels, top, 0, left, 0, cv2.BORDER_REFLECT)
    factor = getattr(cv2, f"IMWRITE_JPEG_SAMPLING_FACTOR_{sampling}")
    _, data = cv2.imencode(
        ".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, factor]
    )
    return np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR_RGB))[top:, left:] / np.float32(255)


@dataclass(frozen=True)
class NoiseReduction:
    """A camera's own noise reduction, modelled by the noise that it leaves behind."""

    luma: tuple[float, float, float]
    """The shares of luma noise that are left as they were, finely blurred and coarsely blurred."""
    luma_blurs: tuple[float, float]
    chroma: float
    chroma_blur: float
    edges: tuple[float, float] = (0.0, 0.0)
    """The further shares of luma and chroma noise left in detail, where the camera dares not smooth."""
    edge_contrast: float = 0.01
    coring: float = 0.0
    """Luma noise under this many standard deviations is flattened, which leaves isolated specks."""
    jitter: tuple[float, float] = (0.0, 1.0)
    """How many pixels the noise pushes an edge aside, where filters follow edges, and over what length."""

    def __call__(self, noise: np.ndarray, clean: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        ycc = cv2.transform(noise, TO_YCC)
        luma = np.ascontiguousarray(ycc[..., 0])
        left = sum(
            share * blur(luma, size) for share, size in zip(self.luma, (0, *self.luma_blurs), strict=True)
        )
        if self.coring:
            limit = self.coring * np.sqrt(np.abs(blur(np.square(left), 3))) + 1e-6
            left = left - 0.7 * limit * np.tanh(left / limit)
        smoothed = blur(ycc, self.chroma_blur) * self.chroma
        smoothed[..., 0] = left
        if any(self.edges):
            contrast = blur(cv2.cvtColor(np.square(clean - blur(clean, 2)), cv2.COLOR_RGB2GRAY), 1.2)
            busy = (contrast / (contrast + self.edge_contrast**2))[..., None]
            luma_left, chroma_left = (
                share * blur(ycc, size) for share, size in zip(self.edges, (0.5, 1), strict=True)
            )
            chroma_left[..., 0] = luma_left[..., 0]
            smoothed += busy * chroma_left
        left = cv2.transform(smoothed, FROM_YCC)
        return left + _jitter(clean, *self.jitter, rng) if self.jitter[0] else left


def _jitter(image: np.ndarray, distance: float, length: float, rng: np.random.Generator) -> np.ndarray:
    """The change made by small random moves of each pixel, which partly differ between its colours."""
    change = np.zeros_like(image)
    for axis in ((1, 0), (0, 1)):
        moves = blur(rng.random(image.shape, np.float32) - 0.5, length)
        moves = cv2.transform(moves, 0.5 * np.eye(3) + 0.5 / 3)
        change = change + cv2.Sobel(image, -1, *axis, scale=float(distance / 8 / moves.std())) * moves
    return change
