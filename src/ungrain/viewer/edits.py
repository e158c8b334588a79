"""What the user has chosen for one photo, and its form as JSON."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from ungrain.controls import MAX_STRENGTH
from ungrain.errors import InputError

SLIDERS = ("strength", "luminance", "colour")
FARTHEST = 1_000_000


@dataclass(frozen=True)
class Stroke:
    """A path of (x, y) in the photo's stored pixels. It protects what it covers, or erases protection."""

    points: tuple[tuple[float, float], ...]
    radius: float
    opacity: float = 1.0
    erase: bool = False


Step = Stroke | Literal["invert"]


@dataclass(frozen=True)
class Edit:
    """The mask is kept as the steps that paint it, which are small and can be undone after a restart."""

    model: str
    strength: float = 1.0
    luminance: float = 1.0
    colour: float = 1.0
    mask: tuple[Step, ...] = ()

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, fields: Any, models: list[str]) -> Edit:
        """Only ``models`` are accepted, so a request cannot name a file. What is absent has its default."""
        try:
            edit = cls(
                fields.get("model", models[0]),
                mask=tuple(map(_step, fields.get("mask", ()))),
                **{name: _number(fields.get(name, 1), name, 0, MAX_STRENGTH) for name in SLIDERS},
            )
        except InputError:
            raise
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError("the settings are malformed") from error
        if edit.model not in models:
            raise InputError(f"the model {edit.model} is not loaded (ungrain view takes it as --model)")
        return edit


def _step(fields: Any) -> Step:
    if fields == "invert":
        return "invert"
    first, *others = (
        (_number(x, "x", -FARTHEST, FARTHEST), _number(y, "y", -FARTHEST, FARTHEST))
        for x, y in fields["points"]
    )
    return Stroke(
        (first, *others),
        _number(fields["radius"], "radius", 1, FARTHEST),
        _number(fields["opacity"], "opacity", 0, 1),
        bool(fields["erase"]),
    )


def _number(value: Any, name: str, low: float, high: float) -> float:
    if type(value) not in (int, float) or not low <= value <= high:
        raise InputError(f"{name} must be a number from {low:g} to {high:g}")
    return float(value)
