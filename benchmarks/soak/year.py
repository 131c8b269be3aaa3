"""A year of steady traffic through the engine: disk, memory and commit time must level off."""

import tempfile
from contextlib import closing

import click
import numpy as np

from benchmarks.soak.steady import TASK, Feeder, Steady
from monitor.engine.history import History
from monitor.stats.statistics import Statistics
from monitor.times import DAY
from tests.support.faults.memory import private_mib

_STEP_HOURS, _MONTH_HOURS = 12, 732


@click.command("year")
@click.option("--per-hour", default=500, show_default=True, help="Predictions, and labels.")
@click.option("--retrain-days", default=30, show_default=True, help="How often a model is renamed.")
def command(per_hour, retrain_days):
    """Two models in 10 regions, with labels within 6 days."""
    traffic = Steady(20_000 * DAY, per_hour, 2, 10, (1, 144), 24 * retrain_days)
    print("| Month | Series | Dormant | Disk, MiB | Memory, MiB | Commit, ms | Evaluation, ms |")
    print("|---|---|---|---|---|---|---|")
    with (
        tempfile.TemporaryDirectory(prefix="calmon-year-") as folder,
        closing(Feeder(traffic, traffic.config(folder, "7d"))) as feeder,
    ):
        for month in range(12):
            sizes = []
            for hour in range(month * _MONTH_HOURS, (month + 1) * _MONTH_HOURS, _STEP_HOURS):
                feeder.feed(range(hour, hour + _STEP_HOURS))
                snapshot = feeder.evaluate()
                sizes.append((snapshot.state_bytes / 2**20, private_mib()))
            task = snapshot.tasks[TASK]
            medians = [1000 * np.median(feeder.seconds[name]) for name in ("commit", "evaluation")]
            cells = (
                month + 1,
                len(task.series),
                len(task.dormant),
                *np.max(sizes, axis=0),
                *medians,
            )
            print("|", " | ".join(f"{cell:.0f}" for cell in cells), "|", flush=True)
            for seconds in feeder.seconds.values():
                seconds.clear()
        _check_total(traffic, task, History(feeder.state.path))


def _check_total(traffic, task, history):
    """After a year of adding, merging and rolling up, `all` must still hold every settled row."""
    hours = range((task.settled_until - traffic.start) * 24 // DAY)
    expected = sum(traffic.predictions(hour).values.sum() for hour in hours)
    whole, values = [one.whole for one in task.series], task.windows["all"].values
    dormant = [one for one in task.dormant if one.whole]
    stored = Statistics(history.all_window(TASK, dormant).of(range(len(dormant))))
    rows, means = (
        np.append(values[name][whole], stored[name]) for name in ("samples", "mean_prediction")
    )
    assert rows.sum() == len(hours) * traffic.per_hour
    assert abs(np.nansum(rows * means) / expected - 1) < 1e-9
    print(f"\nThe window `all` holds each of the {rows.sum():,.0f} settled predictions once.")
