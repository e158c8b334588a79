"""XMP packets, handled as bytes: JPEG's way of splitting large ones, and their copy of the orientation."""

import re
import struct

HEADER = b"http://ns.adobe.com/xap/1.0/\0"
EXTENSION_HEADER = b"http://ns.adobe.com/xmp/extension/\0"
_PART = 65400
_STUB = (
    b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    b'<rdf:Description rdf:about="" xmlns:xmpNote="http://ns.adobe.com/xmp/note/" '
    b'xmpNote:HasExtendedXMP="%s"/></rdf:RDF></x:xmpmeta>'
)
_POINTER = re.compile(
    rb"""\sxmpNote:HasExtendedXMP=["']\w*["']|<xmpNote:HasExtendedXMP>\w*</xmpNote:HasExtendedXMP>"""
)


def from_segments(segments: list[bytes]) -> bytes | None:
    """One packet, from a JPEG's main packet and the parts of its extension."""
    main = next((segment[len(HEADER) :] for segment in segments if segment.startswith(HEADER)), None)
    parts = sorted(
        segment[len(EXTENSION_HEADER) :] for segment in segments if segment.startswith(EXTENSION_HEADER)
    )
    extension = b"".join(part[40:] for part in parts if main and part[:32] in main)
    start, end = extension.find(b"<rdf:Description"), extension.rfind(b"</rdf:RDF>")
    if not main or not 0 <= start < end:
        return main
    return _POINTER.sub(b"", main).replace(b"</rdf:RDF>", extension[start:end] + b"</rdf:RDF>", 1)


def to_segments(packet: bytes) -> list[bytes]:
    """A packet too large for one segment goes whole into the extension."""
    if len(packet) <= 65533 - len(HEADER):
        return [HEADER + packet]
    import hashlib

    name = hashlib.md5(packet, usedforsecurity=False).hexdigest().upper().encode()
    return [HEADER + _STUB % name] + [
        EXTENSION_HEADER + name + struct.pack(">II", len(packet), at) + packet[at : at + _PART]
        for at in range(0, len(packet), _PART)
    ]


def upright(packet: bytes | None) -> bytes | None:
    """The packet for pixels that have been turned the right way up."""
    return packet and re.sub(rb"""(tiff:Orientation(?:=["']|>))[2-8]""", rb"\g<1>1", packet)
