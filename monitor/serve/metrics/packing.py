"""A body made of pieces, each of which is compressed once and may be used in many bodies."""

import struct
from collections.abc import Sequence
from typing import NamedTuple

from isal import isal_zlib

_GZIP_HEADER = b"\x1f\x8b\x08\0\0\0\0\0\0\xff"
_EMPTY_LAST_BLOCK = b"\x03\0"


class Piece(NamedTuple):
    data: bytes
    crc: int = 0
    size: int = 0
    """The checksum and size are those of the text, and are needed only once it is deflated."""


def deflated(text: bytes) -> Piece:
    """Blocks that refer to nothing before them and end on a byte, so that any may follow."""
    compressor = isal_zlib.compressobj(1, wbits=-15)
    data = compressor.compress(text) + compressor.flush(isal_zlib.Z_FULL_FLUSH)
    return Piece(data, isal_zlib.crc32(text), len(text))


def gzip_member(pieces: Sequence[Piece]) -> list[bytes]:
    """One member (RFC 1952). A member for each piece would be valid, but curl reads only one."""
    crc = 0
    for piece in pieces:
        crc = isal_zlib.crc32_combine(crc, piece.crc, piece.size)
    trailer = struct.pack("<II", crc, sum(piece.size for piece in pieces) % 2**32)
    return [_GZIP_HEADER, *(piece.data for piece in pieces), _EMPTY_LAST_BLOCK + trailer]
