"""How long a fleet's gauges stand still after its leader is killed."""

import time

from benchmarks.fleet.load import PARTITIONS, PATIENCE_SECONDS, SPARE, Load
from tests.support.fleet import Fleet


def take_over(fleet: Fleet, load: Load) -> str:
    victim = fleet.leader()
    stored, others = victim.gauges()["stored_events",], set(fleet.replicas) - {victim}
    known = {one: len(one.events("partition caught up")) for one in others}
    victim.stop(kill=True)
    began = time.monotonic()
    load.send(SPARE.events)
    fleet.wait(lambda: sum(len(one.partitions()) for one in others) == PARTITIONS, PATIENCE_SECONDS)
    noticed = time.monotonic() - began
    load.await_counted(fleet)
    total = time.monotonic() - began
    load.check(fleet)
    rebuilds = [one.events("partition caught up")[count:] for one, count in known.items()]
    longest = max(event["seconds"] for events in rebuilds for event in events)
    return (
        f"`kill -9` of the leader of {len(fleet.replicas)}, which held {stored:,.0f} events: "
        f"reassigned after {noticed:.0f} s, rebuilt and published in a further {longest:.0f} s, "
        f"and every replica showed the newest events {total:.0f} s after the kill."
    )
