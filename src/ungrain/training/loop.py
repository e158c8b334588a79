"""The one training loop."""

import json
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import DataLoader

from ungrain.camera import read_curves
from ungrain.errors import InputError, UngrainError
from ungrain.models import locate
from ungrain.networks import Network, NetworkConfig, build
from ungrain.networks.devices import true_float32
from ungrain.networks.growth import grow
from ungrain.networks.model_file import load_model, save_model
from ungrain.training.batches import Batch, Batches, echoed, single_threaded
from ungrain.training.checkpoint import Progress, load_checkpoint, read_progress, save_checkpoint
from ungrain.training.losses import Objective
from ungrain.training.optimizers import build_optimizers
from ungrain.training.photos import Photos, open_photos
from ungrain.training.recipe import Recipe, Stage
from ungrain.training.team import Team, join_team

LOG_SECONDS = 20
VALIDATIONS = 10
MAX_SKIPS_IN_A_ROW = 50

Record = dict[str, Any]


@dataclass(frozen=True)
class Run:
    recipe: Recipe
    folder: Path
    clean: Sequence[Path] = ()
    pairs: Sequence[Path] = ()
    curves: Path | None = None
    start: str | Path | None = None
    """A model to continue from. Its network replaces the recipe's, unless the recipe says ``grow``."""
    steps: int | None = None
    minutes: float | None = None
    device: str = "cpu"
    workers: int | None = None
    compile: bool = False
    checkpoint_seconds: float = 60

    def share_done(self, progress: Progress) -> float:
        """With both budgets, the one that runs out first counts."""
        by_time = progress.seconds / 60 / self.minutes if self.minutes else 0
        steps = self.steps or (None if self.minutes else self.recipe.steps)
        return max(by_time, progress.step / steps if steps else 0)


def train(run: Run, report: Callable[[Record], None] = lambda record: None) -> Path:
    """Train, or resume from the folder's checkpoint, and return the model file. ``report`` gets the log."""
    if not run.clean and not run.pairs:
        raise InputError("training needs clean photos (--clean), real pairs (--pairs), or both")
    if (run.folder / "model.onnx").exists() and not (run.folder / "checkpoint.safetensors").exists():
        raise InputError(f"{run.folder} already holds a model.onnx: choose another folder")
    run.folder.mkdir(parents=True, exist_ok=True)
    with (
        join_team(run.device) as team,
        open_photos(run.clean, run.pairs, run.folder / f".photos-{team.rank}") as photos,
    ):
        trainer = Trainer(run, team, photos, report)
        with true_float32(tune=True):
            trainer.fit()
        if team.rank == 0:
            trainer.export()
    return run.folder / "model.onnx"


