"""The leader merges the partitions' changes, and the other replicas copy what it stores."""

import numpy as np
import pytest

from monitor.engine.history import History
from monitor.events import Series
from monitor.fleet import entries, inbox, merged
from monitor.fleet.topics import CHANGES, VALUES
from monitor.join import catalog
from monitor.sums import fold, panes
from monitor.times import DAY, HOUR, MINUTE
from tests.support.paper_fleet import PaperFleet, View
from tests.support.paper_traffic import BEGAN, advance, assert_same, begun, task
from tests.support.simulation import TASK, Simulation, events


def stored(view):
    shelf = view.state.shelf(TASK)
    return {kind: list(shelf.scan(kind)) for kind in shelf.kinds()}


@pytest.mark.parametrize(("missing_label", "folded_bytes"), [("ignore", 4_096), ("negative", 10)])
def test_copies_stay_exact_as_panes_are_compacted_and_rolled_up(
    tmp_path, monkeypatch, missing_label, folded_bytes
):
    monkeypatch.setattr(fold, "_FOLDED_BYTES_PER_SERIES", folded_bytes)
    monkeypatch.setattr(panes, "_MOST_CHUNKS", 2)
    single, fleet = begun(tmp_path, monkeypatch, missing_label=missing_label)
    followers = {every: View(fleet, tmp_path / f"every {every}") for every in (1, 2, 13)}
    for step in range(3, 30):
        advance(step, single, fleet)
        for _ in range(2):
            assert_same(fleet.round().snapshot, followers[1].follow().snapshot)
        fleet.round()
        fleet.compact()
        for every, follower in followers.items():
            if (step - 3) % every == 0:
                assert_same(follower.follow().snapshot, single.snapshot())
                assert stored(follower) == stored(fleet.leader)
    assert len(stored(fleet.leader)[panes.SPAN]) > 2
    assert fleet.sums[CHANGES].records == []
    assert {key.kind for key in followers[1].mirror.keys(entries.LEADER, TASK)} == set()


@pytest.mark.parametrize("instalment_bytes", [0, 1 << 30], ids=["instalments", "at once"])
def test_a_backlog_of_changes_shows_only_when_it_is_all_merged(
    tmp_path, monkeypatch, instalment_bytes
):
    single, fleet = begun(tmp_path, monkeypatch)
    follower = View(fleet, tmp_path / "follower")
    follower.follow()
    monkeypatch.setattr(entries, "RECORD_BYTES", 3_000)
    monkeypatch.setattr(inbox, "_MOST_BYTES", 1)
    monkeypatch.setattr(merged, "_INSTALMENT_BYTES", instalment_bytes)
    for step in range(3, 6):
        advance(step, single, fleet)
        fleet.publish_changes()
    passes, rulings = 0, set()
    while not (outcome := fleet.lead()):
        passes += 1
        assert passes < 50
        rulings.add(fleet.leader.merged.adopted)
        assert not (instalment_bytes == 0 and follower.follow())
        if passes == 4:
            fleet.compact()
            fleet.replace_leader(View(fleet, tmp_path / "second leader"))
    assert passes >= 8
    assert len(rulings) == (1 if instalment_bytes else passes)
    timelines = [one.tasks[TASK].timeline for one in (outcome.snapshot, single.snapshot())]
    np.testing.assert_array_equal(*(one.labelled for one in timelines))
    assert_same(fleet.settle().snapshot, single.snapshot())
    assert_same(follower.follow().snapshot, single.snapshot())


def test_changes_after_the_seals_that_were_judged_wait_for_the_next_ruling(tmp_path, monkeypatch):
    single, fleet = begun(tmp_path, monkeypatch)
    fleet.publish_changes()
    before = single.snapshot()
    advance(3, single, fleet)
    fleet.forward()
    # The two partitions of the topic are read apart, so a change may come before its seal.
    share = fleet.join(0)
    *changes, seal = [(0, *entry) for entry in share.publication(fleet.config.tasks, None)]
    fleet.publish(changes)
    assert_same(fleet.lead().snapshot, before)
    fleet.publish([seal])
    fleet.compact()
    fleet.replace_leader(View(fleet, tmp_path / "second leader"))
    assert_same(fleet.settle().snapshot, single.snapshot())


@pytest.mark.parametrize("lost", [slice(0, 1), slice(None)], ids=["one", "the latest"])
def test_changes_that_kafka_has_lost_turn_the_fleet_stale(tmp_path, monkeypatch, lost):
    single, fleet = begun(tmp_path, monkeypatch)
    before = single.snapshot()
    fleet.compact()
    for step in (3, 4):
        advance(step, single, fleet)
        fleet.publish_changes()
    del fleet.sums[CHANGES].records[lost]
    for _ in range(2):
        fleet.now += 6 * MINUTE
        held = fleet.round().snapshot
        assert_same(held, before)
    assert held.tasks[TASK].status == "stale"
    (down,) = (one for one in held.firing if one.rule == "CalibrationSourceDown")
    assert "has not merged the latest changes in paper-sums" in down.annotations["description"]


