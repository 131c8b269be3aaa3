"""One replica against fleets of several: CPU per event, shares of work and disk, and a takeover.

Every contender warms up on a small task, and is then given a large one by a reload, so that
start-up and compilation are not timed. Other settings are the defaults.

Each size of fleet is measured alone on the machine, and then with enough others like it to make as
many processes as the largest has. In that second table only the size of the fleet differs: every
process has as many events, and as much of a core and its caches.
"""

import argparse
import sys
from collections import defaultdict
from contextlib import ExitStack, closing

import numpy as np

from benchmarks.fleet.lineup import Figures, Lineup, measure, started
from benchmarks.fleet.load import Load
from benchmarks.fleet.takeover import take_over
from benchmarks.throughput.scenarios import MILLION
from tests.support.servers.kafka import KafkaCluster

_COLUMNS = (
    *("Replicas", "Fleets", "CPU, ns an event", "Range", "Times one replica's"),
    *("Idle CPU, each", "Share of CPU", "Share of disk", "Largest RSS, MiB", "Wall, s"),
)


def median_cost(runs: list[Figures]) -> float:
    return np.median([run.nanoseconds for run in runs])


def extent(values: np.ndarray, style: str) -> str:
    return " to ".join(dict.fromkeys(format(one, style) for one in (values.min(), values.max())))


def row(lineup: Lineup, runs: list[Figures], baseline: list[Figures]) -> tuple[str, ...]:
    costs, idle, cpu, disk, memory, wall = map(np.array, zip(*runs, strict=True))
    return (
        str(lineup.replicas) if lineup.replicas > 1 else "1, no `scale_out`",
        str(lineup.fleets),
        f"{median_cost(runs):,.0f}",
        extent(costs, ",.0f"),
        f"{median_cost(runs) / median_cost(baseline):.2f}",
        f"{np.median(idle):.1%}",
        extent(cpu, ".1%"),
        extent(disk, ".1%"),
        f"{memory.max() >> 20}",
        f"{np.median(wall):.0f}",
    )


def line(cells: tuple[str, ...]) -> str:
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=24 * MILLION, help="in all, for each row")
    parser.add_argument("--replicas", type=int, nargs="+", default=[2, 4, 8])
    parser.add_argument("--regions", type=int, default=0, help="segments of each of the two models")
    parser.add_argument("--runs", type=int, default=3, help="the rows take turns")
    options = parser.parse_args()
    sizes, most = sorted({1, *options.replicas}), max(options.replicas)
    if any(most % size for size in sizes):
        parser.error(f"each number of replicas must divide the largest, {most}")
    tables = {
        "Alone": [Lineup(size, 1) for size in sizes],
        f"Among {most} processes": [Lineup(size, most // size) for size in sizes],
    }
    lineups = sorted({one for table in tables.values() for one in table})
    results: dict[Lineup, list[Figures]] = defaultdict(list)
    with KafkaCluster() as kafka, ExitStack() as stack:
        warm_up = stack.enter_context(closing(Load(kafka, "warm-up", 3_000)))
        loads = {}
        for count in {one.fleets for one in lineups}:
            loads[count] = Load(kafka, "fraud", options.events // count, options.regions)
            stack.callback(loads[count].close)
        for lineup in lineups * options.runs:
            with started(kafka, lineup, warm_up) as fleets:
                results[lineup].append(figures := measure(fleets, loads[lineup.fleets]))
                print(lineup, f"{figures.nanoseconds:,.0f} ns", file=sys.stderr, flush=True)
                if lineup.replicas == most > 1 and len(results[lineup]) == options.runs:
                    print(take_over(fleets[0], loads[1]), flush=True)
    for title, table in tables.items():
        print(f"\n{title}\n", line(_COLUMNS), "|---" * len(_COLUMNS) + "|", sep="\n")
        print(*(line(row(one, results[one], results[table[0]])) for one in table), sep="\n")


if __name__ == "__main__":
    main()
