"""CPU time of the alert rules per evaluation, by the number of series."""

import time
from collections.abc import Callable

import numpy as np

from benchmarks.acceptance.scenarios import BALANCED, FAULTS
from benchmarks.acceptance.streams import Traffic
from benchmarks.acceptance.trials import Trial
from monitor.stats.drift import BASIS_PANES, Drift


def _milliseconds(action: Callable[[], object], repeats: int) -> str:
    started = time.process_time()
    for _ in range(repeats):
        action()
    return f"{1000 * (time.process_time() - started) / repeats:.2f}"


def _cusums(count: int) -> str:
    traffic, drift, spent = Traffic(BALANCED, count, {1, BASIS_PANES}, [0]), Drift(None), 0.0
    for _ in range(10):
        traffic.advance()
        pane, basis = traffic.sums(1), traffic.sums(BASIS_PANES)
        inflation = np.ones(count)
        started = time.process_time()
        drift.take(pane, basis, inflation, 0.0, traffic.panes)
        spent += time.process_time() - started
    return f"{100 * spent:.2f}"


def measure(count: int) -> list[str]:
    trial = Trial(BALANCED, count, [0])
    judge = trial.new_judge(None)

    def evaluate() -> None:
        judge.judge(evidence)
        judge.save()

    evidence = trial.settle()
    fresh, quiet = _milliseconds(evaluate, 1), _milliseconds(evaluate, 50)
    trial.traffic.become(FAULTS["0.7x"])
    for _ in range(12):
        evidence = trial.settle()
    storm, firing = _milliseconds(evaluate, 1), _milliseconds(evaluate, 20)
    alerts = len(judge.judge(evidence).firing)
    return [f"{count:,}", quiet, fresh, _cusums(count), f"{storm} ({alerts:,} alerts)", firing]


def main() -> None:
    measure(1)  # Loads the compiled kernels.
    print(
        "| series | unchanged, ms | new sums | CUSUMs of a pane | all start firing | all firing |"
    )
    print("| --- " * 6 + "|")
    for count in (1, 100, 2_000):
        print("|", " | ".join(measure(count)), "|")


if __name__ == "__main__":
    main()