def test_what_is_published_follows_the_events_and_not_the_sums_they_reach(tmp_path, monkeypatch):
    """Labels reach every pane, and each pane holds far more than they add."""
    single = Simulation(tmp_path / "single", BEGAN + DAY, **task(pane="1h", horizon="2d"))
    fleet = PaperFleet(tmp_path, single.config, BEGAN + DAY, monkeypatch)
    random, ids = np.random.default_rng(0), np.arange(100_000)
    at, shops = BEGAN + random.integers(DAY, size=len(ids)), [f"s{one % 20}" for one in ids]
    columns = {"models": "a", "segments": {"shop": shops}}
    fleet.produce("predictions", events(ids, at, random.random(len(ids)), **columns))
    labels = events(ids, [BEGAN + DAY] * len(ids), ids % 2)
    fleet.produce("labels", labels.select(slice(2_000, None)))
    fleet.settle()
    ends = {partition: log.end for partition, log in fleet.sums.items()}
    fleet.produce("labels", labels.select(slice(2_000)))
    assert fleet.round().snapshot.tasks[TASK].timeline.labelled.sum() == len(ids)
    for partition in (CHANGES, VALUES):
        assert 16 * 2_000 < fleet.sums[partition].size(ends[partition]) < 32 * 2_000
        assert fleet.sums[partition].size() > 500 * 2_000


def test_compaction_waits_while_a_ruling_is_large(tmp_path, monkeypatch):
    monkeypatch.setattr(panes, "_MOST_CHUNKS", 2)
    _, fleet = begun(tmp_path, monkeypatch, steps=1)

    def chunks_after_one_more(id_):
        fleet.produce("predictions", events([id_], [BEGAN], [0.5], models="a"))
        fleet.round()
        return sum(entry.major == BEGAN for entry in stored(fleet.leader)[panes.CHUNK])

    with monkeypatch.context() as patch:
        patch.setattr(merged, "_RULING_BYTES", 0)
        assert [chunks_after_one_more(-number) for number in (1, 2, 3)] == [2, 3, 4]
    assert chunks_after_one_more(-4) == 2


@pytest.mark.parametrize("folded_bytes", [1, 4_096], ids=["folded", "as records"])
@pytest.mark.parametrize("room", [1, 3])
def test_pairs_are_turned_the_leaders_way_or_left_out_for_want_of_room(
    tmp_path, monkeypatch, folded_bytes, room
):
    monkeypatch.setattr(fold, "_FOLDED_BYTES_PER_SERIES", folded_bytes)
    single = Simulation(tmp_path / "single", BEGAN + DAY, **task())
    fleet = PaperFleet(tmp_path, single.config, BEGAN + DAY, monkeypatch)
    # The leader and one partition meet "b" first, and the other partitions "a".
    fleet.produce("predictions", events([-1], [BEGAN], [0.5], models="b"))
    for model, p in (("a", 0.9), ("b", 0.6), ("c", 0.2)):
        fleet.round()
        fleet.produce("predictions", events(range(60), [BEGAN] * 60, [p] * 60, models=model))
    for source in ("labels", "chargebacks"):
        fleet.produce("labels", events(range(60), [BEGAN + 20 * HOUR] * 60, [1] * 60), source)
    fleet.publish_changes()
    monkeypatch.setattr(catalog, "MAX_PAIRS", room)
    window = fleet.settle().snapshot.tasks[TASK].windows["all"]
    assert window.values["samples"].tolist() == [60] * 3
    assert len(window.pairs) == room
    for pair, sums in window.pairs.items():
        first, second = ({"a": 0.01, "b": 0.16, "c": 0.64}[model] for model in pair)
        assert sums.sum(axis=0)[:2] == pytest.approx([60, 60 * (second - first)])


def test_a_change_to_a_pane_that_was_rolled_up_meanwhile_goes_to_its_span(tmp_path, monkeypatch):
    _, fleet = begun(tmp_path, monkeypatch, steps=1)
    fleet.leader.merged.books[TASK].roll_up(BEGAN, BEGAN + 9 * HOUR)
    fleet.produce("predictions", events([-1], [BEGAN + 4 * HOUR], [0.5], models="a"))
    fleet.round()
    history = History(fleet.leader.path)
    (span,) = history.panes(TASK)
    series, traffic = span.sums.traffic()
    assert traffic[series == history.series(TASK).index(Series("a")), 0] == [151]


def test_a_ruling_that_compaction_has_hollowed_out_is_passed_over(tmp_path, monkeypatch):
    monkeypatch.setattr(panes, "_MOST_CHUNKS", 2)
    single, fleet = begun(tmp_path, monkeypatch)
    follower, log = View(fleet, tmp_path / "follower"), fleet.sums[VALUES]
    follower.follow()
    advance(3, single, fleet)
    fleet.settle()
    advance(4, single, fleet)
    fleet.round()
    # The cleaner and a fetch both stop where a segment ends, just before the newest seal.
    seal, log.end = log.records.pop(), log.end - 1
    log.compact()
    assert follower.follow() is None
    log.append(seal.key, seal.value)
    fleet.settle()
    assert_same(follower.follow().snapshot, single.snapshot())


def test_the_pieces_of_chunks_that_are_gone_leave_the_topic(tmp_path, monkeypatch):
    monkeypatch.setattr(entries, "RECORD_BYTES", 1_000)
    monkeypatch.setattr(panes, "_MOST_CHUNKS", 2)
    single, fleet = begun(tmp_path, monkeypatch)
    follower = View(fleet, tmp_path / "follower")
    for step in range(3, 26):
        advance(step, single, fleet)
        fleet.round()
    fleet.settle()
    assert_same(follower.follow().snapshot, single.snapshot())
    fleet.compact()
    kept = [
        entries.read_piece(record.value).data or b""
        for record in fleet.sums[VALUES].records
        if entries.read_address(record.key).key.kind == panes.CHUNK
    ]
    shelf = stored(fleet.leader)
    assert shelf[panes.SPAN]
    assert sum(map(len, kept)) == sum(len(entry.data) for entry in shelf[panes.CHUNK])
