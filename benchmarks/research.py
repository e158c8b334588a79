"""The noise synthesiser and the trainer."""

from benchmarks.common import apart, mirrored, seconds, shape_of


def research(inputs):
    yield "Research", "Rate"
    yield from apart(_rates, inputs, inputs.photo(shape_of(2)))


def _rates(inputs, photo):
    import numpy as np

    from ungrain.camera import NOISE_MODELS, draw_camera, shoot
    from ungrain.training.loop import Run, train
    from ungrain.training.recipe import load_recipe

    rows, pixels, rng = [], mirrored(inputs.original, (1000, 1000)), np.random.default_rng(0)
    for name in ("hg+isp+jpeg", "rich"):
        time = seconds(lambda: shoot(pixels / 255, draw_camera(NOISE_MODELS[name], rng), rng), 9)  # noqa: B023
        rows.append((f"Synthesis, `{name}`", f"{1 / time:.1f} MP/s"))
    for name, steps in (("fast", 20), ("cbdnet", 3)):
        stage = {"steps": steps, "learning_rate": 1e-3, "patch": 64, "batch": 16}
        log, recipe = [], load_recipe(name, {"stages": [stage]})
        train(Run(recipe, inputs.folder / name, [inputs.copies(photo, 1)]), log.append)
        rate = (log[-1]["step"] - log[0]["step"]) / (log[-1]["seconds"] - log[0]["seconds"])
        rows.append((f"Training `{name}`, 16 patches of 64 px", f"{rate:.2f} steps/s"))
    return rows
