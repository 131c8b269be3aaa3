"""Over simulated days, a fleet gives the snapshots that the single replica's engine gives."""

import numpy as np
import pytest

from monitor.engine.history import History
from monitor.events import Decoded, Series, SourceKey
from monitor.fleet import entries, ledger, migration, verdicts
from monitor.fleet.topics import VALUES
from monitor.sums import fold, panes
from monitor.times import DAY, HOUR, MINUTE
from tests.support.paper_fleet import PARTITIONS, PaperFleet, View
from tests.support.paper_traffic import BEGAN, STEP, advance, assert_same, begun, task, traffic
from tests.support.simulation import TASK, Simulation, events


def crash_the_forwarders(fleet):
    fleet.writes_left = 5
    fleet.forward()
    fleet.writes_left = float("inf")
    fleet.restart_forwarders()


def crash_an_owner_before_it_publishes(fleet):
    fleet.forward()
    fleet.join(1).publication(fleet.config.tasks, None)
    fleet.drop_share(1)


def wipe_the_owners(fleet):
    for number in range(PARTITIONS):
        fleet.drop_share(number, wipe=True)


def lead_from_a_new_disk(fleet):
    fleet.compact()
    fleet.replace_leader(View(fleet, fleet.path / f"leader at {fleet.now}"))


def fence_the_leader(fleet):
    fleet.publish_changes()
    fleet.leader.rule()
    fleet.leader.roll_back()


FAULTS = (
    crash_the_forwarders,
    crash_an_owner_before_it_publishes,
    wipe_the_owners,
    lead_from_a_new_disk,
    fence_the_leader,
)


@pytest.mark.parametrize("folded_bytes", [10, 4_096], ids=["folded", "as records"])
@pytest.mark.parametrize("missing_label", ["ignore", "negative"])
def test_crashes_expiry_trimming_and_compaction_change_nothing(
    tmp_path, monkeypatch, missing_label, folded_bytes
):
    monkeypatch.setattr(fold, "_FOLDED_BYTES_PER_SERIES", folded_bytes)
    monkeypatch.setattr(entries, "RECORD_BYTES", 2_000)
    monkeypatch.setattr(ledger, "_MOST_ROWS", 40)
    single = Simulation(tmp_path / "single", BEGAN, **task(missing_label))
    fleet = PaperFleet(tmp_path, single.config, BEGAN, monkeypatch)
    follower = View(fleet, tmp_path / "follower")
    for step in range(14):
        advance(step, single, fleet)
        published = fleet.sums[VALUES].end
        FAULTS[step % len(FAULTS)](fleet)
        led = fleet.settle()
        assert_same(led.snapshot, single.snapshot())
        if step % 4 < 2:
            # It comes back after half a day or after longer, and carries on.
            follower.close()
            follower = View(fleet, follower.path)
            followed = follower.follow().snapshot
            assert_same(followed, led.snapshot)
            shown = [
                (one.series, one.statuses, one.alerts)
                for one in (followed.tasks[TASK], led.snapshot.tasks[TASK])
            ]
            assert shown[0] == shown[1]

    snapshot = led.snapshot.tasks[TASK]
    assert snapshot.counts.outcomes["predictions", "expired"] == 12
    assert all(records[0] is None for records in fleet.ledger), "nothing was trimmed"
    assert sum(share.stored for share in fleet.shares.values()) < 9 * 600
    written = (one.key for one in fleet.sums[VALUES].records if one.offset >= published)
    keys = [address.key for address in map(entries.read_address, written)]
    assert min(key.major for key in keys if key.kind == panes.CHUNK) > snapshot.frontier - DAY
    trends = [History(one.path).trend(TASK, Series("a")) for one in (follower, fleet.leader)]
    assert len(trends[0].ends) > 20
    np.testing.assert_equal(*(dict(trend.values) for trend in trends))


def test_sums_hold_until_every_partition_has_published(tmp_path, monkeypatch):
    single, fleet = begun(tmp_path, monkeypatch)
    before = single.snapshot()
    advance(3, single, fleet)
    for _ in range(3):
        fleet.forward()
        fleet.own(0), fleet.own(1)
        held = fleet.lead().snapshot
        assert_same(held, before)

    (down,) = (one for one in held.firing if one.rule == "CalibrationSourceDown")
    assert "partition 2 of paper-ledger" in down.annotations["description"]
    assert held.tasks[TASK].status == "stale"
    recovered = fleet.settle().snapshot
    assert_same(recovered, single.snapshot())
    assert down.rule not in [alert.rule for alert in recovered.firing]


