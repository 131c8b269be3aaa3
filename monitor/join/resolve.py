"""The join rule.

For each id with a new event, work out what stood before and what stands now, each from the set of
events alone, and emit the difference. That is why order, batching and redelivery change nothing.
"""

from typing import NamedTuple

import numpy as np

from monitor.arrays import Bytes, Ints
from monitor.jit import bare_kernel, inline, kernel
from monitor.join import changes, rows
from monitor.join.changes import CONFLICT, LABEL, MARKED, NEGATIVE, PAIRED, PREDICTED, REMOVED
from monitor.join.rows import GROUP_MASK, HALF, LABEL_CELL, cell_of

ACCEPTED, DUPLICATE, EXPIRED, CROWDED = range(4)
MAX_EVENTS_PER_ID = 4_000
MAX_PAIRED_MODELS = 8
NO_FRONTIER = -(1 << 61)

# One id's events. Labels come first, as model -1. Of duplicates, the least _TIE counts.
_MODEL, _TIME, _VALUE, _TIE, _META, _ORIGIN = range(6)
# What each of them amounts to, before and after.
_ROLE, _LABEL, _GIVEN, _MARK = range(4)
_NOTHING, _DISPLACED, _STANDING = range(3)
_BEFORE, _AFTER = range(2)
_STORED = -1
_STRETCH = 2_048
_MOST_CHANGES_PER_ID = 4 * MAX_EVENTS_PER_ID + MAX_PAIRED_MODELS**2


class Rule(NamedTuple):
    horizon: int
    frontier: int
    """Predictions before it are final."""
    negative: bool
    """An unlabelled prediction counts as 0."""
    models: Ints
    """Each cell's model, and -1 for the labels' cell."""
    ranks: Ints
    """Orders the cells by their names, to choose between duplicates whose segments differ."""


class Found(NamedTuple):
    """The stored rows of a batch's ids, chained per id."""

    rows: Ints
    heads: Ints
    links: Ints

    @classmethod
    def nothing(cls, ids: int, room: int = 0) -> "Found":
        return cls(
            np.empty((room, rows.WORDS), np.int64), np.full(ids, -1), np.empty(room, np.int64)
        )


class Resolved(NamedTuple):
    changes: Ints
    outcomes: Bytes
    """In order of arrival."""
    keep: Bytes
    """Which of the ordered rows must be stored."""


class _Scratch(NamedTuple):
    events: Ints
    order: Ints
    facts: Ints
    standing: Ints


def resolve(new: Ints, starts: Ints, found: Found, rule: Rule) -> Resolved:
    outcomes, keep = np.zeros(len(new), np.uint8), np.zeros(len(new), np.uint8)
    parts, done, queue = [], 0, _alike_together(starts, found.heads)
    scratch = _Scratch(
        np.empty((MAX_EVENTS_PER_ID + 1) * 6, np.int64),
        np.empty(MAX_EVENTS_PER_ID + 1, np.int64),
        np.empty(2 * MAX_EVENTS_PER_ID * 4, np.int64),
        np.empty(MAX_EVENTS_PER_ID, np.int64),
    )
    while True:
        out = np.empty((2 * len(new) + 2 * _MOST_CHANGES_PER_ID, changes.WORDS), np.int64)
        done, count = _resolve(new, starts, queue, done, found, rule, scratch, outcomes, keep, out)
        parts.append(out[:count])
        if done == len(starts) - 1:
            return Resolved(np.concatenate(parts) if parts[1:] else parts[0], outcomes, keep)


@kernel
def _alike_together(starts: Ints, heads: Ints) -> Ints:
    """An order of the ids in which neighbours mostly take the same branches, and lie close."""
    queue, later = np.empty(len(heads) + 1, np.int64), np.empty(_STRETCH, np.int64)
    for first in range(0, len(heads), _STRETCH):
        end = min(first + _STRETCH, len(heads))
        count, waiting = first, 0
        for id_ in range(first, end):
            lone = (heads[id_] < 0) & (starts[id_ + 1] - starts[id_] == 1)
            queue[count] = later[waiting] = id_
            count += lone
            waiting += not lone
        for place in range(waiting):
            queue[count + place] = later[place]
    return queue[:-1]


