"""Time `calmon replay` from Parquet: `python -m benchmarks.replay [CASE…]`."""

import compileall
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

import monitor
from monitor.times import DAY, HOUR

START = 20_000 * DAY


class Case(NamedTuple):
    title: str
    predictions: int
    days: int = 7
    segments: int = 0
    shuffled: bool = False
    settle_hours: int = 12
    """The mean delay of a label is a sixth of it."""
    rounds: int = 3


CASES = {
    "small": Case("3 days, 1 series", 10_000, days=3),
    "dense": Case("7 days, 1 series, in time order", 10_000_000),
    "shuffled": Case("the same, shuffled", 10_000_000, shuffled=True),
    "large": Case(
        "30 days, 10 series, labels after days",
        40_000_000,
        days=30,
        segments=9,
        settle_hours=7 * 24,
        rounds=1,
    ),
    "year": Case("a year, 100 series", 10_000_000, days=365, segments=99, rounds=1),
}


def write_history(folder, case):
    _, count, days, segments, shuffled, settle_hours, _ = case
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
    known = at + (random.gamma(2, settle_hours / 12, count) * HOUR).astype(int)
    labels = pl.DataFrame({"id": ids, "label": random.random(count) < p, "time": known}).sort(
        "time"
    )
    for name, frame in (("predictions", predictions), ("labels", labels)):
        frame = frame.sample(fraction=1, shuffle=True, seed=0) if shuffled else frame
        frame.cast({"time": pl.Datetime("us", "UTC")}).write_parquet(folder / f"{name}.parquet")
    task = {
        "predictions": source,
        "labels": {"topic": "labels"},
        "settle_after": f"{settle_hours}h",
    }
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
    # As in an installed copy that has run before: bytecode and kernels are already compiled.
    compileall.compile_dir(Path(monitor.__file__).parent, quiet=1)
    seconds_for(CASES["small"], rounds=1)
    print("| History | Events | CPU s | Events per CPU-second |\n|---|--:|--:|--:|")
    for case in (CASES[name] for name in names or CASES):
        events, seconds = 2 * case.predictions, seconds_for(case, case.rounds)
        print(
            f"| {case.title} | {events:,} | {seconds:.1f} | {events / seconds:,.0f} |", flush=True
        )


def seconds_for(case, rounds):
    with tempfile.TemporaryDirectory() as folder:
        write_history(Path(folder), case)
        return np.median([measure(folder, case.predictions) for _ in range(rounds)])


if __name__ == "__main__":
    main(sys.argv[1:])
