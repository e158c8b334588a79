"""Imports run one way."""

import ast
from pathlib import Path

import ungrain

LAYERS = [
    {"__main__"},
    {"cli", "__init__"},
    {"viewer", "datasets"},
    {"batch", "training", "inspection"},
    {"evaluation"},
    {"files"},
    {"camera", "denoiser", "photo"},
    {"pixels", "survey"},
    {"tiling", "engine"},
    {"networks"},
    {"models", "controls"},
    {"atomic", "colour", "errors", "strips"},
]
DEPTH = {name: depth for depth, layer in enumerate(LAYERS) for name in layer}
ROOT = Path(ungrain.__file__).parent


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path}: imports are absolute"
            yield from (f"{node.module}.{alias.name}".split(".") for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)


def test_each_module_imports_only_from_layers_below_it():
    upward = [
        f"{path.relative_to(ROOT)} imports {'.'.join(name)}"
        for path in ROOT.rglob("*.py")
        for own in [path.relative_to(ROOT).parts[0].removesuffix(".py")]
        for name in imported(path)
        if name[0] == "ungrain" and name[1] != own and DEPTH[name[1]] <= DEPTH[own]
    ]
    assert upward == []


def test_photo_files_know_nothing_of_networks():
    used = {
        name[1] for path in (ROOT / "photo").rglob("*.py") for name in imported(path) if name[0] == "ungrain"
    }
    assert not used & {"engine", "networks", "models", "pixels", "tiling", "denoiser"}