@bare_kernel
def _resolve(
    new: Ints,
    starts: Ints,
    queue: Ints,
    first: int,
    found: Found,
    rule: Rule,
    scratch: _Scratch,
    outcomes: Bytes,
    keep: Bytes,
    out: Ints,
) -> tuple[int, int]:
    """Resolve ids until `out` may be full. Returns how many are done, and the changes' number."""
    stored, heads, links = found
    horizon, frontier, negative, models, ranks = rule
    # Shaped here, so that the strides are constants.
    events = scratch.events.reshape((MAX_EVENTS_PER_ID + 1, 6))
    facts = scratch.facts.reshape((2, MAX_EVENTS_PER_ID, 4))
    order, standing = scratch.order, scratch.standing
    count = 0
    for done in range(first, len(queue)):
        if count + _MOST_CHANGES_PER_ID > len(out):
            return done, count
        id_ = queue[done]
        size, link = 0, heads[id_]
        while link >= 0:
            # Rows past their time are passed over whether or not a merge has dropped them yet.
            if stored[link, rows.TIME] >= frontier - horizon and size < MAX_EVENTS_PER_ID:
                _load(stored, link, _STORED, models, ranks, events, size)
                _insert(order, size, _place(events, order, size))
                size += 1
            link = links[link]
        known = size
        for row in range(starts[id_], starts[id_ + 1]):
            origin = new[row, rows.META] >> 32
            _load(new, row, origin, models, ranks, events, size)
            if events[size, _TIME] < frontier - (horizon if events[size, _MODEL] < 0 else 0):
                outcomes[origin] = EXPIRED
                continue
            place = _place(events, order, size)
            if place > 0 and _same(events, order[place - 1], size):
                outcomes[origin] = DUPLICATE
                continue
            if place < size and _same(events, order[place], size):
                outcomes[origin] = DUPLICATE
            elif size == MAX_EVENTS_PER_ID:
                outcomes[origin] = CROWDED
            if size < MAX_EVENTS_PER_ID:
                _insert(order, size, place)
                keep[row] = 1
                size += 1
        if size == known:
            continue
        if size == 1:
            count = _emit_first(events, frontier, out, count)
            continue
        if size == 2 and known == 1 and _answers(events, horizon, frontier):
            count = _emit_answer(events, out, count)
            continue
        for side in range(2):
            stand = _describe(events, order, size, side, horizon, facts, standing)
            if 2 <= stand <= MAX_PAIRED_MODELS:
                limits = (horizon, frontier, negative)
                count = _emit_pairs(events, facts, side, standing, stand, limits, out, count)
        for event in range(size):
            if events[event, _TIME] >= frontier:
                count = _emit_difference(events, facts, event, out, count)
    return len(starts) - 1, count


@inline
def _load(
    source: Ints, row: int, origin: int, models: Ints, ranks: Ints, events: Ints, event: int
) -> None:
    meta, value = source[row, rows.META] & HALF, source[row, rows.VALUE]
    cell = cell_of(meta)
    events[event, _MODEL], events[event, _TIME] = models[cell], source[row, rows.TIME]
    events[event, _META], events[event, _ORIGIN] = meta, origin
    if cell == LABEL_CELL:
        events[event, _VALUE], events[event, _TIE] = value & 1, -(value >> 1)
    else:
        events[event, _VALUE], events[event, _TIE] = value, ranks[cell] | meta & GROUP_MASK


@inline
def _place(events: Ints, order: Ints, size: int) -> int:
    """Where event `size` belongs among the sorted ones: after any that equal it."""
    low, high = 0, size
    while low < high:
        middle = (low + high) >> 1
        column = _MODEL
        while column < _TIE and events[order[middle], column] == events[size, column]:
            column += 1
        if events[order[middle], column] <= events[size, column]:
            low = middle + 1
        else:
            high = middle
    return low


