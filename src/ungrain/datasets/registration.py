"""Whether two shots show the same thing in the same place and light, judged on small, soft previews."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ungrain.colour import TO_YCC
from ungrain.errors import needs_extra
from ungrain.photo.samples import cast, to_float

with needs_extra("research", "making pairs"):
    import cv2

    from ungrain.camera.processing import blur

_LONGEST = 1024
_SOFTNESS = 2.0


class Preview(NamedTuple):
    pixels: np.ndarray
    """Blurred, so that noise counts for little; float16, since a burst may have hundreds."""
    scale: int
    """The photo's pixels to one of the preview's."""
    grain: float
    """The fine variation in the flattest parts, which is mostly noise."""


class Match(NamedTuple):
    shift: float
    """In the photo's pixels, at the corner that moved most."""
    gains: np.ndarray
    """The shot's red, green and blue over the reference's."""
    changed: float
    """The share of the picture that differs by more than noise, shift and gains explain."""

    @property
    def brightness(self) -> float:
        """The relative difference in the channel that differs most, so that white balance counts too."""
        return float(max(self.gains - 1, key=abs))


def preview(image: np.ndarray) -> Preview:
    scale = min(-(-max(image.shape[:2]) // _LONGEST), *image.shape[:2])
    height, width = (length // scale for length in image.shape[:2])
    whole = cast(image[: height * scale, : width * scale], np.uint16)
    # Clipping and the tone curve move the mean of heavy noise far more than its median.
    small, medians = (
        to_float(cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA))
        for pixels in (whole, cv2.medianBlur(whole, 5))
    )
    grain = np.sqrt(np.percentile(blur(np.square(small - blur(small, _SOFTNESS)).mean(2), 4), 25))
    return Preview(blur(medians, _SOFTNESS).astype(np.float16), scale, float(grain))


def oddness(previews: list[Preview]) -> list[float]:
    """How far each is from the median of all."""
    stack = np.stack([each.pixels[::4, ::4, 1] for each in previews]).astype(np.float32)
    return np.square(stack - np.median(stack, 0)).mean((1, 2)).tolist()


def compare(shot: Preview, reference: Preview) -> Match:
    moving, fixed = shot.pixels.astype(np.float32), reference.pixels.astype(np.float32)
    height, width = fixed.shape[:2]
    warp = _motion(moving @ TO_YCC[0], fixed @ TO_YCC[0])
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    aligned: np.ndarray = cv2.warpAffine(
        moving, warp, (width, height), flags=flags, borderValue=(np.nan,) * 3
    )
    # Near either picture's border, the blur has mixed in different things.
    inside = np.asarray(np.isfinite(aligned).all(2), np.uint8)
    seen = cv2.erode(inside, np.ones((9, 9)), borderValue=0) > 0
    shift, pixels, truth = 0.0, moving.reshape(-1, 3), fixed.reshape(-1, 3)
    if seen.mean() > 0.25 and _is_real(aligned[seen], moving[seen], fixed[seen]):
        corners = np.array([[0, width, 0, width], [0, 0, height, height], [1, 1, 1, 1]])
        shift = float(np.hypot(*(warp @ corners - corners[:2])).max()) * shot.scale
        pixels, truth = aligned[seen], fixed[seen]
    gains = _gains(pixels, truth)
    difference = np.abs((pixels - truth * gains) @ TO_YCC[0])
    limit = np.clip(12 * np.median(difference), 0.05, 0.12)
    return Match(shift, gains, float((difference > limit).mean()))


def _motion(moving: np.ndarray, fixed: np.ndarray) -> np.ndarray:
    """The turn and shift between two grey images: roughly by phase correlation, then finely by ECC."""
    warp: np.ndarray = np.eye(2, 3, dtype=np.float32)
    if min(fixed.shape) < 32:
        return warp
    # At a quarter of the size the previews are sharp again, which phase correlation needs.
    coarse = [np.ascontiguousarray(image[::4, ::4]) - image.mean() for image in (fixed, moving)]
    window = cv2.createHanningWindow(coarse[0].shape[::-1], cv2.CV_32F)
    warp[:, 2] = 4 * np.nan_to_num(cv2.phaseCorrelate(coarse[0], coarse[1], window)[0])
    stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 20, 1e-6)
    with suppress(cv2.error):  # it does not converge on flat or unrelated pictures
        warp = cv2.findTransformECC(fixed, moving, warp.copy(), cv2.MOTION_EUCLIDEAN, stop)[1]
    return warp


def _gains(pixels: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """From the midtones, since clipped noise lifts shadows and dims highlights even in a perfect pair."""
    level = (pixels + truth) / 2
    midtones = (level > 0.12) & (level < 0.88)
    # A channel with almost no midtones tends to a gain of 1.
    prior = 0.002 * len(level)
    shot, reference = ((side * midtones).sum(0, np.float64) + prior for side in (pixels, truth))
    return (shot / reference).astype(np.float32)


def _is_real(aligned: np.ndarray, unaligned: np.ndarray, fixed: np.ndarray) -> bool:
    """In a flat scene the search wanders on noise. Undoing a real shift makes two shots more alike."""
    after, before = _unexplained(aligned, fixed), _unexplained(unaligned, fixed)
    return after < min(0.5, 0.85 * before)


def _unexplained(pixels: np.ndarray, truth: np.ndarray) -> float:
    """1 - r^2 of the lumas, which no change of brightness or contrast affects."""
    (own, shared), (_, other) = np.cov(pixels @ TO_YCC[0], truth @ TO_YCC[0], bias=True)
    return float(1 - shared**2 / (own * other + 1e-24))
