"""From one replica to a fleet, on a broker that grants just what the manual lists."""

import re
import shutil
from pathlib import Path

import pytest
from confluent_kafka import admin

from tests.support.fleet import Fleet, Traffic
from tests.support.servers.secure_kafka import PASSWORD, secure_kafka

OPERATIONS = (Path(__file__).parents[2] / "docs/operations.md").read_text(encoding="utf-8")
RESOURCES = {"group": "GROUP", "topic": "TOPIC", "transactional id": "TRANSACTIONAL_ID"}


def grant(kafka, resource, prefix, operations):
    place = admin.ResourceType[resource], prefix, admin.ResourcePatternType.PREFIXED
    for name in operations:
        operation = admin.AclOperation[re.sub("(?<=.)(?=[A-Z])", "_", name).upper()]
        rule = admin.AclBinding(*place, "User:guest", "*", operation, admin.AclPermissionType.ALLOW)
        kafka.admin.create_acls([rule])[rule].result()


def refusal(replica):
    replica.launch()
    assert replica.process.wait(120) == 2, replica.log()
    replica.stop()
    return replica.log()


@pytest.mark.timeout(900)
def test_a_state_moves_into_a_fleet_with_the_documented_permissions(tmp_path):
    with secure_kafka(tmp_path) as kafka:
        traffic = Traffic(kafka)
        with Fleet(kafka, {"fraud": traffic.task()}, 2) as fleet:
            login = {"mechanism": "PLAIN", "username": "guest", "password": PASSWORD}
            own = {"bootstrap_servers": kafka.addresses["CLEAR"], "tls": False, "sasl": login}
            fleet.config["kafka"] |= own
            for topic in traffic.topics.values():
                grant(kafka, "TOPIC", topic, ["Read", "Describe"])
            traffic.send()
            first = fleet.add(scale_out=None)
            fleet.await_exact(traffic, seconds=240)
            fleet.wait(lambda: first.get("/api/v1/alerts").json()["alerts"])
            (alert,) = first.get("/api/v1/alerts").json()["alerts"]
            first.stop()
            # Only the state has these now.
            for topic in traffic.topics.values():
                for partition, end in enumerate(kafka.end_offsets(topic)):
                    kafka.delete_records(topic, end, partition)

            first.configure(fleet.config)
            assert f"--create --topic {fleet.group}-ledger --partitions 2 " in refusal(first)
            for name, resource in RESOURCES.items():
                row = re.search(rf"^\| {name} \|(.*)\|$", OPERATIONS, re.MULTILINE)[1]
                grant(kafka, resource, fleet.group, re.findall(r"`(\w+)`", row))
            traffic.send()
            first.launch()
            fleet.await_exact(traffic)
            (carried,) = first.get("/api/v1/alerts").json()["alerts"]
            assert carried["started"] == alert["started"]

            # Nothing of the old state is needed any more.
            first.stop()
            shutil.rmtree(first.folder / "state/fleet")
            first.launch()
            traffic.send()
            fleet.await_exact(traffic)
            first.stop()
            first.configure(fleet.config | {"scale_out": None})
            assert "belongs to a fleet" in refusal(first)