@inline
def _insert(order: Ints, size: int, place: int) -> None:
    for position in range(size, place, -1):
        order[position] = order[position - 1]
    order[place] = size


@inline
def _same(events: Ints, one: int, other: int) -> bool:
    return bool(
        (events[one, _MODEL] == events[other, _MODEL])
        & (events[one, _TIME] == events[other, _TIME])
        & (events[one, _VALUE] == events[other, _VALUE])
    )


@inline
def _precedes(events: Ints, one: int, other: int) -> bool:
    """An order on two models' predictions that does not depend on which model was seen first."""
    lead = events[other, _TIME] - events[one, _TIME]
    return bool((lead > 0) | (lead == 0) & (events[one, _TIE] < events[other, _TIE]))


@inline
def _describe(
    events: Ints, order: Ints, size: int, side: int, horizon: int, facts: Ints, standing: Ints
) -> int:
    """Fill in one side's facts and list its standing predictions. Returns how many there are."""
    labels, stand, previous = 0, 0, -1
    for position in range(size):
        event = order[position]
        facts[side, event, _ROLE], facts[side, event, _LABEL] = _NOTHING, -1
        facts[side, event, _GIVEN], facts[side, event, _MARK] = 0, 0
        labels += events[event, _MODEL] < 0
        if side == _BEFORE and events[event, _ORIGIN] != _STORED:
            continue
        if previous >= 0 and _same(events, previous, event):
            continue
        time = events[event, _TIME]
        role = _STANDING
        if events[event, _MODEL] >= 0:
            follows = previous >= 0 and events[previous, _MODEL] == events[event, _MODEL]
            if follows and time - events[previous, _TIME] <= horizon:
                role = _DISPLACED
            else:
                _attach_label(events, order, labels, event, side, horizon, facts)
                standing[stand] = event
                stand += 1
        facts[side, event, _ROLE] = role
        previous = event
    # A label's _GIVEN is free, so it holds one more than the first prediction that uses it.
    for index in range(stand):
        event = standing[index]
        label = facts[side, event, _LABEL]
        if label >= 0:
            user = facts[side, label, _GIVEN] - 1
            if user < 0 or _precedes(events, event, user):
                facts[side, label, _GIVEN] = event + 1
                facts[side, event, _MARK] = MARKED
                if user >= 0:
                    facts[side, user, _MARK] = 0
            facts[side, event, _LABEL] = events[label, _VALUE]
    return stand


@inline
def _attach_label(
    events: Ints, order: Ints, labels: int, event: int, side: int, horizon: int, facts: Ints
) -> None:
    """Find the label that stands for a prediction, and when its value was first given."""
    time, latest = events[event, _TIME], -1
    first_zero = first_one = time + horizon
    for position in range(labels):
        label = order[position]
        given = events[label, _TIME]
        if facts[side, label, _ROLE] == _NOTHING or abs(given - time) > horizon:
            continue
        facts[side, label, _MARK] = MARKED
        # Arithmetic, since no branch on a label's value can be foreseen.
        y = events[label, _VALUE]
        first_one += y * min(given - first_one, 0)
        first_zero += (1 - y) * min(given - first_zero, 0)
        # A 1 sorts after the 0 of the same time, and so wins unless the 0 was written later.
        if (
            latest < 0
            or given > events[latest, _TIME]
            or events[label, _TIE] <= events[latest, _TIE]
        ):
            latest = label
    if latest >= 0:
        facts[side, event, _LABEL] = latest
        facts[side, event, _GIVEN] = first_zero + events[latest, _VALUE] * (first_one - first_zero)


@inline
def _emit(out: Ints, count: int, time: int, value: int, given: int, code: int) -> int:
    out[count, changes.TIME], out[count, changes.VALUE] = time, value
    out[count, changes.GIVEN], out[count, changes.CODE] = given, code
    return count + 1


