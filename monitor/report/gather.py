"""Decoded chunks become each model's rows, with every row accounted for."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.arrays import Bytes, Ints
from monitor.errors import InputError
from monitor.events import Decoded, Events, Names
from monitor.report.result import MOST_RESULTS, RowCounts
from monitor.report.rows import Rows
from monitor.sources.files.event_file import MAX_REJECTED_SHARE

_SKIPPED, _USED, _FIRST_REASON = range(3)


class Columns:
    """Columns that grow by chunks. Text columns share their codes across chunks."""

    def __init__(self) -> None:
        self._parts: dict[object, list[NDArray[Any]]] = defaultdict(list)
        self._codes: dict[str | None, dict[str, int]] = defaultdict(dict)

    def add(self, **columns: NDArray[Any] | None) -> None:
        for name, column in columns.items():
            if column is not None:
                self._parts[name].append(column)

    def add_names(self, events: Events, chosen: Ints | slice) -> None:
        for field, names in [(None, events.models), *events.segments.items()]:
            if names is not None:
                known = self._codes[field]
                codes = [*(known.setdefault(value, len(known)) for value in names.values), -1]
                if len(known) > MOST_RESULTS:
                    raise InputError(
                        f"{f'the segment `{field}`' if field else 'the model column'} has over "
                        f"{MOST_RESULTS:,} values, the most results that a report holds"
                    )
                lookup = np.array(codes, np.int16)
                self._parts["names", field].append(lookup[names.codes[chosen]])

    def pop(self, name: object) -> Any:
        """The whole column, or None if there is none. Its chunks are freed."""
        parts = self._parts.pop(name, None)
        return np.concatenate(parts) if parts else None

    def pop_models(self) -> Names:
        return Names(self.pop(("names", None)), list(self._codes[None]))

    def pop_segments(self) -> dict[str, Names]:
        return {
            field: Names(self.pop(("names", field)), list(known))
            for field, known in self._codes.items()
            if field is not None
        }


def rows_read(decoded: Decoded) -> int:
    rejected = sum(len(offsets) for offsets in decoded.rejected.values())
    return len(decoded.events) + decoded.skipped.total() + rejected


def check_counts(counts: RowCounts, subject: str, explain: Callable[[str], str]) -> None:
    """Refuse a result that would rest on a part of the rows, or on none."""
    rejected = sum(counts.rejected.values())
    if rejected > MAX_REJECTED_SHARE * counts.read or (rejected and not counts.used):
        reasons = Counter(counts.rejected).most_common(3)
        causes = "".join(
            f"\n  {reason} ({count:,}): {explain(reason)}" for reason, count in reasons
        )
        raise InputError(
            f"{rejected:,} of the {counts.read:,} rows of {subject} ({rejected / counts.read:.1%}) "
            f"were rejected, so a report on the rest could mislead.{causes}"
        )
    if not counts.read:
        raise InputError(f"there are no rows in {subject}")
    if not counts.used:
        raise InputError(
            f"none of the {counts.read:,} rows of {subject} can be used: each lacks a "
            "probability or a label"
        )


class LabelledRows:
    """Gathers a table whose rows hold their own label, and one probability per decoder."""

    def __init__(self, probabilities: int, *, timed: bool, keyed: bool) -> None:
        self._timed, self._keyed = timed, keyed
        self._columns = [Columns() for _ in range(probabilities)]
        self._reasons: dict[str, int] = {}
        self._read = 0
        # One tally per probability, then one for the rows as a whole.
        self._outcomes = np.zeros((probabilities + 1, 256), np.int64)

    def add(self, predictions: Sequence[Decoded], labels: Decoded) -> None:
        self._read += rows_read(labels)
        first, span = _extent([*predictions, labels])
        of_labels = self._states(labels, first, span)
        y = np.zeros(span, np.bool_)
        y[labels.events.offsets - first] = labels.events.values > 0
        used, worst = np.zeros(span, np.bool_), np.zeros(span, np.uint8)
        for index, decoded in enumerate(predictions):
            own = self._states(decoded, first, span)
            states = np.where(own > _USED, own, of_labels) * (
                (own != _SKIPPED) & (of_labels != _SKIPPED)
            )
            self._count(index, states)
            used |= states == _USED
            np.maximum(worst, states, out=worst)
            places = decoded.events.offsets - first
            labelled = of_labels[places] == _USED
            chosen = slice(None) if labelled.all() else np.flatnonzero(labelled)
            self._keep(self._columns[index], decoded.events, chosen, y[places[chosen]])
        self._count(-1, np.where(used, np.uint8(_USED), worst))

    def counts(self, index: int = -1) -> RowCounts:
        """For one probability; by default for all, where a row is used if any of them used it."""
        outcomes = self._outcomes[index].tolist()
        rejected = {
            reason: outcomes[code] for reason, code in self._reasons.items() if outcomes[code]
        }
        skipped = self._read - sum(outcomes[_USED:])
        return RowCounts(outcomes[_USED], {"empty": skipped} if skipped else {}, rejected)

    def pop(self, index: int, column: str) -> "Scored":
        """One probability's rows, keyed by row number."""
        columns = self._columns[index]
        taken = (columns.pop(name) for name in ("p", "y", "keys", "times", "groups"))
        p, y, keys, times, groups = taken
        rows = Rows(p, y, keys, times, groups, columns.pop_segments())
        return Scored(column, rows, columns.pop_models(), self.counts(index))

    def _keep(
        self, columns: Columns, events: Events, chosen: Ints | slice, y: NDArray[Any]
    ) -> None:
        columns.add(
            p=events.values[chosen],
            y=y,
            keys=events.offsets[chosen].view(np.uint64) if self._keyed else None,
            times=events.times[chosen] if self._timed else None,
            groups=None if events.groups is None else events.groups[chosen],
        )
        columns.add_names(events, chosen)

    def _count(self, index: int, states: Bytes) -> None:
        self._outcomes[index, _USED] += np.count_nonzero(states == _USED)
        self._outcomes[index] += np.bincount(states[states > _USED], minlength=256)

    def _states(self, decoded: Decoded, first: int, span: int) -> Bytes:
        states = np.full(span, _SKIPPED, np.uint8)
        states[decoded.events.offsets - first] = _USED
        for reason, offsets in decoded.rejected.items():
            code = self._reasons.setdefault(reason, _FIRST_REASON + len(self._reasons))
            states[offsets - first] = code
        return states


def _extent(chunks: Iterable[Decoded]) -> tuple[int, int]:
    """The first row number, and how many follow from it."""
    ends = [
        int(end)
        for decoded in chunks
        for offsets in (decoded.events.offsets, *decoded.rejected.values())
        if len(offsets)
        for end in (offsets.min(), offsets.max())
    ]
    return (min(ends), max(ends) - min(ends) + 1) if ends else (0, 0)


class Scored(NamedTuple):
    """The usable rows of one probability column."""

    column: str
    rows: Rows
    models: Names
    counts: RowCounts


def by_model(columns: Sequence[Scored]) -> tuple[dict[str, Rows], dict[str, RowCounts]]:
    """Each model's rows, and the counts of those that are one of several columns.

    Columns keep their order. Within one, the model with the most rows comes first.
    """
    models, counts = {}, {}
    for column, rows, (codes, names), column_counts in columns:
        found = [(names[code], part) for code, part in rows.split(codes)]
        found.sort(key=lambda item: (-len(item[1]), item[0]))
        if len(columns) == 1:
            return dict(found), {}
        if len(found) == 1:
            models[column], counts[column] = found[0][1], column_counts
        else:
            models |= {f"{name}:{column}": part for name, part in found}
    return models, counts
