"""Gauges with a sample for every series, written a column at a time.

A thousand series make some 150,000 samples. prometheus-client takes microseconds over each, so it
writes these families' headers and the sample lines are joined here.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import NamedTuple

import msgspec
import numpy as np
import xxhash
from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric

from monitor.arrays import Floats

PREFIX = "calibration_"
_ESCAPES = str.maketrans({"\\": r"\\", "\n": r"\n", '"': r"\""})


def labels(**pairs: str) -> bytes:
    r"""
    >>> labels(task="fraud", model='"v2"')
    b'task="fraud",model="\\"v2\\""'
    """
    return ",".join(f'{name}="{text.translate(_ESCAPES)}"' for name, text in pairs.items()).encode()


class Families(NamedTuple):
    """Ready-made families, as the collector that prometheus-client asks for."""

    families: Iterable[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.families


class Column(NamedTuple):
    rows: Sequence[bytes]
    """The labels that tell the samples apart."""
    shared: bytes
    """The labels that they have in common."""
    values: Floats
    """One for each row. An unknown one is NaN, and is left out."""

    def text(self, name: bytes) -> bytes:
        known = np.isfinite(self.values)
        if not known.any():
            return b""
        close = b",%b} " % self.shared if self.shared else b"} "
        pieces = [b"\n%b{" % name, b"", close, b""] * int(known.sum())
        pieces[1::4] = compress(self.rows, known.tolist())
        # JSON's numbers are Prometheus's too, and msgspec writes them far faster than `repr`.
        pieces[3::4] = msgspec.json.encode(self.values[known].tolist())[1:-1].split(b",")
        return b"".join(pieces)


@dataclass(frozen=True, slots=True)
class ColumnGauge:
    name: str
    help: str
    columns: list[Column] = field(default_factory=list)

    def digest(self) -> bytes:
        """Equal for gauges that have the same text, and much cheaper than writing it."""
        digest = xxhash.xxh3_128(self.name.encode())
        for column in self.columns:
            digest.update(b"\n".join([*column.rows, column.shared]))
            digest.update(column.values.tobytes())
        return digest.digest()

    def text(self) -> bytes:
        name = PREFIX + self.name
        samples = [column.text(name.encode()) for column in self.columns]
        if not any(samples):
            return b""
        header = generate_latest(Families([GaugeMetricFamily(name, self.help)]))
        return b"".join([header.rstrip(), *samples, b"\n"])
