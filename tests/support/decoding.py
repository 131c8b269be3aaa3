"""Build records, and read decoded events back as plain rows."""

import json

import numpy as np
import xxhash

from monitor.config.mapping import Mapping
from monitor.decode.decoder import Decoder
from monitor.decode.records import Records

STAMP = 1_773_129_600_000_000


def records_of(values, keys=None, headers=None, stamps=None):
    values = [json.dumps(value) if isinstance(value, dict) else value for value in values]
    count = len(values)
    return Records(
        values=[value.encode() if isinstance(value, str) else value for value in values],
        offsets=np.arange(count, dtype=np.int64),
        stamps=np.array(stamps or [STAMP] * count, np.int64),
        keys=lambda: keys or [None] * count,
        headers=lambda: headers or [{}] * count,
    )


def id_hash(text):
    return xxhash.xxh3_128_intdigest(text.encode())


def outcomes(decoded):
    """Events as dicts, and rejects as their reasons, each after its offset and in that order."""
    events = decoded.events
    rows = [(int(at), reason) for reason, offsets in decoded.rejected.items() for at in offsets]
    for row, offset in enumerate(events.offsets.tolist()):
        high, low = events.ids[row].tolist()
        event = {"id": high << 64 | low, "time": events.times[row], "value": events.values[row]}
        if events.models:
            event["model"] = events.models.values[events.models.codes[row]]
        if events.groups is not None:
            event["group"] = events.groups[row]
        for name, (codes, values) in events.segments.items():
            if codes[row] >= 0:
                event.setdefault("segments", {})[name] = values[codes[row]]
        rows.append((offset, event))
    return sorted(rows, key=lambda row: row[0])


def decode(stream, values, *, from_file=False, **mapping):
    decoder = Decoder(stream, Mapping.model_validate(mapping), from_file=from_file)
    return decoder.decode(records_of(values))


def outcome(stream, value, **mapping):
    """What one record yields: its only event, or the reason why there is none."""
    decoded = decode(stream, [value], **mapping)
    (only,) = [*decoded.skipped.elements(), *(row for _, row in outcomes(decoded))]
    return only


def damaged(rng, body):
    """The bytes with one stretch cut out, repeated, overwritten or replaced by noise."""
    start = rng.randrange(len(body) + 1)
    end = start + rng.choice([0, 1, 1, 1, 3, 9, len(body)])
    patches = [b"", body[start:end] * 2, rng.randbytes(1), rng.randbytes(end - start), b"\xff" * 9]
    return body[:start] + rng.choice(patches) + body[end:]
