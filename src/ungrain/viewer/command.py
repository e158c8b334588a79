"""The ``ungrain denoise`` command that writes the same file as an export."""

import os
import re
import shlex
from pathlib import Path

from ungrain.viewer.edits import SLIDERS, Edit
from ungrain.viewer.library import Entry


def arguments(
    entry: Entry, edit: Edit, mask: Path | None, output: Path | None, file_format: str | None
) -> list[str]:
    """A browser does not say where a dropped file lies, so that command is to be run in the file's folder."""
    words = ["ungrain", "denoise", f".{os.sep}{entry.name}" if entry.dropped else str(entry.path)]
    options = {
        "-o": None if entry.dropped else output,
        "--format": file_format,
        **{f"--{name}": getattr(edit, name) for name in SLIDERS if getattr(edit, name) != 1},
        "--mask": mask,
        "--model": None if edit.model == "fast" else edit.model,
    }
    return words + [
        word for name, value in options.items() if value is not None for word in (name, str(value))
    ]


def command_line(words: list[str], *, powershell: bool = os.name == "nt") -> str:
    """Quoted for PowerShell on Windows, and for bash and zsh elsewhere."""
    return " ".join(map(_for_powershell if powershell else _for_bash, words))


def _for_bash(word: str) -> str:
    """Control characters and stray bytes are spelt out: they would not survive, or would act, when pasted."""
    if word.isprintable():
        return shlex.quote(word)
    return (
        "$'" + re.sub(rb"[^\w /.-]", lambda byte: b"\\x%02x" % byte[0][0], os.fsencode(word)).decode() + "'"
    )


def _for_powershell(word: str) -> str:
    """PowerShell ends a string at typographic single quotes too."""
    if re.fullmatch(r"[\w:\\.-]+", word):
        return word
    return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word) + "'"
