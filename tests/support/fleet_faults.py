"""Faults for a fleet on real Kafka, after each of which it must give the batch result."""

import threading
import time
from contextlib import suppress

import urllib3

from tests.support.fleet import Fleet, Traffic

EAGER_COMPACTION = {
    "cleanup.policy": "compact",
    "segment.ms": "2000",
    "min.cleanable.dirty.ratio": "0.01",
    "delete.retention.ms": "1000",
}


class Watcher(threading.Thread):
    """Scrapes all the time, as Prometheus would, and notes any step back."""

    def __init__(self, fleet):
        super().__init__(daemon=True)
        self.faults, self.scrapes, self.done = [], 0, threading.Event()
        self._fleet, self._samples = fleet, {}

    def run(self):
        while not self.done.wait(0.5):
            for replica in self._fleet.replicas:
                with suppress(urllib3.exceptions.HTTPError):
                    if replica.process and not replica.frozen and replica.ready():
                        self._check(replica, replica.gauges())

    def _check(self, replica, gauges):
        samples = gauges.get(("samples", "drifted", "all"), 0)
        if gauges and ("evaluation_timestamp_seconds",) in gauges:
            self.scrapes += 1
            if samples < self._samples.get(replica, 1):
                self.faults.append(f"samples fell to {samples}")
            if gauges.get(("alert", "drifted", "all", "Off")) != 1:
                self.faults.append("the alert was not shown")
            self._samples[replica] = samples


def scale_to_three(fleet, traffic, kafka):
    fleet.add(), fleet.add()
    while not all(one.partitions() for one in fleet.replicas):
        traffic.send(100)
        fleet.wait(lambda: not time.sleep(1))
    fleet.await_shares(fleet.replicas)


def kill_the_leader(fleet, traffic, kafka):
    traffic.send()
    leader = fleet.leader()
    leader.stop(kill=True)
    leader.launch()


def wipe_a_disk_and_kill_its_rebuild(fleet, traffic, kafka):
    replica = fleet.replicas[1]
    replica.wipe()
    traffic.send()
    claims = len(replica.events("partition claimed"))
    replica.launch()
    fleet.wait(lambda: replica.events("partition claimed")[claims:], interval=0.01)
    replica.stop(kill=True)
    assert replica.events("partition claimed")[claims]["records_to_replay"] > 0
    replica.launch()


def stop_the_leader_past_its_session(fleet, traffic, kafka):
    fleet.await_shares(fleet.replicas)
    zombie = fleet.leader()
    others = [one for one in fleet.replicas if one is not zombie]
    traffic.send()
    zombie.freeze()
    fleet.await_shares(others)
    traffic.send()
    fleet.await_exact(traffic, others)
    zombie.thaw()


def restart_the_broker(fleet, traffic, kafka):
    traffic.send()
    kafka.restart()


def scale_to_two(fleet, traffic, kafka):
    fleet.await_shares(fleet.replicas)
    traffic.send()
    leader = fleet.leader()
    process = leader.process
    leader.stop()
    assert process.returncode == 0


FAULTS = (
    scale_to_three,
    kill_the_leader,
    wipe_a_disk_and_kill_its_rebuild,
    stop_the_leader_past_its_session,
    restart_the_broker,
    scale_to_two,
)


def endure(kafka, alertmanager, faults=FAULTS):
    """The first replica starts alone, and the faults must leave two."""
    traffic = Traffic(kafka)
    pushing = {"urls": [alertmanager.url]}
    with Fleet(kafka, {"fraud": traffic.task()}, alertmanager=pushing) as fleet:
        kafka.create_topic(f"{fleet.group}-sums", 2, EAGER_COMPACTION)
        traffic.send()
        fleet.add()
        fleet.await_exact(traffic, seconds=240)
        alertmanager.webhook.wait_for("firing", alertname="Off")
        watcher = Watcher(fleet)
        watcher.start()
        fleet.callback(watcher.done.set)
        for fault in faults:
            began = time.monotonic()
            fault(fleet, traffic, kafka)
            traffic.send()
            fleet.await_exact(traffic)
            print(f"{fault.__name__}: exact after {time.monotonic() - began:.0f} s", flush=True)

        one, other = (replica for replica in fleet.replicas if replica.process)
        alerts = one.get("/api/v1/alerts").json()
        assert alerts == other.get("/api/v1/alerts").json()
        assert watcher.scrapes > 10
        assert watcher.faults == []
        told = [(each["status"], each["labels"]["model"]) for each in alertmanager.webhook.alerts]
        assert told == [("firing", "drifted")]
