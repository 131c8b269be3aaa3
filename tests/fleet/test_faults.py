"""Three replicas on real Kafka give the batch result, whatever happens to them."""

import pytest

from tests.support.fleet_faults import endure
from tests.support.servers.kafka import KafkaCluster


@pytest.mark.timeout(1500)
def test_the_fleet_is_exact_through_every_fault_and_notifies_once(alertmanager):
    with KafkaCluster() as kafka:
        endure(kafka, alertmanager)
