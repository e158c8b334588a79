"""Photoshop's resource blocks, the wrapping in which JPEG holds IPTC records."""

import struct

_IPTC = 0x0404


def split(blocks: bytes) -> tuple[bytes | None, bytes | None]:
    """The IPTC records, and the other blocks as they are."""
    iptc, others, at = None, bytearray(), 0
    while blocks[at : at + 4] == b"8BIM" and at + 12 <= len(blocks):
        start = at + 6 + (blocks[at + 6] + 2) // 2 * 2 + 4
        size = int.from_bytes(blocks[start - 4 : start])
        end = start + size + size % 2
        if int.from_bytes(blocks[at + 4 : at + 6]) == _IPTC:
            iptc = blocks[start : start + size]
        else:
            others += blocks[at:end].ljust(min(end, len(blocks) + 1) - at, b"\0")
        at = end
    return iptc or None, bytes(others + blocks[at:].rstrip(b"\0")) or None


def join(iptc: bytes | None, others: bytes | None) -> bytes:
    block = struct.pack(">4sHHI", b"8BIM", _IPTC, 0, len(iptc)) + iptc + bytes(len(iptc) % 2) if iptc else b""
    return block + (others or b"")
