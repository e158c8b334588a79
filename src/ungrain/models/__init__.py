"""Model files: the shipped ones, and the contract that every one keeps.

A model is one ONNX graph with `Info` as JSON in its metadata. Height and width are multiples of its `grid`.

========  ======  ===============  ==========================================================================
image     input   1 x 3 x H x W    display-encoded RGB, white at 1
strength  input   1 x 2 x H/8 ...  factors on the luma and chroma noise of each cell
profile   input   as survey        the sum of the surveys of the photo's tiles (absent if nothing is pooled)
residual  output  1 x 3 x H x W    what to add to the image
noise     output  1 x 2 x H/8 ...  luma and chroma standard deviations (absent in a blind network)
survey    output  1 x bins x n     depends on the image alone (absent if nothing is pooled)
========  ======  ===============  ==========================================================================
"""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ungrain.errors import ModelError

FORMAT = 2
"""Format 1 is read as it is: its networks only lack some settings."""
METADATA_KEY = "ungrain"
CELL = 8
ALIGN = 16


@dataclass(frozen=True)
class Info:
    """What a model file says about itself."""

    network: dict[str, Any]
    halo: int
    separate_strengths: bool
    history: list[dict[str, Any]]
    """Recipe, data and steps of each training run that led to these weights, oldest first."""
    grid: int = ALIGN

    def dumps(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)})

    @classmethod
    def loads(cls, text: str | None, path: Path) -> "Info":
        try:
            fields = json.loads(text or "")
            if (version := fields.pop("format")) > FORMAT:
                raise ModelError(f"{path}: model format {version} needs a newer ungrain")
            return cls(**fields)
        except (json.JSONDecodeError, KeyError, TypeError, AttributeError) as error:
            raise ModelError(
                f"{path}: not a model that ungrain trained (it has no valid description)"
            ) from error


def shipped() -> list[str]:
    return sorted(path.stem for path in Path(__file__).parent.glob("*.onnx"))


def locate(model: str | Path) -> Path:
    """The file of a shipped model's name, or of a path."""
    if model in shipped():
        return Path(__file__).with_name(f"{model}.onnx")
    if not Path(model).is_file():
        raise ModelError(f"model {model} is neither a file nor a shipped model ({', '.join(shipped())})")
    return Path(model)
