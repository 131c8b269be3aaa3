"""A replica whose system clock is slow must not refuse the fleet's live events as future."""

import shutil
import sys

import pytest

from tests.support.fleet import Fleet, Traffic

SLOW_WHILE_FILE_EXISTS = """
import os, runpy, time
right = time.time_ns
time.time_ns = lambda: right() - 3 * 3600 * 10**9 * os.path.exists("slow")
runpy.run_module("monitor", run_name="__main__")
"""


@pytest.mark.timeout(600)
@pytest.mark.parametrize("rebuilding", [False, True])
def test_a_replica_that_starts_slow_waits_until_its_clock_is_set(kafka, rebuilding):
    traffic = Traffic(kafka)
    with Fleet(kafka, {"fraud": traffic.task()}, 1) as fleet:
        traffic.send(200)
        replica = fleet.add()
        fleet.await_exact(traffic, seconds=240)
        replica.stop()
        if rebuilding:
            shutil.rmtree(replica.folder / "state/fleet/ledger")
        traffic.send(200)
        (replica.folder / "slow").touch()
        replica.command = lambda: [sys.executable, "-c", SLOW_WHILE_FILE_EXISTS, *replica.arguments]
        replica.launch()
        fleet.wait(lambda: replica.ready() and b"system clock" in replica.get("/").data)
        (replica.folder / "slow").unlink()
        fleet.await_exact(traffic)
