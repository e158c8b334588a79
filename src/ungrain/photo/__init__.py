"""Photo files to pixels and metadata, and back. Nothing here knows of networks."""

from ungrain.photo.display import to_srgb
from ungrain.photo.formats import (
    RAW_SUFFIXES,
    SUFFIXES,
    WRITABLE_SUFFIXES,
    check_output,
    developed,
    output_suffix,
    read,
    read_rgb,
    write,
)
from ungrain.photo.model import LINEAR, MAX_PIXELS, Box, Colour, Frame, Metadata, Photo
from ungrain.photo.orientation import displayed_box, displayed_size, stored_box, to_displayed, to_stored

__all__ = [
    "LINEAR",
    "MAX_PIXELS",
    "RAW_SUFFIXES",
    "SUFFIXES",
    "WRITABLE_SUFFIXES",
    "Box",
    "Colour",
    "Frame",
    "Metadata",
    "Photo",
    "check_output",
    "developed",
    "displayed_box",
    "displayed_size",
    "output_suffix",
    "read",
    "read_rgb",
    "stored_box",
    "to_displayed",
    "to_srgb",
    "to_stored",
    "write",
]
