"""Recipes: everything about a training run but its data, as TOML. docs/training.md lists the keys."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from ungrain.camera import NOISE_MODELS
from ungrain.errors import InputError
from ungrain.models import ALIGN
from ungrain.networks import NetworkConfig

FOLDER = Path(__file__).with_name("recipes")

Share = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(ge=0)]
Count = Annotated[int, Field(gt=0)]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Data(Table):
    noise: str = "hg+isp"
    real: Share = 0.5
    alternate: bool = True
    """Whether each batch is wholly real or wholly synthetic, as in the paper, or holds both."""
    views: Count = 1
    """Patches cut from each photo under one camera. They share a noise profile."""
    vary_scenes: bool = False
    vary_pairs: bool = False
    echoes: Annotated[int, Field(ge=0, le=7)] = 0
    """Further uses of each batch, each another way up, for a GPU that learns faster than CPUs make noise."""
    noise_free: Share = 0.0
    strengths: Share = 0.0
    """The share of photos that train a strength other than 1."""
    validation: Annotated[float, Field(ge=0, lt=1)] = 0.05

    @field_validator("noise")
    @classmethod
    def _known(cls, name: str) -> str:
        if name not in NOISE_MODELS:
            raise ValueError(f"{name!r} is not one of {', '.join(NOISE_MODELS)}")
        return name


class Loss(Table):
    reconstruction: Literal["mse", "log-mse"] = "mse"
    drift: Weight = 0.0
    """Further weight on shifts of colour. It is doubled in synthetic patches, whose truth is exact."""
    lean: Weight = 0.0
    """Fine detail under this share of the noise is left out of synthetic targets. Published photos have more
    of it than a camera's own pixels do, so a network that learns to restore it leaves noise behind."""
    alpha: Share = 0.3
    asymmetric: Weight = 0.5
    tv: Weight = 0.05
    perceptual: Weight = 0.0


class Stage(Table):
    steps: Count
    learning_rate: Weight
    final_learning_rate: Weight | None = None
    patch: Annotated[int, Field(gt=0, multiple_of=ALIGN)] = 128
    batch: Count = 32
    all_scenes: bool = False
    """Whether the validation scenes are trained on too."""


class Recipe(Table):
    format: Literal[1] = 1
    seed: Annotated[int, Field(ge=0)] = 0
    network: Annotated[NetworkConfig, Field(discriminator="kind")]
    grow: bool = False
    """Whether a model to start from grows into this recipe's network, or takes its place."""
    trains: Literal["denoiser", "retouch"] = "denoiser"
    """The part of the network that learns. The other is left as it is."""
    data: Data = Data()
    loss: Loss = Loss()
    optimizer: Literal["adam", "muon"] = "adam"
    weight_decay: Weight = 0.0
    clip: Weight = 0.0
    warmup: Annotated[int, Field(ge=0)] = 0
    stages: Annotated[tuple[Stage, ...], Field(min_length=1)]

    @model_validator(mode="after")
    def _whole_photos(self) -> "Recipe":
        if any(stage.batch % self.data.views for stage in self.stages):
            raise ValueError("each stage's batch must be a multiple of data.views")
        return self

    @property
    def steps(self) -> int:
        return sum(stage.steps for stage in self.stages)

    def at(self, progress: float) -> tuple[Stage, float]:
        """The stage and learning rate at a share of the run. A budget scales all stages alike."""
        position = progress * self.steps
        for stage in self.stages[:-1]:
            if position < stage.steps:
                break
            position -= stage.steps
        else:
            stage = self.stages[-1]
        final = stage.learning_rate if stage.final_learning_rate is None else stage.final_learning_rate
        return stage, stage.learning_rate + (final - stage.learning_rate) * min(1, position / stage.steps)


def named() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.toml"))


def load_recipe(source: str | Path, changes: dict[str, Any] | None = None) -> Recipe:
    """Read a named recipe or a TOML file, and lay ``changes``, shaped like a recipe, over it."""
    try:
        return Recipe.model_validate(_merge(_read(source, ()), changes or {}))
    except ValidationError as error:
        raise InputError(f"recipe {source}: " + "; ".join(map(_describe, error.errors()))) from None


def _describe(fault: Any) -> str:
    key = ".".join(str(part) for part in fault["loc"] if part not in ("swift", "cbdnet"))
    if fault["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        return f"unknown key '{key}'"
    return f"{key}: {fault['msg']}".removeprefix(": ")


def _read(source: str | Path, children: tuple[Path, ...]) -> dict[str, Any]:
    """A recipe's tables, over those of the recipe that it ``extends``."""
    if source in named():
        path = FOLDER / f"{source}.toml"
    else:
        path = (children[-1].parent / source if children else Path(source)).resolve()
    if not path.is_file():
        raise InputError(f"recipe {source} is neither a file nor one of {', '.join(named())}")
    if path in children:
        raise InputError(f"recipe {source} extends itself")
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"recipe {source} is not TOML in UTF-8: {error}") from error
    parent = table.pop("extends", None)
    return table if parent is None else _merge(_read(str(parent), (*children, path)), table)


def _merge(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, new in changes.items():
        old = base.get(key)
        same_kind = (
            isinstance(old, dict) and isinstance(new, dict) and new.get("kind") in (None, old.get("kind"))
        )
        merged[key] = _merge(base[key], new) if same_kind else new
    return merged
