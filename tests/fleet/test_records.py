"""The ledger's records and the sums topic's entries, cut up, repeated and compacted."""

from dataclasses import replace

import numpy as np
import pytest

from monitor import times
from monitor.errors import CalmonError
from monitor.fleet import entries, ledger
from monitor.fleet.entries import SEAL, Key
from monitor.fleet.mirror import Mirror
from monitor.fleet.tail import Record, Stretch
from monitor.times import DAY
from tests.support.paper_fleet import PaperFleet
from tests.support.simulation import TASK, config_of, events

NOW = 20_000 * DAY
KEY = Key(TASK, "long")


def test_an_input_record_with_many_events_survives_being_cut(tmp_path, monkeypatch):
    monkeypatch.setattr(ledger, "_MOST_ROWS", 4)
    fleet = PaperFleet(tmp_path, config_of(tmp_path, settle_after="1h"), NOW, monkeypatch)
    fleet.produce("predictions", events(range(200), [NOW] * 200, [0.5] * 200, models="a"))
    for written in fleet.inputs.values():
        written[0] = replace(written[0], offsets=written[0].offsets // 50)
    fleet.random = WholeChunks()
    outcomes = fleet.settle().snapshot.tasks[TASK].counts.outcomes
    assert (outcomes["predictions", "accepted"], outcomes["predictions", "duplicate"]) == (200, 0)


def test_offsets_that_start_again_are_not_taken_for_repeats(tmp_path, monkeypatch):
    fleet = PaperFleet(tmp_path, config_of(tmp_path, settle_after="1h"), NOW, monkeypatch)
    for ids in np.arange(200).reshape(2, 100):
        fleet.inputs.clear()
        for forwarder in fleet.forwarders.values():
            for positions in forwarder._reader.positions().values() if forwarder._reader else ():
                positions.clear()
        fleet.produce("predictions", events(ids, [NOW] * 100, [0.5] * 100, models="a"))
        outcomes = fleet.settle().snapshot.tasks[TASK].counts.outcomes
    assert outcomes["predictions", "accepted"] == 200


class WholeChunks:
    def integers(self, _):
        return 0


def log_of(*values):
    pieces = [piece for value in values for piece in entries.pieces(*value)]
    return [Record(offset, *piece) for offset, piece in enumerate(pieces)]


def test_a_long_entry_is_whole_after_a_restart_in_the_middle_of_it(tmp_path, monkeypatch):
    monkeypatch.setattr(entries, "RECORD_BYTES", 4)
    log = log_of((0, KEY, b"0123456789"), (0, SEAL, b"s"))
    mirror = Mirror(tmp_path)
    mirror.take(Stretch(log[:2], 2, 0))
    mirror.commit()
    mirror.close()
    mirror = Mirror(tmp_path)
    mirror.take(Stretch(log[mirror.position :], len(log), 0))
    assert mirror.get(0, KEY) == b"0123456789"


def test_pieces_that_compaction_leaves_behind_are_ignored(tmp_path, monkeypatch):
    monkeypatch.setattr(entries, "RECORD_BYTES", 4)
    log = log_of((0, KEY, b"0123456789"), (0, SEAL, b"1"), (0, KEY, b"abcde"), (0, SEAL, b"2"))
    mirror = Mirror(tmp_path)
    mirror.take(Stretch(sorted({one.key: one for one in log}.values()), len(log), 0))
    assert mirror.get(0, KEY) == b"abcde"
    assert not mirror.has_seal(0, 3)


def test_a_value_does_not_show_before_its_seal(tmp_path):
    log = log_of((0, KEY, b"old"), (0, SEAL, b"1"), (0, KEY, b"new"), (1, SEAL, b"another's"))
    mirror = Mirror(tmp_path)
    mirror.take(Stretch(log, len(log), 0))
    assert mirror.get(0, KEY) == b"old"


def test_a_copy_that_may_have_missed_deletions_is_not_continued(tmp_path, monkeypatch):
    mirror = Mirror(tmp_path)
    mirror.start_over("sums")
    mirror.commit()
    assert mirror.continues("sums", {})
    tomorrow = times.now() + DAY
    monkeypatch.setattr(times, "now", lambda: tomorrow)
    assert not mirror.continues("sums", {})


def test_a_strangers_record_is_named_by_its_offset_alone(tmp_path):
    with pytest.raises(CalmonError, match=r"^offset 7 of ledger partition 2 was not written by"):
        ledger.decode(b'{"id": "secret"}', 7, 2)
    with pytest.raises(CalmonError, match=r"^offset 7 of the sums topic was not written by"):
        Mirror(tmp_path).take(Stretch([Record(7, None, b"secret")], 8, 0))