class Trainer:
    def __init__(self, run: Run, team: Team, photos: Photos, report: Callable[[Record], None]) -> None:
        self.run, self.team, self.report, self.recipe = run, team, report, run.recipe
        torch.manual_seed(self.recipe.seed)
        self.checkpoint = run.folder / "checkpoint.safetensors"
        self.network, config, history = self._starting_point()
        self.recipe = self.recipe.model_copy(update={"network": config})
        self.network.to(team.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._choose_learners()
        self.bfloat16 = team.native_bfloat16
        self.optimizers = build_optimizers(self.network, self.recipe, self.bfloat16)
        self.objective = Objective(self.recipe).to(team.device)
        self.losses = torch.compile(self._losses, dynamic=False) if run.compile else self._losses
        plan = {
            "recipe": self.recipe.model_dump(mode="json"),
            "data": {
                "folders": [folder.resolve().name for folder in (*run.clean, *run.pairs)],
                "clean": len(photos.clean),
                "pairs": len(photos.pairs),
                "curves": run.curves and run.curves.name,
            },
            "budget": {"steps": run.steps, "minutes": run.minutes},
            "start": run.start and Path(run.start).name,
            "processes": team.size,
        }
        self.progress = Progress(plan, history)
        if self.checkpoint.exists():
            self.progress = load_checkpoint(self.checkpoint, self.network, self.optimizers, plan)
        # Counting the earlier runs gives a continued model batches that it has not seen.
        seed = [self.recipe.seed, len(self.progress.history), team.rank]
        self.batches = Batches(photos, self.recipe.data, read_curves(run.curves) if run.curves else (), seed)

    def _starting_point(self) -> tuple[Network, NetworkConfig, list[Record]]:
        config = self.recipe.network
        if self.run.start is None:
            return build(config), config, []
        if self.checkpoint.exists():  # the model that the run started from may have been replaced since
            stored = Recipe.model_validate(read_progress(self.checkpoint).plan["recipe"]).network
            return build(stored), config if self.recipe.grow else stored, []
        network, own, info = load_model(locate(self.run.start))
        if self.recipe.grow:
            return grow(network, build(config)), config, info.history
        return network, own, info.history

    def _choose_learners(self) -> None:
        for name, weight in self.network.named_parameters():
            weight.requires_grad = name.startswith("retouch.") == (self.recipe.trains == "retouch")
        if not any(weight.requires_grad for weight in self.network.parameters()):
            raise InputError("this recipe trains the retouch, which needs network.retouch = true")

    def fit(self) -> None:
        run, progress = self.run, self.progress
        held_out = self.batches.validation()
        workers = self.team.loader_workers if run.workers is None else run.workers
        loader = DataLoader(
            self.batches,
            batch_size=None,
            sampler=self._keys(),
            num_workers=workers,
            worker_init_fn=single_threaded,
            pin_memory=self.team.device.type == "cuda",
        )
        recent: dict[str, list[float]] = defaultdict(list)
        logged = saved = progress.seconds
        skips, clock = 0, time.monotonic()
        for batch in echoed((batch.to(self.team.device) for batch in loader), self.recipe.data.echoes):
            done = run.share_done(progress)
            if done >= 1:
                break
            rate = self.recipe.at(done)[1] * min(1, (progress.step + 1) / (self.recipe.warmup + 1))
            terms = self._step(batch, rate)
            # The team shares one clock, so that all its members stop at the same step.
            elapsed = torch.tensor([time.monotonic() - clock], device=self.team.device)
            clock = time.monotonic()
            self.team.average([elapsed])
            progress.step, progress.seconds = progress.step + 1, progress.seconds + elapsed.item()
            skips = 0 if terms else skips + 1
            if not terms:
                self._log({"skipped": "the loss or its gradient is not finite"})
            if skips >= MAX_SKIPS_IN_A_ROW:
                raise UngrainError(f"training diverged at step {progress.step}: try a lower learning rate")
            for name, value in terms.items():
                recent[name].append(value)
            milestone = int(run.share_done(progress) * VALIDATIONS) > int(done * VALIDATIONS)
            if milestone or progress.seconds - logged >= LOG_SECONDS:
                scores = {
                    f"psnr_{k}": validate(self.network, v, self.team)
                    for k, v in held_out.items()
                    if milestone
                }
                self._log(
                    {"rate": rate, **{name: fmean(values) for name, values in recent.items()}, **scores}
                )
                recent.clear()
                logged = progress.seconds
            if terms and progress.seconds - saved >= run.checkpoint_seconds:
                self._save()
                saved = progress.seconds
        self._save()

    def export(self) -> None:
        progress = self.progress
        entry = progress.plan | {"steps": progress.step, "minutes": round(progress.seconds / 60, 1)}
        history = [*progress.history, entry | {"device": self.team.device.type}]
        save_model(self.network.state_dict(), self.recipe.network, history, self.run.folder / "model.onnx")

    def _keys(self) -> Iterator[tuple[int, Stage]]:
        """Loader workers ask ahead of the loop, so a step's stage comes from its own number."""
        for step in count(self.progress.step, 1 + self.recipe.data.echoes):
            ahead = Progress({}, step=step, seconds=self.progress.seconds)
            yield step, self.recipe.at(self.run.share_done(ahead))[0]

    def _losses(self, batch: Batch) -> dict[str, Tensor]:
        with torch.autocast(self.team.device.type, torch.bfloat16, enabled=self.bfloat16):
            output = self.network(batch.noisy, batch.strength, views=self.recipe.data.views)
        return self.objective(output, batch)

    def _step(self, batch: Batch, rate: float) -> dict[str, float]:
        """Learn from one batch and return its loss terms, or nothing if it had to be skipped."""
        # The retouch learns from finished results, which a network gives only outside training.
        self.network.train(self.recipe.trains == "denoiser").zero_grad()
        terms = self.losses(batch)
        torch.stack(list(terms.values())).sum().backward()
        self.team.average([p.grad for p in self.network.parameters() if p.grad is not None])
        norm = torch.nn.utils.clip_grad_norm_(self.network.parameters(), self.recipe.clip or float("inf"))
        if not norm.isfinite():
            return {}
        for optimizer in self.optimizers:
            optimizer.param_groups[0]["lr"] = rate
            optimizer.step()
        return {name: term.item() for name, term in terms.items()}

    def _save(self) -> None:
        if self.team.rank == 0:
            save_checkpoint(self.checkpoint, self.network, self.optimizers, self.progress)

    def _log(self, record: Record) -> None:
        if self.team.rank == 0:
            progress = self.progress
            record = {
                "step": progress.step,
                "seconds": progress.seconds,
                "done": self.run.share_done(progress),
            } | record
            with (self.run.folder / "log.jsonl").open("a", encoding="utf-8") as file:
                print(json.dumps(record), file=file)
            self.report(record)


@torch.no_grad()
def validate(network: Network, batches: list[Batch], team: Team) -> float:
    """Mean PSNR of the patches. Each counts up to 50 dB, so that noise-free ones do not swamp the mean."""
    network.eval()
    errors = []
    for batch in (batch.to(team.device) for batch in batches):
        result = batch.noisy + network(batch.noisy, batch.strength, views=len(batch.noisy)).residual
        errors.append((result - batch.clean).square().mean((1, 2, 3)))
    return -10 * torch.cat(errors).clamp(min=1e-5).log10().mean().item()
