"""The ledger's records and the sums topic's entries, cut up, repeated and compacted."""

from dataclasses import replace

import numpy as np
import pytest

from monitor.engine.assessor import Assessor
from monitor.errors import CalmonError
from monitor.fleet import entries, ledger
from monitor.fleet.entries import LEADER, SEAL, Key
from monitor.fleet.mirror import Mirror
from monitor.fleet.tail import Record, Stretch
from monitor.times import DAY, HOUR, MINUTE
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


def crash_before_the_checkpoints(fleet):
    """All the rows reach the ledger, and nothing that follows them."""
    written = [len(records) for records in fleet.ledger]
    fleet.forward()
    for records, known in zip(fleet.ledger, written, strict=True):
        new = [(value, ledger.decode(value, 0, 0)) for value in records[known:]]
        records[known:] = [value for value, message in new if isinstance(message, ledger.Rows)]
    fleet.restart_forwarders()


def counts_of(fleet):
    counts = fleet.settle().snapshot.tasks[TASK].counts
    outcomes = {key: count for key, count in counts.outcomes.items() if count}
    return outcomes, {reason: count for (_, reason), count in counts.rejects.items()}


@pytest.mark.parametrize("stream", ["predictions", "labels"])
@pytest.mark.parametrize("clock_step", [20 * MINUTE, -20 * MINUTE])
def test_an_event_near_the_future_limit_counts_once_across_a_crash(
    tmp_path, monkeypatch, stream, clock_step
):
    fleet = PaperFleet(tmp_path, config_of(tmp_path, settle_after="1h"), NOW, monkeypatch)
    at = np.where(np.arange(200) % 4, NOW, NOW + HOUR + clock_step // 2)
    more = {"models": "a"} if stream == "predictions" else {}
    fleet.produce(stream, events(range(200), at, [1.0] * 200, **more))
    crash_before_the_checkpoints(fleet)
    fleet.now += clock_step
    refused_at_first = (
        {(stream, "accepted"): 150, (stream, "rejected"): 50},
        {"future_time": 50},
    )
    wanted = refused_at_first if clock_step > 0 else ({(stream, "accepted"): 200}, {})
    assert counts_of(fleet) == wanted


@pytest.mark.parametrize(("first", "then", "refused"), [(1, 2, 50), (2, 1, 0)])
def test_an_event_near_the_series_limit_counts_once_across_a_crash(
    tmp_path, monkeypatch, first, then, refused
):
    fleet = PaperFleet(tmp_path, config_of(tmp_path, settle_after="1h"), NOW, monkeypatch)
    fleet.produce("predictions", events(range(-50, 0), [NOW] * 50, [0.5] * 50, models="a"))
    fleet.settle()
    for ids, model in ((range(50), "b"), (range(50, 100), "a")):
        fleet.produce("predictions", events(ids, [NOW] * 50, [0.5] * 50, models=model))
    monkeypatch.setattr(Assessor, "series_limit", lambda _: first)
    crash_before_the_checkpoints(fleet)
    monkeypatch.setattr(Assessor, "series_limit", lambda _: then)
    counts = fleet.settle().snapshot.tasks[TASK].counts
    shown = [counts.outcomes["predictions", outcome] for outcome in ("accepted", "rejected")]
    assert shown == [150 - refused, refused]
    assert counts.series_overflow == sum(counts.rejects.values()) == refused


def test_refused_events_are_not_stored_and_do_not_hold_back_trimming(tmp_path, monkeypatch):
    config = config_of(tmp_path, settle_after="1h", horizon="2h")
    fleet = PaperFleet(tmp_path, config, NOW, monkeypatch)
    fleet.produce("predictions", events(range(30), [NOW + 999 * DAY] * 30, [0.5] * 30, models="a"))
    assert counts_of(fleet) == ({("predictions", "rejected"): 30}, {"future_time": 30})
    assert sum(share.stored for share in fleet.shares.values()) == 0
    for step in range(1, 7):
        fleet.now += DAY
        fleet.produce("labels", events(np.arange(30) + 100 * step, [fleet.now] * 30, [1] * 30))
        fleet.settle()
    assert all(records[0] is None for records in fleet.ledger)


class WholeChunks:
    def integers(self, _):
        return 0


def log_of(*values):
    pieces = [record[1:] for value in values for record in entries.records(entries.Value(*value))]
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
    assert mirror.get(0, SEAL, 3) is None


def test_a_value_does_not_show_before_its_seal(tmp_path):
    log = log_of((0, KEY, b"old"), (0, SEAL, b"1"), (0, KEY, b"new"), (1, SEAL, b"another's"))
    mirror = Mirror(tmp_path)
    mirror.take(Stretch(log, len(log), 0))
    assert mirror.get(0, KEY) == b"old"


def test_a_copy_that_was_away_learns_of_a_deletion_once_tombstones_are_gone(tmp_path):
    log = log_of(
        *((LEADER, KEY, b"old"), (LEADER, SEAL, b"1"), (LEADER, KEY, None), (LEADER, SEAL, b"2"))
    )
    mirror = Mirror(tmp_path)
    mirror.take(Stretch(log[:2], 2, 0))
    assert mirror.get(LEADER, KEY) == b"old"
    compacted = sorted(one for one in {one.key: one for one in log}.values() if one.value)
    mirror.take(Stretch(compacted, len(log), 0))
    assert KEY in mirror.changed(LEADER, 1, 3)
    assert mirror.get(LEADER, KEY) is None


def test_an_empty_value_is_not_a_deletion(tmp_path):
    mirror = Mirror(tmp_path)
    mirror.take(Stretch(log_of((LEADER, KEY, b""), (LEADER, SEAL, b"1")), 2, 0))
    assert mirror.get(LEADER, KEY) == b""


def test_a_strangers_record_is_named_by_its_offset_alone(tmp_path):
    with pytest.raises(CalmonError, match=r"^offset 7 of ledger partition 2 was not written by"):
        ledger.decode(b'{"id": "secret"}', 7, 2)
    with pytest.raises(CalmonError, match=r"^offset 7 of the sums topic was not written by"):
        Mirror(tmp_path).take(Stretch([Record(7, None, b"secret")], 8, 0))
