"""Time `calmon report`, the notebook call and the daemon's statistics, beside pandas.

Run `python -m benchmarks.report [ROWS]`. Each command runs once to warm the caches, then three
times; the table gives the quickest. The rival's figures are checked against calmon's.
"""

import json
import math
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from monitor import evaluate
from monitor.stats.statistics import Statistics
from monitor.stats.sums import NO_GROUP, Sums

CALMON = [sys.executable, "-m", "monitor", "report", "--format", "json"]
RIVAL = [sys.executable, str(Path(__file__).with_name("report_with_pandas.py"))]
REPEATS = 3


def forecasts(count, seed=0):
    generator = np.random.default_rng(seed)
    x = generator.normal(-1, 1.3, count)
    y = generator.random(count) < 1 / (1 + np.exp(-0.9 * x))
    return 1 / (1 + np.exp(-x)), y.astype(np.int64)


def write_files(folder, count):
    p, y = forecasts(count)
    row = pl.int_range(count)
    table = pl.DataFrame({"probability": p, "label": y}).with_columns(
        id=row,
        time=pl.from_epoch(1_767_225_600 + row * (365 * 86_400) // count),
        country=(row.hash() % 20).cast(pl.String),
        user=row.hash(1) % 100_000,
    )
    table.write_parquet(folder / "one.parquet")
    two = table.with_columns(id=row // 2, model=(row % 2).cast(pl.String), label=y[::2].repeat(2))
    two.write_parquet(folder / "two.parquet")
    table.select("id", "label").reverse().write_parquet(folder / "labels.parquet")
    table.write_csv(folder / "one.csv")
    table.head(1_000).write_csv(folder / "small.csv")


def run(command, folder):
    """Wall seconds, CPU seconds, peak MiB and the output."""
    start = time.perf_counter()
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {' '.join(command)}")
    cpu = usage.ru_utime + usage.ru_stime
    return time.perf_counter() - start, cpu, usage.ru_maxrss / 1024, json.loads(output)


def time_command(name, command, folder):
    run(command, folder)
    wall, cpu, memory, output = min(
        (run(command, folder) for _ in range(REPEATS)), key=lambda result: result[0]
    )
    print(f"| {name} | {wall:.2f} | {cpu:.2f} | {memory:,.0f} |", flush=True)
    return output


def time_call(name, call):
    call()
    timings = []
    for _ in range(REPEATS):
        wall, cpu = time.perf_counter(), time.process_time()
        call()
        timings.append((time.perf_counter() - wall, time.process_time() - cpu))
    print("| {} | {:.3g} | {:.3g} | |".format(name, *min(timings)), flush=True)


def time_commands(folder, count):
    rows = f"{count:,} Parquet rows"
    ours = time_command(f"`report`, {rows}", [*CALMON, "one.parquet"], folder)["models"][0]
    theirs = time_command(f"pandas + scikit-learn, {rows}", [*RIVAL, "one.parquet"], folder)
    for name, value in theirs.items():
        if not math.isclose(ours[name], value, rel_tol=1e-4, abs_tol=1e-4):
            raise SystemExit(f"{name} differs: {ours[name]} and {value}")
    for name, arguments in {
        "`report`, by 20 segments and 12 months": "one.parquet --segment country --period month",
        "`report`, with clusters": "one.parquet --cluster user",
        "`report`, two models paired by id": "two.parquet",
        "`report`, joined to as many labels": "one.parquet --labels labels.parquet",
        f"`report`, {count:,} CSV rows": "one.csv",
        "`report`, 1,000 CSV rows": "small.csv",
    }.items():
        time_command(name, [*CALMON, *arguments.split()], folder)


def time_calls(count):
    for size in (1_000, count):
        p, y = forecasts(size)
        time_call(f"`evaluate`, {size:,} rows", lambda p=p, y=y: evaluate(p, y))
    p, y = forecasts(5_000_000)
    series, groups = np.arange(len(p)) % 1_000, np.full(len(p), NO_GROUP, np.uint8)
    sums = Sums.of_rows(1_000, series, p, y.astype(float), groups)
    time_call(
        "every statistic, 1,000 series, one window", lambda: dict(Statistics(sums, preceding=sums))
    )


def main(count):
    print("| job | wall s | CPU s | peak MiB |\n|---|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as folder:
        # A child's peak memory starts at its parent's, so the files are made elsewhere.
        writer = multiprocessing.get_context("spawn").Process(
            target=write_files, args=(Path(folder), count)
        )
        writer.start()
        writer.join()
        time_commands(folder, count)
    time_calls(count)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 10_000_000)
