"""The errors that name their cause to a user. Any other exception is a bug."""

from collections.abc import Iterator
from contextlib import contextmanager


class UngrainError(Exception):
    """Base of every error that ungrain raises on purpose."""


class InputError(UngrainError, ValueError):
    """An array, setting, recipe or folder that cannot be used as given."""


class PhotoError(UngrainError, ValueError):
    """A photo file that cannot be read or written."""


class ModelError(UngrainError, ValueError):
    """A model file or checkpoint that cannot be loaded."""


class MissingExtraError(UngrainError, ImportError):
    """A feature whose optional libraries are not installed."""


@contextmanager
def needs_extra(extra: str, feature: str) -> Iterator[None]:
    """Turn a failed import inside the block into a message that names the extra to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{feature} needs the '{extra}' extra ({error.name} is missing): "
            f'run pip install ".[{extra}]" in the ungrain folder'
        ) from error
