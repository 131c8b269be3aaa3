"""The fleet's fault sequence on three brokers, each of which is killed in its turn.

So the leader of every partition and both coordinators die at least once.
"""

import time

from tests.support import fleet_faults as faults
from tests.support.servers.kafka import KafkaCluster
from tests.support.servers.monitoring import Alertmanager
from tests.support.servers.process import wait_until

_ROUNDS_OF_TRAFFIC = 3


def in_sync(kafka: KafkaCluster) -> bool:
    topics = kafka.admin.list_topics(timeout=30).topics.values()
    return all(len(one.isrs) == 3 for topic in topics for one in topic.partitions.values())


def killing(number: int):
    """With events on their way, and after the last victim is back. It stays down."""

    def kill(fleet, traffic, kafka):
        for broker in kafka.brokers:
            broker.start()
        wait_until(lambda: in_sync(kafka), 120, 0.5)
        for _ in range(_ROUNDS_OF_TRAFFIC):
            time.sleep(0.7)
            traffic.send(300)
        kafka.brokers[number].stop(kill=True)

    kill.__name__ = f"kill_broker_{number + 1}"
    return kill


def kill_every_broker(fleet, traffic, kafka):
    traffic.send()
    kafka.restart(kill=True)


SEQUENCE = (
    faults.scale_to_three,
    killing(0),
    faults.kill_the_leader,
    killing(1),
    faults.wipe_a_disk_and_kill_its_rebuild,
    killing(2),
    faults.stop_the_leader_past_its_session,
    kill_every_broker,
    faults.scale_to_two,
)


def main() -> None:
    with KafkaCluster(3) as kafka, Alertmanager() as alertmanager:
        faults.endure(kafka, alertmanager, SEQUENCE)
    print("No scrape showed a step back, and the one alert gave one notification.")


if __name__ == "__main__":
    main()
