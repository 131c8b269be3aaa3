"""Fill Numba's cache by running the installed commands on each kind of input."""

import contextlib
import csv
import io
import json
import random
import re
import struct
import subprocess
import sys
import tempfile
import time
import urllib.request
from datetime import UTC, datetime
from pathlib import Path

import fastavro
from confluent_kafka import Producer

CALMON = sys.argv[1] if len(sys.argv) > 1 else "/opt/calmon/bin/calmon"
ADDRESS = "127.0.0.1:19470"
ROWS, STEP_SECONDS = 3_000, 4
START = time.time() - 60 - ROWS * STEP_SECONDS
# The stand-in broker cannot host a fleet, whose only kernels of its own are these.
DEAL = """
import numpy as np
from monitor.fleet.dealing import Packed, deal
deal([Packed(np.zeros((2, 5), np.int64), np.arange(2))], 2)
"""


def iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


def events():
    """Two models, one far off, so that alerts and their texts are reached too."""
    random.seed(0)
    predictions, labels = [], []
    for row in range(ROWS):
        at, p = START + row * STEP_SECONDS, random.random()
        shared = {"id": f"r{row}", "time": iso(at), "user": f"u{row % 500}", "shop": f"s{row % 2}"}
        predictions += [shared | {"model": f"m{k}", "probability": p**k} for k in (1, 3)]
        labels.append({"id": f"r{row}", "label": int(random.random() < p), "time": iso(at + 30)})
    return {"predictions": predictions, "labels": labels}


def avro_schema(event):
    kinds = {str: "string", float: "double", int: "long"}
    fields = [{"name": name, "type": kinds[type(value)]} for name, value in event.items()]
    return {"type": "record", "name": "Event", "fields": fields}


def as_avro(event, schema):
    fastavro.schemaless_writer(buffer := io.BytesIO(), schema, event)
    return buffer.getvalue()


def proto_schema(event):
    fields = (
        f"optional {'string' if isinstance(value, str) else 'double'} {name} = {number};"
        for number, (name, value) in enumerate(event.items(), 1)
    )
    return f'syntax = "proto3"; message Event {{ {" ".join(fields)} }}'


def as_protobuf(event):
    """Every tag and length here fits in one byte."""
    return b"".join(
        bytes([number << 3 | 2, len(value)]) + value.encode()
        if isinstance(value, str)
        else struct.pack("<Bd", number << 3 | 1, value)
        for number, value in enumerate(event.values(), 1)
    )


def write_inputs(streams, broker):
    for stream, rows in streams.items():
        schema = avro_schema(rows[0])
        Path(f"{stream}.avsc").write_text(json.dumps(schema))
        Path(f"{stream}.proto").write_text(proto_schema(rows[0]))
        with Path(f"{stream}.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            for row in rows:
                spelled = f"{datetime.fromisoformat(row['time']):%d %b %Y %H:%M:%S}"
                writer.writerow(row | {"time": spelled})
        for number, row in enumerate(rows):
            numeric = row | {"id": int(row["id"][1:])}
            numeric["time"] = datetime.fromisoformat(row["time"]).timestamp()
            broker.produce(f"text-{stream}", json.dumps(row), headers={"row": str(number)})
            broker.produce(f"numeric-{stream}", json.dumps(numeric))
            broker.produce(f"framed-{stream}", b"\0\0\0\0\1" + json.dumps(row).encode())
            broker.produce(f"avro-{stream}", as_avro(row, schema), headers={"row": str(number)})
            broker.produce(f"protobuf-{stream}", as_protobuf(row))
        broker.produce(f"text-{stream}", "{faulty")
    broker.flush()


def write_config(path, kinds, broker):
    (server,) = broker.list_topics().brokers.values()
    tasks = {}
    for kind in kinds:
        task = {stream: {"topic": f"{kind}-{stream}"} for stream in ("predictions", "labels")}
        if suffix := {"avro": "avsc", "protobuf": "proto"}.get(kind):
            for stream, source in task.items():
                source |= {"format": kind, "schema_file": f"{stream}.{suffix}"}
        if kind == "framed":
            task = {stream: source | {"format": "json-schema"} for stream, source in task.items()}
        if kind == "text":
            task["predictions"] |= {"segments": ["shop"], "fields": {"cluster": "user"}}
        if kind == "numeric":
            task["missing_label"] = "negative"
        tasks[kind] = task | {"settle_after": "5m", "windows": ["1h"], "start": iso(START)}
    kafka = {"bootstrap_servers": f"{server.host}:{server.port}", "client": {"api_version": [2, 3]}}
    config = {"kafka": kafka, "http": {"listen": ADDRESS}, "evaluate_every": "1s", "tasks": tasks}
    Path(path).write_text(json.dumps(config))


def fetch(path):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://{ADDRESS}{path}", timeout=600) as reply:
        return reply.read().decode()


def alerting_tasks():
    try:
        firing = re.findall(r'^calibration_alert\{(.*model="m3".*)\} 1', fetch("/metrics"), re.M)
    except OSError:
        return set()
    return {re.search(r'task="(\w+)"', labels)[1] for labels in firing}


def run_daemon(kinds):
    deadline = time.monotonic() + 900
    with subprocess.Popen([CALMON, "run"]) as daemon:
        try:
            while alerting_tasks() != set(kinds):
                if daemon.poll() is not None or time.monotonic() > deadline:
                    sys.exit("the daemon did not alert on the drifted model of every task")
                time.sleep(1)
            for kind in kinds:
                fetch(f"/model?task={kind}&model=m3&segment=all")
        finally:
            daemon.terminate()


def main():
    kinds = ("text", "numeric", "framed", "avro", "protobuf")
    broker = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    write_inputs(events(), broker)
    write_config("config.yaml", kinds, broker)
    write_config("replay.yaml", kinds[:1], broker)
    # The second run takes the paths that read a saved state.
    run_daemon(kinds)
    run_daemon(kinds)
    for command in (
        "state verify",
        "check",
        "report predictions.csv --id id --labels labels.csv --cluster user --format html",
        "replay --config replay.yaml --predictions predictions.csv --labels labels.csv",
    ):
        subprocess.run([CALMON, *command.split()], check=True, stdout=subprocess.DEVNULL)
    subprocess.run([Path(CALMON).with_name("python"), "-c", DEAL], check=True)


with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
    main()
