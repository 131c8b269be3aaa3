"""Faults of Kafka, of producers and of the daemon's other neighbours."""

import json
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, TopicPartition

from tests.support.faults.memory import private_mib
from tests.support.faults.rig import total
from tests.support.faults.traffic import Record
from tests.support.servers.monitoring import Alertmanager
from tests.support.servers.process import free_port, wait_until
from tests.support.servers.tools import java

CODECS = ("none", "gzip", "snappy", "lz4", "zstd")


def _running(rig):
    rig.send(25)
    life = rig.start()
    rig.catch_up(life)
    return life


def _evaluations_pass(rig, life):
    evaluated = rig.wait_for(life, lambda: rig.total("evaluation_timestamp_seconds"))
    rig.wait_for(life, lambda: rig.total("evaluation_timestamp_seconds") > evaluated + 1)


def producers(rig):
    """Codecs, transactions and added partitions, all under one running daemon."""
    life = _running(rig)
    for codec in CODECS:
        rig.send(producer=rig.kafka.producer({"compression.type": codec}))
    producer = rig.kafka.producer({"transactional.id": rig.topics["labels"]})
    producer.init_transactions()
    for commits in (False, True, False, True):
        producer.begin_transaction()
        records = rig.send(producer=producer, counted=False)
        _evaluations_pass(rig, life)
        assert rig.total("events_total") <= len(rig.records), "an open transaction was read"
        producer.commit_transaction() if commits else producer.abort_transaction()
        rig.records += records * commits
    for topic in rig.topics.values():
        rig.kafka.add_partitions(topic, 5)
    rig.send(3, producer=rig.kafka.producer(), partitions=5)
    rig.check(life)
    return "librdkafka with 5 codecs; open, aborted and committed transactions; 3 added partitions"


def java_producer(rig):
    life = _running(rig)
    for codec in CODECS:
        records = [one for one in rig.traffic.minute() if one.event and b"\n" not in one.payload]
        for stream, topic in rig.topics.items():
            command = java(
                "org.apache.kafka.tools.ConsoleProducer",
                *("--bootstrap-server", rig.kafka.bootstrap_servers, "--topic", topic),
                *("--compression-codec", codec),
            )
            lines = b"\n".join(one.payload for one in records if one.stream == stream)
            subprocess.run(command, input=lines, check=True, capture_output=True)
        rig.records += records
    rig.check(life)
    return "5 codecs"


def lost_records(rig):
    _running(rig).stop()
    lost = rig.send(2, counted=False)
    for topic in rig.topics.values():
        for partition, end in enumerate(rig.kafka.end_offsets(topic)):
            rig.kafka.delete_records(topic, end, partition)
    rig.send(2)
    life = rig.start()
    rig.catch_up(life)
    assert rig.total("lost_records_total") == len(lost)
    rig.wait_for(life, lambda: rig.total("alert", rule="CalibrationRecordsLost"))
    for topic in rig.topics.values():
        rig.kafka.delete_topic(topic)
        rig.kafka.create_topic(topic, 2)
    rig.send(30, producer=rig.kafka.producer())
    rig.check(life)
    return f"{len(lost):,} deleted unread, each counted as lost; then both topics recreated"


def _contents(rig):
    """What librdkafka finds in the topics."""
    known, found = {(one.stream, one.payload): one for one in rig.records}, []
    options = {"bootstrap.servers": rig.kafka.bootstrap_servers, "group.id": "unused"}
    for stream, topic in rig.topics.items():
        consumer = Consumer(options | {"enable.partition.eof": True, "enable.auto.commit": False})
        consumer.assign([TopicPartition(topic, number, OFFSET_BEGINNING) for number in range(2)])
        unfinished = 2
        while unfinished:
            message = consumer.poll(120)
            if message.error():
                assert message.error().code() == KafkaError._PARTITION_EOF
                unfinished -= 1
            else:
                found.append(known[stream, message.value()])
        consumer.close()
    return found


def compacted_topics(rig):
    """The topics must be compacted ones. Records are keyed by id."""
    rig.send(60)
    time.sleep(0.1)
    rig.send(1)
    sent, sizes = len(rig.records), []

    def compacted():
        sizes.append(len(_contents(rig)))
        return len(sizes) > 5 and sizes[-6] == sizes[-1] < sent

    wait_until(compacted, 300, 1)
    rig.records = _contents(rig)
    rig.check()
    return f"{sent - len(rig.records):,} of {sent:,} records compacted away"


