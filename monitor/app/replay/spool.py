"""Put one file's events in time order, however large it is.

Events go to a scratch file in sorted batches. Reading takes the same stretch of time from every
batch, and sorts that.
"""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from monitor.arrays import Ints
from monitor.events import Decoded, Delivery, Events, Names, SourceKey
from monitor.sources.reader import SourceHealth

UNDATED = 1
"""The time that events are given when their file has none."""
_HIGH, _LOW, _TIME, _VALUE, _ROW, _GROUP, _FIRST_NAME = range(7)
_BATCH = 1 << 19
_PIECE = 1 << 17
_SAMPLE_EVERY = 256
_LOOKUP_ROWS = 1 << 23


class Spool:
    def __init__(self, path: Path, source: SourceKey) -> None:
        self.rows = self.given = self.undated = 0
        self._path, self._source = path, source
        self._vocabularies: dict[str | None, dict[str, int]] = {}
        """Of the model (None) and of each segment field."""
        self._grouped = False
        self._waiting: list[Ints] = []
        self._shapes: list[tuple[int, ...]] = []
        self._batches: list[Ints] = []
        self._skipped: Counter[str] = Counter()
        self._rejected: list[dict[str, Ints]] = []

    def add(self, decoded: Decoded) -> None:
        self._skipped += decoded.skipped
        self._rejected += [decoded.rejected] if decoded.rejected else []
        events = decoded.events
        if not len(events):
            return
        names = [] if events.models is None else [(None, events.models), *events.segments.items()]
        columns = np.empty((_FIRST_NAME + len(names), len(events)), np.int64)
        columns[_HIGH : _LOW + 1] = events.ids.view(np.int64).T
        columns[_TIME], columns[_VALUE] = events.times, events.values.view(np.int64)
        columns[_ROW] = events.stamps
        columns[_GROUP] = 0 if events.groups is None else events.groups
        self._grouped = events.groups is not None
        for row, (field, column) in enumerate(names, _FIRST_NAME):
            known = self._vocabularies.setdefault(field, {})
            numbers = [known.setdefault(name, len(known)) for name in column.values]
            columns[row] = np.array([*numbers, -1])[column.codes]
        self.rows += len(events)
        self.undated += int(np.count_nonzero(events.times == UNDATED))
        self._waiting.append(columns)
        if sum(part.shape[1] for part in self._waiting) >= _BATCH:
            self._spill()

    def finish(self) -> None:
        self._spill()
        if self._shapes:
            words = np.asarray(np.memmap(self._path, np.int64, "r+"))
            parts = np.split(words, np.cumsum(np.prod(self._shapes, axis=1))[:-1])
            self._batches = list(map(np.reshape, parts, self._shapes))
        self._blocks = self._read_blocks()
        self._block: Ints | None = None

    def date_by(self, predictions: "Spool") -> None:
        """Give each undated label the time of its id's first prediction: it is known at once."""
        parts = predictions.rows // _LOOKUP_ROWS + 1
        for part in range(parts):
            chosen = [
                batch[(_HIGH, _TIME),][:, batch[_HIGH] % parts == part]
                for batch in predictions._batches
            ]
            ids, times = np.concatenate(chosen, axis=1)
            order = np.lexsort((times, ids))
            ids, times = ids[order], times[order]
            for batch in self._batches if len(ids) else ():
                places = np.minimum(np.searchsorted(ids, batch[_HIGH]), len(ids) - 1)
                found = (ids[places] == batch[_HIGH]) & (batch[_TIME] == UNDATED)
                batch[_TIME, found] = times[places[found]]
        # The rest join nothing. Spread like the predictions, they make no lump in the label feed.
        sample = predictions._sample()
        for batch in self._batches:
            strays = batch[_TIME] == UNDATED
            batch[_TIME, strays] = sample[batch[_HIGH, strays] % len(sample)]
            batch[:] = _by_time(batch)

    @property
    def next_time(self) -> int | None:
        while self._block is None or not self._block.shape[1]:
            self._block = next(self._blocks, None)
            if self._block is None:
                return None
        return int(self._block[_TIME, 0])

    def before(self, time: int) -> Iterator[Delivery]:
        while (next_time := self.next_time) is not None and next_time < time:
            assert self._block is not None
            count = min(int(np.searchsorted(self._block[_TIME], time)), _PIECE)
            events, self._block = self._events(self._block[:, :count]), self._block[:, count:]
            self.given += count
            yield Delivery(self._source, "replay", Decoded(events))

    def health(self) -> list[SourceHealth]:
        return [SourceHealth(self._source, ended=self.next_time is None)]

    def faults(self) -> Iterator[Delivery]:
        """The rows that held no event."""
        nothing = self._events(np.empty((_FIRST_NAME + len(self._vocabularies), 0), np.int64))
        yield Delivery(self._source, "replay", Decoded(nothing, self._skipped))
        for rejected in self._rejected:
            yield Delivery(self._source, "replay", Decoded(nothing, rejected=rejected))

    def _spill(self) -> None:
        if not self._waiting:
            return
        first, *others = self._waiting
        batch = _by_time(np.concatenate(self._waiting, axis=1) if others else first)
        with self._path.open("ab") as file:
            file.write(batch.data)
        self._shapes.append(batch.shape)
        self._waiting = []

    def _sample(self) -> Ints:
        return np.sort(np.concatenate([batch[_TIME, ::_SAMPLE_EVERY] for batch in self._batches]))

    def _read_blocks(self) -> Iterator[Ints]:
        if not self._batches:
            return
        cuts = np.unique(self._sample()[:: _BATCH // _SAMPLE_EVERY])
        # A cut on each side of a time keeps a crowd at one instant apart from its neighbours.
        cuts = np.append(np.column_stack([cuts, cuts + 1]), np.iinfo(np.int64).max)
        bounds = [np.searchsorted(batch[_TIME], cuts) for batch in self._batches]
        for cut in range(len(cuts) - 1):
            parts = [
                batch[:, at[cut] : at[cut + 1]]
                for batch, at in zip(self._batches, bounds, strict=True)
                if at[cut] < at[cut + 1]
            ]
            firsts, lasts = ([part[_TIME, end] for part in parts] for end in (0, -1))
            if all(last <= first for last, first in zip(lasts, firsts[1:], strict=False)):
                yield from parts
            else:
                yield _by_time(np.concatenate(parts, axis=1))

    def _events(self, columns: Ints) -> Events:
        names = {
            field: Names(columns[row], list(known))
            for row, (field, known) in enumerate(self._vocabularies.items(), _FIRST_NAME)
        }
        return Events(
            ids=np.column_stack([columns[_HIGH], columns[_LOW]]).view(np.uint64),
            times=columns[_TIME],
            values=columns[_VALUE].view(np.float64),
            stamps=columns[_ROW],
            offsets=columns[_ROW] - UNDATED,
            models=names.get(None),
            segments={field: column for field, column in names.items() if field is not None},
            groups=columns[_GROUP].astype(np.uint8) if self._grouped else None,
        )


def _by_time(columns: Ints) -> Ints:
    times = columns[_TIME]
    return columns if (times[1:] >= times[:-1]).all() else columns.take(np.argsort(times), axis=1)