def test_a_replica_that_hears_nothing_turns_stale_and_takes_it_back(tmp_path, monkeypatch):
    _, fleet = begun(tmp_path, monkeypatch, alerts=[])
    assert fleet.settle().snapshot.tasks[TASK].status != "stale"
    alone = fleet.leader.verdicts.alone(fleet.now + 6 * MINUTE, fleet.now, pushing=True)
    assert alone.snapshot.tasks[TASK].status == "stale"
    assert [alert.rule for alert in alone.firing] == ["CalibrationSourceDown"]

    fleet.leader.merged.rollback()
    fleet.now += 6 * MINUTE
    assert "CalibrationSourceDown" not in [alert.rule for alert in fleet.round().recently_ended]
    fleet.now += 2 * MINUTE
    back = fleet.round()
    assert back.firing == []
    assert "CalibrationSourceDown" in [alert.rule for alert in back.recently_ended]


@pytest.mark.parametrize("interrupted", [False, True])
def test_the_leader_works_through_a_backlog_between_its_rulings(tmp_path, monkeypatch, interrupted):
    monkeypatch.setattr(verdicts, "_SLICE_SECONDS", 0)
    single = Simulation(tmp_path / "single", BEGAN, **task())
    fleet = PaperFleet(tmp_path, single.config, BEGAN + 28 * STEP, monkeypatch)
    follower, fleet.catches_up, single.now = View(fleet, tmp_path / "follower"), False, fleet.now
    for stream, source, made in (each for step in range(28) for each in traffic(step)):
        single.deliver(stream, Decoded(made), source)
        fleet.produce(stream, made, source)
    for _ in range(4):
        single.evaluate()
        fleet.round()
        follower.follow()
    wanted = single.history.trend(TASK, Series("a"))
    assert 0 < len(History(follower.path).trend(TASK, Series("a")).ends) < 5 < len(wanted.ends)

    assert fleet.leader.verdicts.catch_up()
    assert fleet.leader.merged.unpublished
    if interrupted:
        fleet.replace_leader(follower)
    fleet.catches_up = True
    fleet.settle()
    if not interrupted:
        follower.follow()
    shown = History(follower.path).trend(TASK, Series("a"))
    np.testing.assert_array_equal(shown.ends, wanted.ends)
    for name, values in wanted.values.items():
        np.testing.assert_allclose(shown.values[name], values, rtol=1e-4, atol=1e-6, err_msg=name)


def test_the_series_limit_holds_for_the_fleet_as_a_whole(tmp_path, monkeypatch):
    single = Simulation(tmp_path / "single", BEGAN, **task(max_series=2))
    fleet = PaperFleet(tmp_path, single.config, BEGAN + DAY, monkeypatch)
    for number, model in enumerate("abc"):
        ids = np.arange(50) + 100 * number
        fleet.produce("predictions", events(ids, [BEGAN] * 50, [0.5] * 50, models=model))
        snapshot = fleet.settle().snapshot.tasks[TASK]
    assert snapshot.series == (Series("a"), Series("b"))
    source = SourceKey(TASK, "predictions", "predictions")
    assert snapshot.counts.rejects == {(source, "too_many_series"): 50}


def test_a_single_replicas_state_carries_on_in_a_fleet(tmp_path, monkeypatch):
    """It has a frontier, spans of old panes, and pending predictions that are later corrected."""
    single = Simulation(tmp_path / "single", BEGAN, **task("negative"))
    for step in range(26):
        advance(step, single)
    assert any(pane.end - pane.start > 3 * HOUR for pane in single.history.panes(TASK))
    records = [[] for _ in range(PARTITIONS)]
    for shared in migration.stored_events(single.state, [TASK], PARTITIONS):
        for number, values in shared:
            records[number] += values
    ends = dict(enumerate(map(len, records)))
    values = migration.published(
        single.state,
        [TASK],
        PARTITIONS,
        ends,
        entries.Ruling("ledger", [TASK], 0, entries.Extent()),
    )
    # An owner may publish, still catching up, before the first leader has ruled.
    seal = entries.Seal(ends[1], frontiers={TASK: single.task().frontier}, behind=True)
    values = [*values, (1, entries.SEAL, entries.encode(seal))]
    fleet = PaperFleet(tmp_path, single.config, single.now, monkeypatch, values, records)
    assert_same(fleet.lead().snapshot, single.snapshot())
    for step in range(26, 29):
        advance(step, single, fleet)
        assert_same(fleet.settle().snapshot, single.snapshot())
        wipe_the_owners(fleet)
    histories = (History(fleet.leader.path), single.history)
    ours, theirs = (history.trend(TASK, Series("a")) for history in histories)
    np.testing.assert_array_equal(ours.ends, theirs.ends)
