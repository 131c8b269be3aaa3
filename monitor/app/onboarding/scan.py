"""Read a source for a limited time, as the daemon would, and keep what describes it."""

import time
from collections import Counter
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from monitor import times
from monitor.app.onboarding.messages import parsed
from monitor.app.onboarding.thinning import Thinned
from monitor.config.kafka import Kafka
from monitor.config.sources import Source
from monitor.decode.decoder import Decoder, Unavailable
from monitor.decode.records import Records
from monitor.errors import CalmonError, InputError
from monitor.events import Decoded, Events, Stream
from monitor.sources.files import ChunkDecoder, EventFile
from monitor.sources.files.content import FileError
from monitor.sources.files.examples import Raw, example_of, raw_row
from monitor.sources.folder.listing import list_files
from monitor.sources.future import FUTURE_TIME, refuse_future

SHOWN_EVENTS = 3
MAX_COUNTED_SERIES = 100_000
_FUTURE = "being over an hour ahead. Check `fields.time`, `time_zone` and `date_order`"


class _Part(NamedTuple):
    decoded: Decoded
    raw: Callable[[int], Raw]
    """The record at an offset."""
    explain: Callable[[str], str]
    """The first record rejected for a reason."""


@dataclass
class Scan:
    stream: Stream
    source: Source
    size: int = 0
    """The topic's records or the folder's files."""
    complete: bool = True
    events: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    rejected: Counter[str] = field(default_factory=Counter)
    explanations: dict[str, str] = field(default_factory=dict)
    shown: list[dict[str, str | float]] = field(default_factory=list)
    file_faults: list[str] = field(default_factory=list)
    series: set[tuple[str, str]] = field(default_factory=set)
    sample: Thinned = field(default_factory=Thinned)

    @property
    def outcomes(self) -> int:
        return self.events + self.skipped.total() + self.rejected.total()

    def add(self, part: _Part) -> None:
        part = part._replace(decoded=refuse_future(part.decoded, times.now()))
        events = part.decoded.events
        self.events += len(events)
        self.skipped += part.decoded.skipped
        for reason, offsets in part.decoded.rejected.items():
            self.rejected[reason] += len(offsets)
            if reason not in self.explanations:
                self.explanations[reason] = (
                    _FUTURE if reason == FUTURE_TIME else f"first at {part.explain(reason)}"
                )
        self.sample.add(events)
        if len(self.series) < MAX_COUNTED_SERIES:
            self.series |= _series_of(events)
        if len(self.shown) < SHOWN_EVENTS:
            self._show(part)

    def _show(self, part: _Part) -> None:
        """The first event of each of a few sound records, with its id as it was before hashing."""
        events = part.decoded.events
        _, rows, counts = np.unique(events.offsets, return_index=True, return_counts=True)
        for row, count in zip(rows[: SHOWN_EVENTS - len(self.shown)], counts, strict=False):
            found = part.raw(int(events.offsets[row])).fields(self.stream, self.source)
            if len(found) != count:
                continue
            event: dict[str, str | float] = {"id": ":".join(map(str, found[0]["id"]))}
            if events.models:
                event["model"] = events.models.values[events.models.codes[row]]
            event["probability" if events.models else "label"] = float(events.values[row])
            event["time"] = times.iso(events.times[row])
            for name, (codes, values) in events.segments.items():
                if codes[row] >= 0:
                    event.setdefault(name, values[codes[row]])
            self.shown.append(event)


def scan_source(stream: Stream, source: Source, kafka: Kafka, seconds: float) -> Scan:
    """Oldest records first. Raises `CalmonError` if the source cannot be read at all."""
    scan = Scan(stream, source)
    if source.kind == "http":
        return scan
    parts = _folder_parts(scan) if source.folder else _topic_parts(scan, source.kafka or kafka)
    deadline = None
    with closing(parts):
        for part in parts:
            if deadline and time.monotonic() > deadline:
                scan.complete = False
                break
            scan.add(part)
            # Connecting and compiling are over once the first part is in.
            deadline = deadline or time.monotonic() + seconds
    return scan


def _topic_parts(scan: Scan, kafka: Kafka) -> Generator[_Part, None, None]:
    from monitor.sources.kafka.sample import scan_topic, topic_size

    stream, source = scan.stream, scan.source
    decoder = Decoder(stream, source)
    unrooted = Decoder(stream, source.model_copy(update={"root": None}))

    def raw(records: Records, offset: int) -> Raw:
        position = int(np.searchsorted(records.offsets, offset))
        return parsed(unrooted, records, slice(position, position + 1))[0]

    def explain(records: Records, decoded: Decoded, reason: str) -> str:
        offset = int(decoded.rejected[reason][0])
        found = raw(records, offset)
        sentence = example_of(found, f"offset {offset}", reason, stream, source).sentence()
        if reason.startswith("missing_") and isinstance(found.document, dict):
            keys = ", ".join(repr(str(key)[:60]) for key in list(found.document)[:30])
            return f"{sentence}. Its keys are: {keys}"
        return sentence

    scan.size = topic_size(kafka, source.name)
    with closing(scan_topic(kafka, source.name)) as batches:
        for records in batches:
            try:
                decoded = decoder.decode(records)
            except Unavailable as error:
                raise CalmonError(str(error)) from None
            yield _Part(decoded, partial(raw, records), partial(explain, records, decoded))


def _folder_parts(scan: Scan) -> Generator[_Part, None, None]:
    folder, decoder = scan.source.folder, ChunkDecoder(scan.stream, scan.source)
    assert folder is not None
    try:
        files = list_files(folder, scan.source.pattern)
    except OSError as error:
        raise InputError(f"cannot list {error.filename}: {error.strerror}") from None

    def explain(file: EventFile, reason: str) -> str:
        return f"{file.name}, {file.explain(reason)}"

    scan.size = len(files)
    for found in files:
        try:
            with EventFile(
                folder / found.name, repr(found.name), constants=found.constants
            ) as file:
                for (decoded,) in file.decode([decoder], min(found.modified, times.now())):
                    assert file.chunk is not None
                    yield _Part(decoded, partial(raw_row, file.chunk), partial(explain, file))
        except FileError as error:
            scan.file_faults.append(str(error))


def _series_of(events: Events) -> set[tuple[str, str]]:
    if events.models is None:
        return set()
    models, model_names = events.models
    series = {(model_names[model], "") for model in np.flatnonzero(np.bincount(models))}
    for name, (codes, values) in events.segments.items():
        for pair in np.unique((codes * len(model_names) + models)[codes >= 0]).tolist():
            code, model = divmod(pair, len(model_names))
            series.add((model_names[model], f"{name}={values[code]}"))
    return series
