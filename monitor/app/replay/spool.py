"""Put one file's events in the order of a replay's steps, however large it is.

Events go to a scratch file in sorted batches. Reading takes the same stretch of steps from every
batch, and sorts that. The order within a step changes no sum, and is left as it is.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise, starmap
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monitor.app.replay.columns import ColumnFile, Place
from monitor.arrays import Ints
from monitor.events import Decoded, Delivery, Events, Names, SourceKey
from monitor.sources.reader import SourceHealth
from monitor.times import NEVER

UNDATED = 1
"""The time that events are given when their file has none."""
_IDS, _TIME, _VALUE, _ROW, _GROUP, _FIRST_NAME = range(6)
_BATCH = 1 << 19
_PIECE = 1 << 17
_FEW_PARTS = 8
_SAMPLE_EVERY = 256
_SAMPLES_PER_PART = 16
_LOOKUP_ROWS = 1 << 23

_Columns = list[NDArray[Any]]


class Spool:
    def __init__(self, path: Path, source: SourceKey, step: int) -> None:
        self.rows = self.given = self.undated = 0
        self._file, self._source, self._step = ColumnFile(path), source, step
        self._vocabularies: dict[str | None, dict[str, int]] = {}
        """Of the model (None) and of each segment field."""
        self._grouped = False
        self._waiting: list[_Columns] = []
        self._batches: list[list[Place]] = []
        self._samples: list[Ints] = []
        self._skipped: Counter[str] = Counter()
        self._rejected: list[dict[str, Ints]] = []
        self._blocks = self._read_blocks()
        self._block: _Columns | None = None

    def add(self, decoded: Decoded) -> None:
        self._skipped += decoded.skipped
        self._rejected += [decoded.rejected] if decoded.rejected else []
        events = decoded.events
        if not len(events):
            return
        self._grouped = events.groups is not None
        groups = np.zeros(len(events), np.uint8) if events.groups is None else events.groups
        labels = events.models is None
        values = events.values.astype(np.int64) if labels else events.values.view(np.int64)
        columns: _Columns = [events.ids.view(np.int64), events.times, values, events.stamps, groups]
        names = [] if events.models is None else [(None, events.models), *events.segments.items()]
        for field, column in names:
            known = self._vocabularies.setdefault(field, {})
            numbers = [known.setdefault(name, len(known)) for name in column.values]
            columns.append(np.array([*numbers, -1])[column.codes])
        self.rows += len(events)
        self.undated += int(np.count_nonzero(events.times == UNDATED))
        self._hold(columns)

    def finish(self) -> None:
        """Write what is still held. Call it before reading."""
        if not self._waiting:
            return
        batch, self._waiting = self._in_order(self._waiting), []
        self._samples.append(batch[_TIME][::_SAMPLE_EVERY].copy())
        # Rows that kept their order then take no room.
        batch[_ROW] = batch[_ROW] - np.arange(len(batch[_ROW]))
        places = [self._file.append(one, narrow=at > _TIME) for at, one in enumerate(batch)]
        self._batches.append(places)

    def date_by(self, predictions: "Spool") -> None:
        """Give each undated label the time of its id's first prediction: it is known at once."""
        parts, sample = predictions.rows // _LOOKUP_ROWS + 1, predictions._sample()
        batches, self._batches, self._samples = self._batches, [], []
        for part in range(parts):
            ids, times = predictions._first_times(part, parts)
            for batch in batches:
                columns = self._share(batch, part, parts)
                highs = columns[_IDS][:, 0]
                # Those that join nothing are spread like the predictions, and so make no lump.
                known = sample[highs % len(sample)]
                if len(ids):
                    places = np.minimum(np.searchsorted(ids, highs), len(ids) - 1)
                    known = np.where(ids[places] == highs, times[places], known)
                columns[_TIME] = np.where(columns[_TIME] == UNDATED, known, columns[_TIME])
                if len(highs):
                    self._hold(columns)
        self.finish()

    @property
    def next_time(self) -> int | None:
        """The start of the next event's step."""
        while self._block is None or not len(self._block[_TIME]):
            self._block = next(self._blocks, None)
            if self._block is None:
                return None
        return int(self._block[_TIME][0]) // self._step * self._step

    def before(self, time: int) -> Iterator[Delivery]:
        """`time` must be a bound between steps."""
        while (start := self.next_time) is not None and start < time:
            assert self._block is not None
            count = min(int(np.searchsorted(self._block[_TIME], time)), _PIECE)
            events = self._events([column[:count] for column in self._block])
            self._block = [column[count:] for column in self._block]
            self.given += count
            yield Delivery(self._source, "replay", Decoded(events))

    def most_within(self, span: int) -> int:
        """About how many events the busiest stretch of this length has."""
        sample = self._sample()
        counts = np.searchsorted(sample, sample + span) - np.arange(len(sample))
        return min(int(counts.max(initial=0) + 1) * _SAMPLE_EVERY, self.rows)

    def health(self) -> list[SourceHealth]:
        return [SourceHealth(self._source, ended=self.next_time is None)]

    def faults(self) -> Iterator[Delivery]:
        """The rows that held no event."""
        empty = [np.empty(0, np.int64)] * (_FIRST_NAME + len(self._vocabularies) - 1)
        nothing = self._events([np.empty((0, 2), np.int64), *empty])
        yield Delivery(self._source, "replay", Decoded(nothing, self._skipped))
        for rejected in self._rejected:
            yield Delivery(self._source, "replay", Decoded(nothing, rejected=rejected))

    def _hold(self, columns: _Columns) -> None:
        """Events out of order wait for a full batch, or they would be read back in crumbs."""
        self._waiting.append(columns)
        rows = sum(len(part[_TIME]) for part in self._waiting)
        if rows >= _BATCH or (2 * rows >= _PIECE and self._follows_on(columns[_TIME])):
            self.finish()

    def _follows_on(self, times: Ints) -> bool:
        return not self._samples or times.min() >= self._samples[-1][-1] - self._step

    def _read(self, batch: list[Place], first: int = 0, end: int | None = None) -> _Columns:
        columns = [self._file.read(place, slice(first, end)) for place in batch]
        columns[_ROW] = columns[_ROW] + np.arange(first, first + len(columns[_ROW]))
        return columns

    def _share(self, batch: list[Place], part: int, parts: int) -> _Columns:
        """The rows whose ids fall in one of several parts."""
        rows = np.flatnonzero(self._file.read(batch[_IDS])[:, 0] % parts == part)
        return [column.take(rows, axis=0) for column in self._read(batch)]

    def _first_times(self, part: int, parts: int) -> tuple[Ints, Ints]:
        """One part's ids in order, each with its times from the earliest on."""
        shares = (self._share(batch, part, parts) for batch in self._batches)
        ids, times = np.concatenate([(one[_IDS][:, 0], one[_TIME]) for one in shares], axis=1)
        order = np.lexsort((times, ids))
        return ids[order], times[order]

    def _sample(self) -> Ints:
        return np.sort(np.concatenate([np.empty(0, np.int64), *self._samples]))

    def _in_order(self, parts: list[_Columns]) -> _Columns:
        columns = list(map(np.concatenate, zip(*parts, strict=True))) if parts[1:] else parts[0]
        steps = columns[_TIME] // self._step
        if (steps[1:] >= steps[:-1]).all():
            return columns
        steps -= steps.min()
        # NumPy's stable sort of 16-bit numbers is a radix sort.
        few = steps.max() < 1 << 16
        order = np.argsort(steps.astype(np.uint16), kind="stable") if few else np.argsort(steps)
        return [column.take(order, axis=0) for column in columns]

    def _read_blocks(self) -> Iterator[_Columns]:
        if not self._batches:
            return
        # A small block is often one step, and needs no sorting. Many batches make it crumbs.
        samples = min(_SAMPLES_PER_PART * len(self._batches), _BATCH // _SAMPLE_EVERY)
        steps = np.unique(self._sample()[::samples] // self._step)
        # A cut on each side of a step keeps a crowd within one apart from its neighbours.
        cuts = (np.column_stack([steps, steps + 1]) * self._step).ravel().tolist()
        done = [0] * len(self._batches)
        upcoming = np.array([sample[0] for sample in self._samples])
        for start, end in pairwise([*cuts, -NEVER]):
            spans = []
            for at in np.flatnonzero(upcoming < end).tolist():
                # A batch's times are in order as far as a bound between steps can tell.
                times = self._file.read(self._batches[at][_TIME])
                spans.append((self._batches[at], done[at], int(np.searchsorted(times, end))))
                done[at] = spans[-1][2]
                upcoming[at] = times[done[at]] if done[at] < len(times) else -NEVER
            parts = starmap(self._read, spans)
            crowd = end - start == self._step and sum(to - at for _, at, to in spans) > _BATCH
            yield from parts if crowd or not spans else self._merged(list(parts))

    def _merged(self, parts: list[_Columns]) -> list[_Columns]:
        steps = [part[_TIME][[0, -1]] // self._step for part in parts]
        follow_on = all(one[1] <= other[0] for one, other in pairwise(steps))
        return parts if follow_on and len(parts) < _FEW_PARTS else [self._in_order(parts)]

    def _events(self, columns: _Columns) -> Events:
        names = {
            field: Names(columns[row], list(known))
            for row, (field, known) in enumerate(self._vocabularies.items(), _FIRST_NAME)
        }
        values = columns[_VALUE]
        return Events(
            ids=columns[_IDS].view(np.uint64),
            times=columns[_TIME],
            values=values.view(np.float64) if names else values.astype(np.float64),
            stamps=columns[_ROW],
            offsets=columns[_ROW] - UNDATED,
            models=names.get(None),
            segments={field: column for field, column in names.items() if field is not None},
            groups=columns[_GROUP].astype(np.uint8) if self._grouped else None,
        )
