"""The fleet's two topics: creating them, and refusing settings that would lose data."""

from contextlib import closing
from dataclasses import dataclass
from typing import Any

import structlog
from kafka import TopicPartition, errors
from kafka.admin import ConfigResource

from monitor.config.kafka import Kafka
from monitor.config.scale_out import ScaleOut
from monitor.errors import CalmonError, InputError
from monitor.sources.kafka.internals import Admin
from monitor.sources.kafka.options import client_options
from monitor.sources.kafka.survey import Surveyor

log = structlog.get_logger()

RECORD_BYTES = 900_000
"""The most that a record holds, so that brokers' default limit will do."""
VALUES, CHANGES = _SUMS_PARTITIONS = range(2)
"""The partitions of the sums topic."""
_MESSAGE_BYTES = 1_000_000
_COPIES = 3
_SAFE = {"unclean.leader.election.enable": "false"}
_LEDGER = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1", **_SAFE}
_SUMS = {"cleanup.policy": "compact", **_SAFE}
# The active segment is never compacted, and by default holds up to 1 GiB or a week.
_SUMS_TUNING = {"segment.bytes": str(64 << 20), "min.compaction.lag.ms": "600000"}


@dataclass(frozen=True, slots=True)
class Topics:
    kafka: Kafka
    names: ScaleOut
    partitions: int
    """The ledger's."""
    ledger_id: str
    """Differs if the topic is created again, or its partitions change."""
    sums_id: str
    sums_end: int
    """As this replica started."""

    def trim_ledger(self, partition: int, before: int) -> None:
        with closing(_admin(self.kafka)) as admin:
            admin.delete_records({TopicPartition(self.names.ledger, partition): before})


def prepare_topics(kafka: Kafka, names: ScaleOut) -> Topics | None:
    """None if they have only just been created.

    Raises `InputError` for what a person must put right, and anything else for an outage.
    """
    wanted = {names.ledger: (names.partitions, _LEDGER), names.sums: (len(_SUMS_PARTITIONS), _SUMS)}
    with closing(Surveyor(client_options(kafka), readable_only=True)) as surveyor:
        found = surveyor.survey(wanted).topics
    faults = {name: topic.fault for name, topic in found.items() if topic.fault}
    for fault in faults.values():
        if fault.kind != "missing":
            raise CalmonError(fault.detail)
    with closing(_admin(kafka)) as admin:
        brokers = len(admin.describe_cluster()["brokers"])
        if faults:
            _create(admin, {name: wanted[name] for name in faults}, min(brokers, _COPIES))
            return None
        for name, (_, settings) in wanted.items():
            _check(admin, name, settings, brokers)
    ledger, sums = found[names.ledger], found[names.sums]
    if sums.partitions < len(_SUMS_PARTITIONS):
        raise InputError(
            f"the topic {names.sums} has one partition, and needs two. Run:\n"
            f"kafka-topics.sh --bootstrap-server BROKER --alter --topic {names.sums} --partitions 2"
        )
    if "partitions" in names.model_fields_set and names.partitions != ledger.partitions:
        raise InputError(
            f"scale_out.partitions is {names.partitions}, but the topic {names.ledger} has "
            f"{ledger.partitions}, which cannot change. Set `partitions: {ledger.partitions}`"
        )
    trimmed = any(extent.start for extent in ledger.extents.values())
    if trimmed and not sums.extents[VALUES].end:
        raise InputError(
            f"the topic {names.sums} is empty, and {names.ledger} no longer holds the events to "
            "fill it. Start afresh under a new `scale_out.group`"
        )
    if sums.extents[VALUES].start:
        raise InputError(
            f"the first records of the topic {names.sums} were deleted, so the fleet's sums are "
            "no longer whole. Start afresh under a new `scale_out.group`"
        )
    ledger_id = f"{ledger.id} with {ledger.partitions} partitions"
    return Topics(
        kafka, names, ledger.partitions, ledger_id, str(sums.id), sums.extents[VALUES].end
    )


def _admin(kafka: Kafka) -> Any:
    return Admin(**client_options(kafka, Admin))


def _create(admin: Any, absent: dict[str, tuple[int, dict[str, str]]], copies: int) -> None:
    durable = {"min.insync.replicas": str(max(copies - 1, 1))}
    topics: dict[str, dict[str, Any]] = {
        name: {
            "num_partitions": partitions,
            "replication_factor": copies,
            "configs": settings | durable | (_SUMS_TUNING if settings is _SUMS else {}),
        }
        for name, (partitions, settings) in absent.items()
    }
    for answer in admin.create_topics(topics, raise_errors=False)["topics"]:
        error = errors.for_code(answer["error_code"])
        if error is errors.NoError:
            log.info("topic created", topic=answer["name"])
        elif error is not errors.TopicAlreadyExistsError and not error().retriable:
            commands = "\n".join(_command(name, topic) for name, topic in topics.items())
            raise InputError(
                f"the topic {answer['name']} is absent or hidden, and Kafka refused to create it "
                f"({error.__name__}). Grant Describe and Create on it, or run:\n{commands}"
            )


def _command(name: str, topic: dict[str, Any]) -> str:
    settings = "".join(f" --config {key}={value}" for key, value in topic["configs"].items())
    return (
        f"kafka-topics.sh --bootstrap-server BROKER --create --topic {name} --partitions "
        f"{topic['num_partitions']} --replication-factor {topic['replication_factor']}{settings}"
    )


def _check(admin: Any, name: str, needed: dict[str, str], brokers: int) -> None:
    described = admin.describe_configs([ConfigResource("topic", name)], config_filter="all")
    settings = {key: entry["value"] for key, entry in described["topic"][name].items()}
    if not settings:
        raise InputError(f"not allowed to see the settings of {name}; grant DescribeConfigs on it")
    # A hosted service may hide a setting that it does not let anyone change.
    wrong = {key: value for key, value in needed.items() if settings.get(key, value) != value}
    if int(settings.get("max.message.bytes", _MESSAGE_BYTES)) < _MESSAGE_BYTES:
        wrong["max.message.bytes"] = str(_MESSAGE_BYTES)
    if wrong:
        raise InputError(
            f"the topic {name} would lose data with "
            f"{', '.join(f'{key}={settings[key]}' for key in wrong)}. Run:\n"
            f"kafka-configs.sh --bootstrap-server BROKER --alter --topic {name} --add-config "
            + ",".join(f"{key}={value}" for key, value in wrong.items())
        )
    (topic,) = admin.describe_topics([name])
    if brokers > 1 and any(len(each["replica_nodes"]) < 2 for each in topic["partitions"]):
        raise InputError(
            f"the topic {name} has one copy, so the loss of one broker's disk would lose data. "
            f"Give it a replication factor of {min(brokers, _COPIES)}"
        )
