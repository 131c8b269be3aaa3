"""Time `calmon replay` from Parquet: `python -m benchmarks.replay [CASE…]`."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from monitor.times import DAY, HOUR

START = 20_000 * DAY
CASES = {
    "small": ("3 days, 1 series", 10_000, 3, 0, False),
    "dense": ("7 days, 1 series, in time order", 10_000_000, 7, 0, False),
    "shuffled": ("7 days, 1 series, shuffled", 10_000_000, 7, 0, True),
    "year": ("a year, 100 series, in time order", 10_000_000, 365, 99, False),
}


def write_history(folder, count, days, segments, shuffled):
    random = np.random.default_rng(0)
    at = START + np.sort(random.integers(0, days * DAY, count))
    p = 1 / (1 + np.exp(-random.normal(-1, 1.2, count)))
    halves = [pl.Series(random.integers(10**17, 10**18, count)).cast(pl.String) for _ in range(2)]
    ids = halves[0] + halves[1]
    predictions = pl.DataFrame({"id": ids, "probability": p, "time": at})
    source = {"topic": "predictions"}
    if segments:
        shops = pl.Series(random.integers(0, segments, count)).cast(pl.String)
        predictions, source["segments"] = predictions.with_columns(shop=shops), ["shop"]
    known = at + (random.gamma(2, 1, count) * HOUR).astype(int)
    labels = pl.DataFrame({"id": ids, "label": random.random(count) < p, "time": known}).sort(
        "time"
    )
    for name, frame in (("predictions", predictions), ("labels", labels)):
        frame = frame.sample(fraction=1, shuffle=True, seed=0) if shuffled else frame
        frame.cast({"time": pl.Datetime("us", "UTC")}).write_parquet(folder / f"{name}.parquet")
    task = {"predictions": source, "labels": {"topic": "labels"}, "settle_after": "12h"}
    (folder / "config.yaml").write_text(json.dumps({"tasks": {"t": task}}))


def measure(folder, count):
    files = "--predictions predictions.parquet --labels labels.parquet"
    command = [sys.executable, "-m", "monitor", "replay", "--format", "json", *files.split()]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as process:
        result = json.load(process.stdout)
        _, _, usage = os.wait4(process.pid, 0)
    assert [stream["accepted"] for stream in result["events"].values()] == [count, count]
    return usage.ru_utime + usage.ru_stime


def main(names):
    print("| history | events | CPU s | events per CPU-second |\n|---|--:|--:|--:|")
    for name in names or CASES:
        title, count, *shape = CASES[name]
        with tempfile.TemporaryDirectory() as folder:
            write_history(Path(folder), count, *shape)
            seconds = measure(folder, count)
        print(
            f"| {title} | {2 * count:,} | {seconds:.1f} | {2 * count / seconds:,.0f} |", flush=True
        )


if __name__ == "__main__":
    main(sys.argv[1:])
