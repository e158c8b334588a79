"""The paper's ablations: one narrowed network for each variant, on equal budgets, scored on the same sets."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import numpy as np

from ungrain.camera import Camera, shoot
from ungrain.camera.response import SRGB
from ungrain.denoiser import denoise
from ungrain.errors import InputError
from ungrain.evaluation.metrics import psnr, to_8_bits
from ungrain.evaluation.pairs import list_pairs, list_photos
from ungrain.evaluation.scoring import evaluate
from ungrain.training.loop import Record, Run, train
from ungrain.training.photos import read_rgb
from ungrain.training.recipe import Recipe, load_recipe

VARIANTS = (
    "cbdnet",
    "cbdnet-jpeg",
    "cbdnet-g",
    "cbdnet-hg",
    "cbdnet-g-isp",
    "cbdnet-synthetic",
    "cbdnet-real",
    "cbdnet-alpha-0.4",
    "cbdnet-alpha-0.5",
    "cbdnet-blind",
)
LEVELS = {"light": (0.02, 0.005), "heavy": (0.14, 0.05)}
"""sigma_s and sigma_c near each end of the paper's range."""


def narrowed(name: str, width: int, patch: int, batch: int, seed: int) -> Recipe:
    """A variant's recipe with a smaller network and batch. Its loss, noise and rates stay the paper's."""
    recipe = load_recipe(name)
    if recipe.network.kind != "cbdnet":
        raise InputError(f"recipe {name} is not one of the paper's network, so it cannot be narrowed")
    network = {
        "width": width,
        "estimator": max(1, recipe.network.estimator * width // 64) if recipe.network.estimator else 0,
    }
    stages = [stage.model_dump() | {"patch": patch, "batch": batch} for stage in recipe.stages]
    return load_recipe(name, {"network": network, "stages": stages, "seed": seed})


def ablate(
    recipes: dict[str, Recipe],
    shared: Run,
    tests: Sequence[Path],
    unseen: Path | None,
    report: Callable[[Record], None],
) -> Iterator[tuple[str, dict[str, float]]]:
    """Train and score each variant in its own subfolder. Finished ones are only scored again."""
    for folder in tests:
        list_pairs(folder)  # a wrong folder should not wait for a training run to be found
    photos = [read_rgb(path) for path in list_photos(unseen)] if unseen else []
    names = [folder.resolve().name for folder in tests]
    if len(set(names)) < len(names):
        names = [str(folder) for folder in tests]
    for variant, recipe in recipes.items():
        model = train(replace(shared, recipe=recipe, folder=shared.folder / variant), report)
        scores = {
            name: fmean(score.psnr for score in evaluate(folder, model, ssim=None, device=shared.device))
            for name, folder in zip(names, tests, strict=True)
        }
        for level, sigmas in LEVELS.items() if photos else ():
            camera, rng = Camera(*sigmas, SRGB, "RGGB", levels=255), np.random.default_rng(0)
            shots = (shoot(photo / np.iinfo(photo.dtype).max, camera, rng) for photo in photos)
            scores[level] = fmean(
                psnr(to_8_bits(denoise(shot.noisy, model=model, device=shared.device)), to_8_bits(shot.clean))
                for shot in shots
            )
        yield variant, scores
