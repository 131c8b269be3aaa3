"""CPU time per event for each source other than Kafka, and for `calmon check`.

Run as `python -m benchmarks.sources`. Folder rows cover listing, hashing, reading and decoding, on
all threads. HTTP rows cover the whole daemon, join and commits included.
"""

import gzip
import resource
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import polars as pl
import psutil
import structlog
import urllib3

from monitor.config.sources import Source
from monitor.events import SourceKey
from monitor.sources.folder import FolderReader
from tests.support.servers.process import free_port, wait_until

EVENTS = 1_000_000
RUNS = 3
SENDERS = 8
REQUESTS_BY_BATCH_SIZE = {1: 2_000, 100: 1_000, 10_000: 40}
CALMON = [sys.executable, "-m", "monitor"]
WRITERS = {
    "csv": pl.DataFrame.write_csv,
    "csv.gz": lambda frame, path: path.write_bytes(gzip.compress(frame.write_csv().encode(), 1)),
    "jsonl": pl.DataFrame.write_ndjson,
    "parquet": pl.DataFrame.write_parquet,
}


def predictions(count, seed=1):
    random = np.random.default_rng(seed)
    instants = time.time_ns() // 1_000 - 10**11 + np.arange(count) * 10**4
    return pl.DataFrame(
        {
            "id": [str(uuid.UUID(bytes=random.bytes(16))) for _ in range(count)],
            "model": random.choice(["champion", "challenger"], count),
            "probability": random.random(count).round(6),
            "time": pl.Series(instants).cast(pl.Datetime("us")),
        }
    )


def folder_seconds(folder, count):
    key, arrived = SourceKey("task", "predictions", folder.name), threading.Event()
    start = time.process_time()
    with closing(
        FolderReader({key: Source(folder=folder, quiet_for="10ms")}, {}, arrived)
    ) as reader:
        while count:
            arrived.wait()
            arrived.clear()
            count -= sum(len(delivery.decoded.events) for delivery in reader.poll())
            reader.positions()
        return time.process_time() - start


def folder_rows(root, frame):
    layouts = [(suffix, 1) for suffix in WRITERS] + [("csv", 1_000)]
    for suffix, files in layouts:
        (folder := root / f"{suffix}-{files}").mkdir()
        for number, part in enumerate(frame.iter_slices(len(frame) // files)):
            WRITERS[suffix](part, folder / f"{number}.{suffix}")
        seconds = statistics.median(folder_seconds(folder, len(frame)) for _ in range(RUNS))
        yield f"folder, {files:,} × {suffix}", len(frame), seconds, ""


def write_config(root, predictions, labels, listen="127.0.0.1:9470"):
    task = f"{{predictions: {predictions}, labels: {labels}, settle_after: 1h}}"
    (root / "config.yaml").write_text(f"http: {{listen: '{listen}'}}\ntasks: {{task: {task}}}")


@contextmanager
def daemon(root):
    listen = f"127.0.0.1:{free_port()}"
    write_config(root, "{http: true}", "{http: true}", listen)
    process = psutil.Popen([*CALMON, "run"], cwd=root, stdout=subprocess.DEVNULL)
    pool = urllib3.connection_from_url(f"http://{listen}", maxsize=SENDERS, retries=False)

    def ready():
        try:
            return pool.request("GET", "/-/ready").status == 200
        except urllib3.exceptions.HTTPError:
            return False

    try:
        wait_until(ready, seconds=300)
        yield pool, lambda: sum(process.cpu_times()[:2])
    finally:
        process.terminate()
        process.wait()


def http_rows(root):
    with daemon(root) as (pool, cpu_seconds):

        def post(body):
            start = time.perf_counter()
            reply = pool.request("POST", "/api/v1/tasks/task/predictions", body=body)
            assert reply.status == 200, reply.data
            return time.perf_counter() - start

        post(predictions(100, seed=0).write_ndjson())
        for size, requests in REQUESTS_BY_BATCH_SIZE.items():
            frame = predictions(size * requests, seed=size)
            bodies = [part.write_ndjson().encode() for part in frame.iter_slices(size)]
            start = cpu_seconds()
            with ThreadPoolExecutor(SENDERS) as senders:
                wait = statistics.median(senders.map(post, bodies))
            name = f"HTTP, {size:,} a request, {SENDERS} senders"
            yield name, len(frame), cpu_seconds() - start, f"answered in {wait * 1e3:.0f} ms"


def check_rows(root, frame):
    for count in (1_000, len(frame)):
        scored = frame.head(count)
        label = (pl.col("probability") > np.random.default_rng(2).random(count)).alias("label")
        scored.write_csv(root / "scores.csv")
        scored.select("id", label, pl.col("time") + pl.duration(minutes=9)).write_csv(
            root / "labels.csv"
        )
        write_config(root, "{folder: ., pattern: scores.csv}", "{folder: ., pattern: labels.csv}")
        seconds = statistics.median(command_seconds(root, "check") for _ in range(RUNS))
        yield "`calmon check`, CSV", 2 * count, seconds, "start-up included"


def command_seconds(root, *arguments):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([*CALMON, *arguments], cwd=root, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main():
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger("warning"))
    frame = predictions(EVENTS)
    print("| source | events | CPU seconds | ns an event | |\n|---|--:|--:|--:|---|")
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        for rows in (folder_rows(root, frame), check_rows(root, frame), http_rows(root)):
            for source, count, seconds, remark in rows:
                cost = f"{seconds:.2f} | {seconds / count * 1e9:,.0f}"
                print(f"| {source} | {count:,} | {cost} | {remark} |", flush=True)


if __name__ == "__main__":
    main()
