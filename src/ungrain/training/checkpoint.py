"""Checkpoints: a safetensors file of weights and optimiser state, with the run's progress as JSON."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import nn

from ungrain.atomic import sweep, writing
from ungrain.errors import InputError, ModelError
from ungrain.training.recipe import Recipe

FORMAT = 1


@dataclass
class Progress:
    plan: dict[str, Any]
    """Recipe, data and budget. A run resumes only under the same plan."""
    history: list[dict[str, Any]] = field(default_factory=list)
    """The earlier runs of the model that this one started from."""
    step: int = 0
    seconds: float = 0.0


def save_checkpoint(
    path: Path, network: nn.Module, optimizers: list[torch.optim.Optimizer], progress: Progress
) -> None:
    tensors = {f"network/{name}": tensor for name, tensor in network.state_dict().items()}
    for number, optimizer in enumerate(optimizers):
        for index, state in optimizer.state_dict()["state"].items():
            tensors |= {f"optimizer/{number}/{index}/{name}": tensor for name, tensor in state.items()}
    metadata = {"format": str(FORMAT), "progress": json.dumps(asdict(progress))}
    with writing(path) as partial:
        save_file({name: tensor.cpu().contiguous() for name, tensor in tensors.items()}, partial, metadata)
    sweep([path])  # what an earlier kill left half written


def read_progress(path: Path) -> Progress:
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata()
            if int(metadata["format"]) > FORMAT:
                raise ModelError(f"{path}: checkpoint format {metadata['format']} needs a newer ungrain")
            progress = Progress(**json.loads(metadata["progress"]))
        # Settings that are newer than the checkpoint take their defaults.
        progress.plan["recipe"] = Recipe.model_validate(progress.plan["recipe"]).model_dump(mode="json")
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise ModelError(f"{path}: damaged, or not an ungrain checkpoint ({error})") from error
    return progress


def load_checkpoint(
    path: Path, network: nn.Module, optimizers: list[torch.optim.Optimizer], plan: dict[str, Any]
) -> Progress:
    progress = read_progress(path)
    tensors = {tuple(name.split("/")): tensor for name, tensor in load_file(path).items()}
    if changed := [key for key in plan if plan[key] != progress.plan.get(key)]:
        raise InputError(
            f"{path.parent} holds a run that differs in {', '.join(changed)}: "
            "repeat its command to resume it, or choose another folder"
        )
    network.load_state_dict({key[1]: tensor for key, tensor in tensors.items() if key[0] == "network"})
    for number, optimizer in enumerate(optimizers):
        saved = optimizer.state_dict()
        for key, tensor in tensors.items():
            if key[:2] == ("optimizer", str(number)):
                saved["state"].setdefault(int(key[2]), {})[key[3]] = tensor
        optimizer.load_state_dict(saved)
    return progress