def unreadable_batch(rig):
    """A bit flips on the broker's disk, and is later mended. There must be one broker."""
    _running(rig).stop()
    rig.send(3)
    segment = next(rig.kafka.brokers[0].folder.glob(f"data/{rig.topics['labels']}-0/*.log"))
    place = segment.stat().st_size - 5

    def flip():
        with segment.open("r+b") as file:
            file.seek(place)
            byte = file.read(1)[0]
            file.seek(place)
            file.write(bytes([byte ^ 1]))

    flip()
    life = rig.start()
    rig.wait_for(life, lambda: "source blocked" in life.log())
    rig.send(3)
    _evaluations_pass(rig, life)
    assert rig.total("source_up", stream="labels") == 0
    assert rig.total("events_total") < len(rig.records)
    flip()
    rig.check(life)
    return "its partition waits, and is read once the batch is mended"


def broker_outages(rig):
    """There must be three brokers, which nothing else uses."""
    life = _running(rig)
    for broker, kill in zip(rig.kafka.brokers, (True, False, True), strict=True):
        rig.send(2)
        broker.stop(kill=kill)
        rig.send(2)
        rig.catch_up(life)
        broker.start()
        wait_until(lambda: _in_sync(rig), 300, 1)
    rig.send(2)
    rig.kafka.stop(kill=True)
    rig.wait_for(life, lambda: "source unreachable" in life.log())
    rig.kafka.start()
    rig.send(2)
    rig.check(life)
    return "each of three stopped or killed in turn, which moves the leaders; then all killed"


def _in_sync(rig):
    topics = rig.kafka.admin.list_topics(timeout=30).topics
    partitions = [x for name in rig.topics.values() for x in topics[name].partitions.values()]
    return all(len(partition.isrs) == 3 for partition in partitions)


@contextmanager
def _refusing_server():
    refused = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            refused.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_error(400)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server.server_port, refused
        finally:
            server.shutdown()


def neighbours(rig):
    with ExitStack() as stack:
        real = stack.enter_context(Alertmanager())
        hung = stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
        refusing, refused = stack.enter_context(_refusing_server())
        ports = (hung, refusing, free_port(), real.port)
        rig.settings = {"alertmanager": {"urls": [f"http://127.0.0.1:{port}" for port in ports]}}
        real.stop(kill=True)
        life = _running(rig)
        for _ in range(30):
            stalled = stack.enter_context(socket.create_connection(("127.0.0.1", rig.port)))
            stalled.sendall(b"GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n")
        with ThreadPoolExecutor(10) as scrapers:
            scrapes = [scrapers.submit(rig.total, "events_total") for _ in range(40)]
            rig.send(20)
        assert all(scrape.result() for scrape in scrapes)
        rig.wait_for(life, lambda: refused)
        real.start()
        real.webhook.wait_for("firing", 300, model="timid")
        rig.check(life)
    return "Alertmanagers hung, down, restarted and answering 400; 10 busy and 30 stalled scrapers"


def many_names(rig, count):
    """The default `max_series` is 2,000, and each of these predictions names a new model."""
    life, topic, at = _running(rig), rig.topics["predictions"], rig.traffic.now
    # The usual traffic has alerts of its own, whose log lines are not to be counted.
    rig.wait_for(life, lambda: rig.total("alert", rule="CalibrationDrift"))
    before, lines, began = rig.metrics(), life.log().count("\n"), time.monotonic()
    events = ({"id": n, "model": f"m{n}", "probability": 0.5, "time": at} for n in range(count))
    rig.kafka.produce(topic, events)
    rig.produce([Record("labels", json.dumps(number).encode()) for number in range(count // 10)])
    peaks, expected = [], len(rig.records) + count + count // 10

    def all_read():
        peaks.append(private_mib(life.pid))
        return rig.total("events_total") == expected

    rig.wait_for(life, all_read)
    seconds, after = time.monotonic() - began, rig.metrics()
    room = 2_000 - total(before, "series")
    assert total(after, "series") == 2_000
    assert total(after, "rejects_total", reason="too_many_series") == count - room
    assert total(after, "alert", rule="CalibrationSeriesLimit")
    assert max(peaks) < 1024
    logged = life.log().count("\n") - lines
    assert logged < 20, life.log()
    assert life.stop() == 0
    return (
        f"{count:,} names and {count // 10:,} bad labels in {seconds:.0f} s: "
        f"{max(peaks):.0f} MiB at most, {logged} log lines"
    )
