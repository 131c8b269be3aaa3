"""Kafka's four codecs, with a limit on what a batch may expand to."""

import zlib
from collections.abc import Callable

import cramjam
import lz4.frame
import zstandard

MAX_BATCH_BYTES = 64 << 20
_XERIAL = b"\x82SNAPPY\x00"
_PIECE = 64 << 10


class DecompressionError(Exception):
    """The message completes "the batch …"."""


def _check_size(size: int) -> None:
    if size > MAX_BATCH_BYTES:
        raise DecompressionError(f"expands to more than {MAX_BATCH_BYTES >> 20} MiB")


class Decompressor:
    """Reuses the codecs' contexts, so it belongs to one thread, and is dropped after an error."""

    def __init__(self) -> None:
        self._lz4_context = lz4.frame.create_decompression_context()
        self._zstd_context = zstandard.ZstdDecompressor()
        self._codecs: dict[int, Callable[[memoryview], bytes]] = dict(
            enumerate((bytes, self._gzip, self._snappy, self._lz4, self._zstd))
        )

    def decompress(self, codec: int, body: memoryview) -> bytes:
        try:
            content = self._codecs[codec](body)
        except KeyError:
            raise DecompressionError(f"uses an unknown codec, number {codec}") from None
        except (zlib.error, cramjam.DecompressionError, RuntimeError, zstandard.ZstdError):
            raise DecompressionError("cannot be decompressed") from None
        _check_size(len(content))
        return content

    def _gzip(self, body: memoryview) -> bytes:
        return zlib.decompressobj(wbits=31).decompress(body, MAX_BATCH_BYTES + 1)

    def _snappy(self, body: memoryview) -> bytes:
        if body[:8] != _XERIAL:
            _check_size(cramjam.snappy.decompress_raw_len(body))
            return bytes(cramjam.snappy.decompress_raw(body))
        # The Java client writes a 16-byte header, then blocks that each follow their size.
        content, at = bytearray(), 16
        while at < len(body):
            end = at + 4 + int.from_bytes(body[at : at + 4])
            _check_size(len(content) + cramjam.snappy.decompress_raw_len(body[at + 4 : end]))
            content += cramjam.snappy.decompress_raw(body[at + 4 : end])
            at = end
        return bytes(content)

    def _lz4(self, body: memoryview) -> bytes:
        # The library allocates the limit up front, and LZ4 expands at most 255 times.
        limit = min(255 * len(body), MAX_BATCH_BYTES + 1)
        content, _, finished = lz4.frame.decompress_chunk(self._lz4_context, body, limit)
        _check_size(len(content))
        if not finished:
            raise DecompressionError("cannot be decompressed")
        return bytes(content)

    def _zstd(self, body: memoryview) -> bytes:
        reader = self._zstd_context.stream_reader(body, read_across_frames=True)
        pieces = [reader.read(_PIECE)]
        while len(pieces[-1]) == _PIECE:
            _check_size(len(pieces) * _PIECE)
            pieces.append(reader.read(_PIECE))
        return b"".join(pieces)
