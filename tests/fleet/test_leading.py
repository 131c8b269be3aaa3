"""A replica's own loop as the leader, when Kafka is slow, silent or has lost records."""

from types import SimpleNamespace

import pytest

from monitor.errors import CalmonError
from monitor.fleet import entries, inbox, leadership, merged, pipeline
from monitor.fleet.tail import Subscription
from monitor.fleet.topics import CHANGES, VALUES
from monitor.state.directory import State
from monitor.sums import panes
from monitor.times import MINUTE, SECOND
from tests.support.paper_traffic import advance, assert_same, begun
from tests.support.simulation import TASK


def nothing(*_):
    return None


class Leader:
    """It takes over from the paper fleet's leader, and leaves the rest of the work to the fleet."""

    def __init__(self, fleet, monkeypatch):
        self._fleet, self._subscriptions = fleet, {}
        tail = SimpleNamespace(follow=self._follow, drop=self._subscriptions.pop, close=nothing)
        group = SimpleNamespace(assigned={0}, steady=True, doubt_seconds=0, close=nothing)
        idle = SimpleNamespace(
            step=lambda *_: True, health=list, used_bytes=0, stored=0, close=nothing
        )
        stand_ins = {"Tail": tail, "Membership": group, "Owners": idle, "Forwarder": idle}
        for name, stand_in in {**stand_ins, "_await_topics": fleet.topics}.items():
            monkeypatch.setattr(pipeline, name, lambda *_, made=stand_in: made)
        monkeypatch.setattr(leadership, "Tail", lambda *_: tail)
        monkeypatch.setattr(leadership, "Publisher", self._publisher)
        state = State(fleet.path / "real leader", durable=False)
        self._pipeline = pipeline.FleetPipeline(fleet.config, state, nothing)

    def run(self, steps, each, *, hearing=True):
        """The outcomes."""
        outcomes = []
        for _ in range(steps):
            self._fleet.now += each
            for number, subscription in self._subscriptions.items() if hearing else ():
                subscription.waiting += self._fleet.sums[number].since(subscription.offset)
                subscription.offset = self._fleet.sums[number].end
            outcomes.append(self._pipeline.step())
        return [outcome for outcome in outcomes if outcome]

    def _follow(self, partition, offset):
        self._subscriptions[partition] = Subscription(offset)
        return self._subscriptions[partition]

    def _publisher(self, *_):
        def publish_for(values):
            self._fleet.publish(values)
            self._written = self._fleet.sums[VALUES].end

        publish_for([(entries.LEADER, entries.CLAIM, b"")])
        self._subscriptions.setdefault(CHANGES, Subscription(0))
        return SimpleNamespace(
            publish_for=publish_for, settled=lambda read: read >= self._written, close=nothing
        )


def pages(outcome):
    firing = [alert.rule for alert in outcome.firing]
    return outcome.snapshot.tasks[TASK].status == "stale" and "CalibrationSourceDown" in firing


def labelled(snapshot):
    return snapshot.tasks[TASK].timeline.labelled.tolist()


def with_a_backlog(tmp_path, monkeypatch):
    """Of twelve changes, which the leader can only read one at a time."""
    single, fleet = begun(tmp_path, monkeypatch)
    for step in range(3, 7):
        advance(step, single, fleet)
        fleet.publish_changes()
    monkeypatch.setattr(inbox, "_MOST_BYTES", 1)
    return single, fleet


def publish_an_instalment(fleet, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(merged, "_INSTALMENT_BYTES", 0)
        assert fleet.lead() is None


def test_a_leader_that_cannot_read_its_ruling_back_pages_and_later_carries_on(
    tmp_path, monkeypatch
):
    single, fleet = begun(tmp_path, monkeypatch)
    leader = Leader(fleet, monkeypatch)
    assert not pages(leader.run(4, SECOND)[-1])
    advance(3, single, fleet)
    fleet.publish_changes()
    written = fleet.sums[VALUES].end
    leader.run(1, SECOND)
    assert fleet.sums[VALUES].end > written
    assert pages(leader.run(7, MINUTE, hearing=False)[-1])
    for _ in range(2):
        fleet.leader.follow()
        fleet.publish_changes()
        outcomes = leader.run(4, 5 * SECOND)
    assert not pages(outcomes[-1])
    assert_same(outcomes[-1].snapshot, single.snapshot())


@pytest.mark.parametrize("begun_before", [False, True])
def test_a_slow_merge_pages_meanwhile_and_still_ends(tmp_path, monkeypatch, begun_before):
    single, fleet = with_a_backlog(tmp_path, monkeypatch)
    before = labelled(fleet.leader.follow().snapshot)
    if begun_before:
        publish_an_instalment(fleet, monkeypatch)
    outcomes = Leader(fleet, monkeypatch).run(30, MINUTE)
    whole = labelled(single.snapshot())
    assert labelled(outcomes[-1].snapshot) == whole
    meanwhile = [one for one in outcomes if labelled(one.snapshot) not in (before, whole)]
    assert meanwhile
    assert all(map(pages, meanwhile))


def test_a_new_leader_pages_if_the_rest_of_an_instalment_is_lost(tmp_path, monkeypatch):
    _, fleet = with_a_backlog(tmp_path, monkeypatch)
    publish_an_instalment(fleet, monkeypatch)
    fleet.compact()
    del fleet.sums[CHANGES].records[0]
    outcomes = Leader(fleet, monkeypatch).run(40, MINUTE)
    assert len(outcomes) > 10
    assert all(map(pages, outcomes))


def test_a_replica_does_not_lead_from_a_copy_that_is_not_whole(tmp_path, monkeypatch):
    _, fleet = begun(tmp_path, monkeypatch)
    fleet.compact()
    records = fleet.sums[VALUES].records
    kinds = [entries.read_address(record.key).key.kind for record in records]
    del records[kinds.index(panes.CHUNK)]
    with pytest.raises(CalmonError, match="paper-sums lacks part of the last ruling"):
        Leader(fleet, monkeypatch).run(5, SECOND)
