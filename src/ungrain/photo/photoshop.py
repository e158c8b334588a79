"""Photoshop's resource blocks, the wrapping in which JPEG holds IPTC records."""

import struct
from collections.abc import Iterator

_IPTC = 0x0404
_COPIES = (0x03ED, 0x040C, 0x0425)  # The resolution, a thumbnail and a checksum of the IPTC records.


def split(blocks: bytes) -> tuple[bytes | None, bytes | None]:
    """The IPTC records, and the other blocks as they are."""
    found = list(_walk(blocks))
    iptc = next((value for kind, _, value in found if kind == _IPTC), None)
    others = b"".join(head + value + bytes(len(value) % 2) for kind, head, value in found if kind != _IPTC)
    return iptc or None, others or None


def join(iptc: bytes | None, others: bytes | None) -> bytes:
    block = struct.pack(">4sHHI", b"8BIM", _IPTC, 0, len(iptc)) + iptc + bytes(len(iptc) % 2) if iptc else b""
    return block + (others or b"")


def matters(blocks: bytes) -> bool:
    """Whether any block says something that the rest of the file does not."""
    return any(kind not in _COPIES for kind, _, _ in _walk(blocks))


def _walk(blocks: bytes) -> Iterator[tuple[int, bytes, bytes]]:
    """Each block's kind, head and value."""
    at = 0
    while at + 12 <= len(blocks) and blocks[at : at + 4].isalnum():
        start = at + 6 + (blocks[at + 6] + 2) // 2 * 2 + 4
        size = int.from_bytes(blocks[start - 4 : start])
        yield int.from_bytes(blocks[at + 4 : at + 6]), blocks[at:start], blocks[start : start + size]
        at = start + size + size % 2
