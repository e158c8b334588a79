"""Score a model, the noisy input and any baselines, image by image."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np

from ungrain.controls import Controls
from ungrain.denoiser import Denoiser
from ungrain.evaluation import metrics
from ungrain.evaluation.sets import ImageSet, open_set

NOISY = "noisy input"


class Score(NamedTuple):
    image: str
    method: str
    """`NOISY`, the model as it was named, or a baseline."""
    strength: float | None
    psnr: float
    ssim: float | None


class Summary(NamedTuple):
    method: str
    strength: float | None
    psnr: float
    ssim: float | None
    worst: Score


class Scored(NamedTuple):
    """One method's 8-bit result for one image, with what it was made from and compared with."""

    score: Score
    result: np.ndarray
    noisy: np.ndarray
    truth: np.ndarray


@dataclass(frozen=True)
class Methods:
    """What to score. A strength scales a baseline's sigma as it scales the model's noise map."""

    model: str | Path = "fast"
    device: str = "cpu"
    strengths: Sequence[float] = (1.0,)
    baselines: Sequence[str] = ()

    def results(self, noisy: np.ndarray) -> Iterator[tuple[str, float, np.ndarray]]:
        denoiser = Denoiser(noisy, model=self.model, device=self.device)
        for strength in self.strengths:
            yield str(self.model), strength, metrics.to_8_bits(denoiser.render(Controls(strength)))
        if self.baselines:
            from ungrain.evaluation import baselines

            noisy = metrics.to_8_bits(noisy)
            sigma = baselines.estimate_sigma(noisy)
            for name in self.baselines:
                for strength in self.strengths:
                    yield name, strength, baselines.run(name, noisy, strength * sigma)


def evaluate(
    folder: str | Path, model: str | Path = "fast", *, ssim: str | None = "channel", device: str = "cpu"
) -> list[Score]:
    """The model's score on each image of a set. ``ssim=None`` skips SSIM.

    >>> statistics.fmean(score.psnr for score in evaluate("test/nam", "run/model.onnx", ssim=None))
    """
    images, methods = open_set(Path(folder)), Methods(model, device)
    return [
        scored.score
        for name in images.images
        for scored in score_image(images, name, methods, ssim, with_input=False)
    ]


def score_image(
    images: ImageSet, name: str, methods: Methods, ssim: str | None, *, with_input: bool = True
) -> Iterator[Scored]:
    """Each method's result in turn, so that memory does not grow with their number."""
    source, truth = images.images[name]()
    noisy, truth = metrics.to_8_bits(source), metrics.to_8_bits(truth)

    def scored(method: str, strength: float | None, result: np.ndarray) -> Scored:
        similarity = metrics.ssim(result, truth, ssim) if ssim else None
        return Scored(
            Score(name, method, strength, metrics.psnr(result, truth), similarity), result, noisy, truth
        )

    if with_input and images.paired:
        yield scored(NOISY, None, noisy)
    for result in methods.results(source):
        yield scored(*result)


def summarise(scores: Iterable[Score]) -> list[Summary]:
    """For each method and strength, the means over the images, and the image with the lowest PSNR."""
    groups: dict[tuple[str, float | None], list[Score]] = {}
    for score in scores:
        groups.setdefault((score.method, score.strength), []).append(score)
    summaries = []
    for key, group in groups.items():
        similarities = [score.ssim for score in group if score.ssim is not None]
        psnr, worst = fmean(score.psnr for score in group), min(group, key=lambda score: score.psnr)
        summaries.append(Summary(*key, psnr, fmean(similarities) if similarities else None, worst))
    return summaries
