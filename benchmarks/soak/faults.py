"""The fault harness at full length. A scenario passes only if every count and sum is exact."""

import tempfile
import time
import traceback
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import click
import pytest

from tests.support.faults import crashes, surroundings
from tests.support.faults.rig import Rig, warm_nursery
from tests.support.servers.kafka import KafkaCluster

SCENARIOS = {
    "kills": partial(crashes.kills, count=1_000),
    "power-cuts": partial(crashes.power_cuts, count=200),
    "every-step": crashes.every_step,
    "full-disk": crashes.full_disk,
    "read-only-disk": crashes.read_only_disk,
    "second-process": crashes.second_process,
    "clock-steps": crashes.clock_steps,
    "backup": crashes.backup_and_restore,
    "producers": surroundings.producers,
    "java-producer": surroundings.java_producer,
    "lost-records": surroundings.lost_records,
    "compaction": surroundings.compacted_topics,
    "unreadable-batch": surroundings.unreadable_batch,
    "neighbours": surroundings.neighbours,
    "many-names": partial(surroundings.many_names, count=1_000_000),
    "brokers": surroundings.broker_outages,
}
_COUNTED = ("kills", "power-cuts", "many-names")
_COMPACTED = {"cleanup.policy": "compact", "min.cleanable.dirty.ratio": "0", "segment.ms": "1"}
_QUICK_FAILOVER = {"broker.session.timeout.ms": 6000, "broker.heartbeat.interval.ms": 500}


@click.command("faults")
@click.argument("names", nargs=-1, type=click.Choice(list(SCENARIOS)))
@click.option("--seed", default=1, show_default=True)
@click.option("--count", type=int, help="Of kills, cuts or names, for a shorter run.")
def command(names, seed, count):
    """Run the named scenarios, or all of them."""
    print(
        "| Scenario | What happened | Records | Result | Seconds |\n|---|---|---|---|---|",
        flush=True,
    )
    failed = False
    with tempfile.TemporaryDirectory(prefix="calmon-soak-") as temporary, KafkaCluster() as kafka:
        folder = Path(temporary).resolve()
        with warm_nursery(kafka, folder / "warm") as nursery:
            for name in names or SCENARIOS:
                began = time.monotonic()
                try:
                    row = _run(name, kafka, nursery, folder / name, seed, count)
                except pytest.skip.Exception as reason:
                    row = f"{reason} | | not run"
                except Exception:
                    traceback.print_exc()
                    row, failed = " | | FAILED", True
                print(f"| {name} | {row} | {time.monotonic() - began:.0f} |", flush=True)
    if failed:
        raise SystemExit(1)


def _run(name, kafka, nursery, folder, seed, count):
    with ExitStack() as stack:
        if name == "brokers":
            kafka = stack.enter_context(KafkaCluster(3, settings=_QUICK_FAILOVER))
        config = _COMPACTED if name == "compaction" else None
        rig = stack.enter_context(closing(Rig(kafka, nursery, folder, seed, config)))
        fewer = {"count": count} if count and name in _COUNTED else {}
        note = SCENARIOS[name](rig, **fewer)
    return f"{note} | {len(rig.records):,} | exact"