@inline
def _emit_first(events: Ints, frontier: int, out: Ints, count: int) -> int:
    """An id's only event has nothing to displace or join, and half of all events start so."""
    time, code = events[0, _TIME], events[0, _META] << changes.GROUP_SHIFT
    if events[0, _MODEL] >= 0:
        return _emit(out, count, time, events[0, _VALUE], events[0, _ORIGIN], code | PREDICTED)
    return _emit(out, count, time, 0, 0, code | LABEL) if time >= frontier else count


@inline
def _answers(events: Ints, horizon: int, frontier: int) -> bool:
    """Whether a second event is a timely label for the first, as most of the other half are."""
    asked, given = events[0, _TIME], events[1, _TIME]
    kinds_fit = (events[0, _MODEL] >= 0) & (events[1, _MODEL] < 0)
    return bool(kinds_fit & (frontier <= asked) & (asked <= given) & (given <= asked + horizon))


@inline
def _emit_answer(events: Ints, out: Ints, count: int) -> int:
    given, kind = events[1, _TIME], NEGATIVE + events[1, _VALUE]
    code = events[0, _META] << changes.GROUP_SHIFT | MARKED | kind
    count = _emit(out, count, events[0, _TIME], events[0, _VALUE], given, code)
    return _emit(out, count, given, 0, 0, events[1, _META] << changes.GROUP_SHIFT | MARKED | LABEL)


@inline
def _emit_difference(events: Ints, facts: Ints, event: int, out: Ints, count: int) -> int:
    time, value, is_label = events[event, _TIME], events[event, _VALUE], events[event, _MODEL] < 0
    role_changed = facts[_BEFORE, event, _ROLE] != facts[_AFTER, event, _ROLE]
    mark_changed = facts[_BEFORE, event, _MARK] != facts[_AFTER, event, _MARK]
    label_changed = (
        mark_changed
        | (facts[_BEFORE, event, _LABEL] != facts[_AFTER, event, _LABEL])
        | (facts[_BEFORE, event, _GIVEN] != facts[_AFTER, event, _GIVEN])
    )
    for side in range(2):
        role, label = facts[side, event, _ROLE], facts[side, event, _LABEL]
        code = events[event, _META] << changes.GROUP_SHIFT | (REMOVED if side == _BEFORE else 0)
        marked = code | facts[side, event, _MARK]
        if role == _NOTHING:
            continue
        if is_label:
            if role_changed | mark_changed:
                count = _emit(out, count, time, 0, 0, marked | LABEL)
            continue
        if role_changed:
            kind = PREDICTED if role == _STANDING else CONFLICT
            count = _emit(out, count, time, value, events[event, _ORIGIN], code | kind)
        if label_changed and label >= 0:
            given = facts[side, event, _GIVEN]
            count = _emit(out, count, time, value, given, marked | NEGATIVE + label)
    return count


@bare_kernel
def _emit_pairs(
    events: Ints,
    facts: Ints,
    side: int,
    standing: Ints,
    stand: int,
    limits: tuple[int, int, bool],
    out: Ints,
    count: int,
) -> int:
    """Two models pair where their predictions lie within the horizon and have the same label."""
    horizon, frontier, negative = limits
    least_label = 0 if negative else -1
    for index in range(stand):
        for later in range(index + 1, stand):
            one, other = standing[index], standing[later]
            y = max(facts[side, one, _LABEL], least_label)
            first = one if _precedes(events, one, other) else other
            if (
                y >= 0
                and y == max(facts[side, other, _LABEL], least_label)
                and abs(events[one, _TIME] - events[other, _TIME]) <= horizon
                and events[first, _TIME] >= frontier
            ):
                p1 = np.int64(events[one, _VALUE]).view(np.float64)
                p2 = np.int64(events[other, _VALUE]).view(np.float64)
                e = int(np.float64((y - p2) ** 2 - (y - p1) ** 2).view(np.int64))
                code = PAIRED | (REMOVED if side == _BEFORE else 0)
                code |= (events[first, _META] & GROUP_MASK) << changes.GROUP_SHIFT
                code |= events[one, _MODEL] << changes.CELL_SHIFT
                count = _emit(out, count, events[first, _TIME], e, events[other, _MODEL], code)
    return count
