"""Look into ICC profiles, and build one for an encoding that a file names in some other way."""

import struct

import numpy as np

# Code points of ITU-T H.273.
BT709, BT2020, DISPLAY_P3 = 1, 9, 12
UNSPECIFIED, LINEAR, SRGB, PQ, HLG = 2, 8, 13, 16, 18

Chromaticities = tuple[float, ...]
"""x and y of white, red, green and blue."""

_D65 = (0.3127, 0.3290)
PRIMARIES: dict[int, Chromaticities] = {
    BT709: (*_D65, 0.64, 0.33, 0.30, 0.60, 0.15, 0.06),
    5: (*_D65, 0.64, 0.33, 0.29, 0.60, 0.15, 0.06),
    6: (*_D65, 0.63, 0.34, 0.31, 0.595, 0.155, 0.07),
    BT2020: (*_D65, 0.708, 0.292, 0.170, 0.797, 0.131, 0.046),
    11: (0.314, 0.351, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),
    DISPLAY_P3: (*_D65, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),
}
GAMMAS = {4: 2.2, 5: 2.8, LINEAR: 1.0, 17: 2.6}
"""The transfers that are plain powers. Viewers show the other standard-range ones with sRGB's curve."""

D50 = np.array([0.9642, 1.0, 0.8249])
_BRADFORD = np.array([[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]])


def space(profile: bytes) -> bytes:
    """``RGB ``, ``GRAY``, ``CMYK`` or ``Lab ``."""
    return profile[16:20]


def cicp(profile: bytes) -> tuple[int, int] | None:
    """The primaries and transfer by which an HDR profile names itself."""
    tag = _tag(profile, b"cicp")
    return (tag[8], tag[9]) if len(tag) >= 10 else None


def significant(named: tuple[int, int], profile: bytes | None) -> tuple[int, int] | None:
    """Primaries and transfer, unless they only stand for sRGB or give way to a profile."""
    plain = named[0] in (BT709, UNSPECIFIED) and named[1] in (SRGB, UNSPECIFIED)
    return None if plain or (profile and named[1] not in (PQ, HLG)) else named


def is_linear(profile: bytes) -> bool:
    """Whether half of the range gives about half of the light."""
    curve = _tag(profile, b"gTRC") or _tag(profile, b"kTRC")
    if curve[:4] == b"para" and len(curve) >= 16:
        return abs(int.from_bytes(curve[12:16]) / 65536 - 1) < 0.1
    if curve[:4] != b"curv":
        return False
    table = np.frombuffer(curve[12:], ">u2", min(int.from_bytes(curve[8:12]), len(curve[12:]) // 2))
    if len(table) < 2:
        return len(table) == 0 or abs(table[0] / 256 - 1) < 0.1
    return bool(abs(np.interp(0.5, np.linspace(0, 1, len(table)), table) / 65535 - 0.5) < 0.04)


def profile_to_xyz(profile: bytes) -> np.ndarray | None:
    """The matrix from a profile's linear RGB to XYZ under D50, if it has one."""
    columns = [_tag(profile, name)[8:20] for name in (b"rXYZ", b"gXYZ", b"bXYZ")]
    if any(len(column) < 12 for column in columns):
        return None
    return np.frombuffer(b"".join(columns), ">i4").reshape(3, 3).T / 65536


def to_xyz(chromaticities: Chromaticities) -> np.ndarray:
    """The matrix from linear RGB to XYZ, with white adapted to D50."""
    x, y = np.reshape(chromaticities, (4, 2)).T
    xyz = np.stack([x, y, 1 - x - y])
    white, primaries = xyz[:, 0] / y[0], xyz[:, 1:]
    adapt = np.linalg.solve(_BRADFORD, ((_BRADFORD @ D50) / (_BRADFORD @ white))[:, None] * _BRADFORD)
    return adapt @ (primaries * np.linalg.solve(primaries, white))


def build(chromaticities: Chromaticities, gamma: float | None, *, grey: bool = False) -> bytes:
    """A version 4 display profile with a plain power for its curve, or with sRGB's if ``gamma`` is None."""
    if gamma is None:
        curve = b"para\0\0\0\0\0\3\0\0" + _fixed([2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045])
    else:
        curve = b"para\0\0\0\0\0\0\0\0" + _fixed([gamma])
    name = f"{'Grey' if grey else 'RGB'}, {'sRGB curve' if gamma is None else f'gamma {gamma:.3g}'}"
    tags = {b"desc": _text(name), b"cprt": _text("No copyright"), b"wtpt": b"XYZ \0\0\0\0" + _fixed(D50)}
    if grey:
        tags[b"kTRC"] = curve
    else:
        for letter, column in zip((b"r", b"g", b"b"), to_xyz(chromaticities).T, strict=True):
            tags |= {letter + b"XYZ": b"XYZ \0\0\0\0" + _fixed(column), letter + b"TRC": curve}
    start = 132 + 12 * len(tags)
    table, body = struct.pack(">I", len(tags)), b""
    for signature, tag in tags.items():
        table += struct.pack(">4sII", signature, start + len(body), len(tag))
        body += tag + bytes(-len(tag) % 4)
    kind = b"mntr" + (b"GRAY" if grey else b"RGB ") + b"XYZ "
    header = struct.pack(">I4xI12s6H4s28x", start + len(body), 0x04300000, kind, 2025, 1, 1, 0, 0, 0, b"acsp")
    return (header + _fixed(D50)).ljust(128, b"\0") + table + body


def _tag(profile: bytes, signature: bytes) -> bytes:
    table = profile[132 : 132 + 12 * int.from_bytes(profile[128:132])]
    for name, start, size in struct.iter_unpack(">4sII", table[: len(table) // 12 * 12]):
        if name == signature:
            return profile[start : start + size]
    return b""


def _fixed(values: np.ndarray | list[float]) -> bytes:
    return np.rint(np.multiply(values, 65536)).astype(">i4").tobytes()


def _text(text: str) -> bytes:
    return struct.pack(">4s4xII4sII", b"mluc", 1, 12, b"enUS", 2 * len(text), 28) + text.encode("utf-16-be")
