"""MATLAB files, in which the benchmarks come and go."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ungrain import atomic
from ungrain.errors import InputError, needs_extra

with needs_extra("research", "reading MATLAB files"):
    import h5py
    from scipy import io


def read_array(path: Path, key: str) -> np.ndarray:
    """One variable, with its axes in MATLAB's order, from a classic file or one of version 7.3 (HDF5)."""
    with _naming(path, key):
        if not h5py.is_hdf5(path):
            return io.loadmat(path, appendmat=False, variable_names=[key])[key]
        with h5py.File(path, "r") as file:
            return file[key][()].T


def read_field(path: Path, key: str) -> list[np.ndarray]:
    """``struct/field`` of each member of an array of structs, from a file of version 7.3."""
    with _naming(path, key), h5py.File(path, "r") as file:
        return [file[reference][()].T for reference in file[key][()].ravel()]


def write(path: Path, variables: dict[str, Any]) -> None:
    with atomic.writing(path) as partial, partial.open("wb") as file:
        io.savemat(file, variables)


@contextmanager
def _naming(path: Path, key: str) -> Iterator[None]:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    try:
        yield
    except KeyError as error:
        raise InputError(f"{path}: has no variable {key}") from error
    except MemoryError:
        raise
    except Exception as error:  # a cut-off download fails in the parsers with errors of many types
        raise InputError(f"{path}: not a whole MATLAB file of the expected kind ({error})") from error
