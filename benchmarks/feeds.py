"""How the feed checks fare on seeded histories: `python -m benchmarks.feeds`, from the checkout."""

import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path
from unittest import mock

import click

from monitor.feed.verdict import FeedVerdict
from monitor.feed.watch import FeedWatch
from tests.support.feed_facts import facts_over_time, task, verdicts
from tests.support.rhythms import RHYTHMS
from tests.support.timelines import SCENARIOS, play
from tests.support.traffic import day_of, traffic

SETTINGS = ("ignore", "negative")
LOSS = (21.05, 24.05)


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*names: str) -> None:
    print()
    row(*names)
    print("|---" * len(names) + "|")


def played(scenario, setting: str, seed: int):
    with tempfile.TemporaryDirectory() as folder:
        return play(scenario, Path(folder), setting, seed=seed, per_hour=400, pane="1h", step=1 / 6)


def timelines(seeds: int) -> None:
    header(
        "Timeline",
        "Feed alerts",
        "Other or absent feed alerts",
        "Sound model paged",
        "Real alert resolved",
        "Paged without the checks",
    )
    unchecked = FeedVerdict(None, [], [], None, None, (None, None))
    for name, scenario in SCENARIOS.items():
        faults: Counter[str] = Counter()
        for setting in SETTINGS:
            for seed in range(100, 100 + seeds):
                outcome = played(scenario, setting, seed)
                fired = set(outcome.started("")) - scenario.possible
                faults["feed"] += fired != scenario.feed_alerts
                faults["paged"] += bool(outcome.started("sound"))
                faults["resolved"] += bool(outcome.ended("broken"))
        with mock.patch.object(FeedWatch, "check", return_value=unchecked):
            blamed = [one for one in SETTINGS if played(scenario, one, 100).started("sound")]
        alerts = sorted(rule.removeprefix("Calibration") for rule in scenario.feed_alerts)
        counts = (faults[kind] for kind in ("feed", "paged", "resolved"))
        row(name, ", ".join(alerts) or "none", *counts, ", ".join(blamed) or "no")


def rhythms(seeds: int) -> None:
    header(
        "Labels an hour, at the peak",
        "Healthy runs",
        "`labels_missing` after day 15",
        "Gap left at the end",
        "Finds 3 days lost",
        "Finds 80% of them lost",
    )
    for per_hour in (0.3, 1, 10, 100):
        counts: Counter[object] = Counter()
        for history, settle_days in RHYTHMS.values():
            config = task(settle_after=f"{settle_days}d")
            for seed in range(100, 100 + seeds):
                feed = history(partial(traffic, seed, 45, per_hour))
                found = verdicts(feed, config)
                later = (verdict.status for day, verdict in found if day > 15)
                counts["alert"] += "labels_missing" in later
                counts["gap"] += bool(found[-1][1].exclusions)
                for share in (1, 0.8):
                    [(_, verdict)] = verdicts(feed.losing(*LOSS, share), config, every=45)
                    counts[share] += any(
                        day_of(gap.start) < sum(LOSS) / 2 < day_of(gap.end)
                        for gap in verdict.exclusions
                    )
        row(per_hour, len(RHYTHMS) * seeds, *(counts[kind] for kind in ("alert", "gap", 1, 0.8)))


def speed() -> None:
    header("History", "CPU milliseconds a check")
    config = task(settle_after="7d")
    feed = traffic(0, 365, 20).losing(340, 343)
    watch = FeedWatch(config, None)
    for facts in facts_over_time(feed, config, [363, 364, 365]):
        watch.check(facts)
    began = time.process_time()
    for _ in range(200):
        watch.check(facts)
    row("a year of hourly panes, with a recent gap", f"{(time.process_time() - began) * 5:.1f}")


@click.command()
@click.option("--seeds", default=10, help="Histories per case.")
@click.argument("tables", nargs=-1, type=click.Choice(["timelines", "rhythms", "speed"]))
def main(seeds: int, tables: tuple[str, ...]) -> None:
    runs = {
        "timelines": partial(timelines, seeds),
        "rhythms": partial(rhythms, seeds),
        "speed": speed,
    }
    for table in tables or runs:
        runs[table]()


if __name__ == "__main__":
    main()
