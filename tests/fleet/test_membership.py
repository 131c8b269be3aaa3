"""Taking part in a group on real Kafka."""

import threading
import time
import uuid
from contextlib import closing

from kafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor

from monitor.config.kafka import Kafka
from monitor.config.scale_out import ScaleOut
from monitor.fleet.membership import Membership
from monitor.fleet.topics import Topics
from tests.support.servers.process import wait_until


class Slow(RoundRobinPartitionAssignor):
    """The group's leader waits as long for a member that has yet to hear of the rebalance."""

    def assign(self, *given):
        time.sleep(0.7)
        return super().assign(*given)


def test_a_slow_rebalance_is_not_started_over_and_over(kafka):
    names = ScaleOut(group=f"fleet-{uuid.uuid4().hex[:8]}")
    kafka.create_topic(names.ledger, 2)
    topics = Topics(Kafka(bootstrap_servers=kafka.bootstrap_servers), names, 2, "", "", 0)
    with closing(Membership(topics, "inputs", Slow, "only", threading.Event())) as member:
        wait_until(lambda: member.steady and member.assigned, 30)
        assert member.assigned == {0, 1}
