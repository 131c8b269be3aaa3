"""Judge the fields of many rows, whatever they were read from, and keep the valid events."""

from collections import Counter

import numpy as np

from monitor.arrays import Bytes, Ints, Words
from monitor.config.mapping import Mapping, word_of
from monitor.decode import reasons
from monitor.decode.column import Column
from monitor.decode.hashing import hash_texts
from monitor.decode.ids import cluster_groups, spell
from monitor.decode.instants import TimeReader
from monitor.decode.values import (
    BAD_NAME,
    MISSING_NAME,
    LabelReader,
    among,
    read_names,
    read_probabilities,
)
from monitor.events import CLUSTER_GROUPS, DEFAULT_MODEL, Decoded, Events, Names, Stream


class Assembler:
    def __init__(self, stream: Stream, mapping: Mapping, from_file: bool) -> None:
        self._mapping = mapping
        self._from_file = from_file
        self._labels = LabelReader(mapping.label_values, from_file)
        self._times = TimeReader(mapping, from_file)
        self.roles = mapping.locations(stream)
        self.segments = mapping.segments if stream == "predictions" else {}
        self.keep = {at: frozenset(map(word_of, words)) for at, words in mapping.keep.items()}

    @property
    def locations(self) -> list[str]:
        """Every field that events are made of, once each."""
        parts = [part for parts in self.roles.values() for part in parts]
        return list(dict.fromkeys([*parts, *self.segments.values()]))

    def filtered(self, columns: dict[str, Column], count: int) -> Bytes:
        """The faults of the rows that `keep` drops."""
        faults = np.zeros(count, np.uint8)
        for location, words in self.keep.items():
            faults[~among(columns[location], words)] = reasons.FILTERED
        return faults

    def assemble(
        self,
        columns: dict[str, Column],
        faults: Bytes,
        offsets: Ints,
        stamps: Ints,
        *,
        default_times: Ints | None,
    ) -> Decoded:
        """`faults` holds what is already known. Without `default_times`, each row needs a time."""
        fields = {role: [columns[at] for at in parts] for role, parts in self.roles.items()}
        # A row's first fault is its reason, so that an undecided row needs no valid id or time.
        if "label" in fields:
            values, value_faults = self._labels.read(*fields["label"])
        else:
            scale = self._mapping.probability_scale
            values, value_faults = read_probabilities(
                fields["probability"][0], scale, self._from_file
            )
        _note(faults, value_faults * (value_faults <= max(reasons.SKIPPED)))
        ids = _read_ids(fields.get("id"), faults, offsets)
        _note(faults, value_faults)
        models = None if "label" in fields else self._read_models(fields.get("model"), faults)
        times = self._read_times(fields.get("time"), faults, default_times)
        segments = {name: read_names([columns[at]]) for name, at in self.segments.items()}
        groups = None
        if "cluster" in fields:
            groups = _read_groups(fields["cluster"], fields.get("id"), offsets)

        faulty = np.flatnonzero(faults)
        valid = np.flatnonzero(faults == 0) if len(faulty) else slice(None)
        events = Events(
            ids=ids.take(valid, axis=0) if isinstance(valid, np.ndarray) else ids,
            times=times[valid],
            values=values[valid],
            stamps=stamps[valid],
            offsets=offsets[valid],
            models=None if models is None else _among_valid(models, valid),
            segments={name: _among_valid(names, valid) for name, names in segments.items()},
            groups=None if groups is None else groups[valid],
        )
        return Decoded(events, *_tally(faults[faulty], offsets[faulty]))

    def _read_models(self, parts: list[Column] | None, faults: Bytes) -> Names:
        if parts is None:
            name = self._mapping.fixed_model or DEFAULT_MODEL
            return Names(np.zeros(len(faults), np.int64), [name])
        codes, names = read_names(parts)
        if codes.min(initial=0) < 0:
            if self._mapping.fields.optional("model"):
                names = list(dict.fromkeys([*names, DEFAULT_MODEL]))
                codes[codes == MISSING_NAME] = names.index(DEFAULT_MODEL)
            _note(faults, (codes == MISSING_NAME) * np.uint8(reasons.MISSING_MODEL))
            _note(faults, (codes == BAD_NAME) * np.uint8(reasons.BAD_MODEL))
        return Names(codes, names)

    def _read_times(self, parts: list[Column] | None, faults: Bytes, default: Ints | None) -> Ints:
        if not parts and default is not None and default.min(initial=0) >= 0:
            return default.copy()
        times, time_faults = self._times.read(parts[0] if parts else Column.absent(len(faults)))
        if default is not None and (not parts or self._mapping.fields.optional("time")):
            absent = (time_faults == reasons.MISSING_TIME) & (default >= 0)
            np.copyto(times, default, where=absent)
            time_faults *= ~absent
        _note(faults, time_faults)
        return times


def _note(faults: Bytes, found: Bytes) -> None:
    faults += found * (faults == 0)


def _read_ids(parts: list[Column] | None, faults: Bytes, offsets: Ints) -> Words:
    if parts is None:
        ids = np.zeros((len(offsets), 2), np.uint64)
        ids[:, 1] = offsets
        return ids
    spellings, id_faults = spell(parts)
    _note(faults, id_faults)
    return hash_texts(spellings)


def _read_groups(parts: list[Column], ids: list[Column] | None, offsets: Ints) -> Bytes:
    """A row with no cluster key is a cluster of its own."""
    keys, faults = spell(parts, gaps=True)
    groups = cluster_groups(keys)
    alone = np.flatnonzero(faults)
    if ids is None:
        groups[alone] = offsets[alone] % CLUSTER_GROUPS
    elif len(alone):
        groups[alone] = cluster_groups(spell([part.take(alone) for part in ids])[0])
    return groups


def _among_valid(names: Names, valid: Ints | slice) -> Names:
    """Leave out the names that only faulty rows had, lest they become series."""
    codes = np.maximum(names.codes[valid], MISSING_NAME)
    if isinstance(valid, slice):
        return Names(codes, names.values)
    used = np.flatnonzero(np.bincount(codes + 1, minlength=1)[1:])
    renumbered = np.full(len(names.values) + 1, MISSING_NAME, np.int64)
    renumbered[used] = np.arange(len(used))
    return Names(renumbered[codes], [names.values[code] for code in used.tolist()])


def _tally(faults: Bytes, offsets: Ints) -> tuple[Counter[str], dict[str, Ints]]:
    skipped: Counter[str] = Counter()
    rejected = {}
    for fault, count in enumerate(np.bincount(faults).tolist()):
        if count and fault in reasons.SKIPPED:
            skipped[reasons.SKIPPED[fault]] = count
        elif count:
            rejected[reasons.REJECTED[fault]] = offsets[faults == fault]
    return skipped, rejected
