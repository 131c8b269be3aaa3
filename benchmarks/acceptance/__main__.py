"""Print the acceptance tables. Exits 1 if a delay or the rate of false pages misses its target."""

import math
import sys
import time
import zlib

import click
from scipy.stats import chi2

from benchmarks.acceptance import scenarios
from benchmarks.acceptance.scenarios import FAULTS, Scenario, within_tolerance
from benchmarks.acceptance.trials import DEFAULT, RIVALS, Quiet, delays, recovery, watch

PARTS = ("hourly", "short-panes", "harmless", "recovery", "late-positives")
_PAGE_TARGET = 0.1


def upper_bound(pages: int, months: int) -> float:
    """The one-sided 95% Poisson bound on pages per 100 series-months."""
    return float(100 * chi2.ppf(0.95, 2 * pages + 2) / 2 / months)


def _hours(hours: float) -> str:
    if math.isinf(hours):
        return "–"
    return f"{60 * hours:.0f} min" if hours < 1 else f"{hours:.3g}"


def _row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def _header(*cells: str) -> None:
    print()
    _row(*cells)
    _row(*["---"] * len(cells))


class Run:
    def __init__(self, scale: float, runs: int, seed: int) -> None:
        self._scale, self._runs, self._seed = scale, runs, seed
        self.misses: list[str] = []

    def _seeded(self, *names: str) -> list[int]:
        return [self._seed, *(zlib.crc32(name.encode()) for name in names)]

    def _watch(self, scenario: Scenario) -> Quiet:
        wanted = max(round(scenario.months * self._scale), 1)
        months = min(math.ceil(wanted / 200), 5)
        stream = scenario.stream
        return watch(stream, math.ceil(wanted / months), months, self._seeded(stream.name))

    def against_rivals(self, cases: list[Scenario]) -> list[Quiet]:
        _header("stream, rows an hour", "series-months", "false pages", "rivals' thresholds")
        watched = []
        for scenario in cases:
            watched.append(quiet := self._watch(scenario))
            levels = (
                f"{level:.3g}"
                for rule in quiet.rival_rules()
                for condition in rule["when"].values()
                for level in condition.values()
            )
            _row(scenario.stream.name, f"{quiet.months:,}", quiet.pages, "; ".join(levels))
        _header("stream, rows an hour", "fault", "target", DEFAULT, *RIVALS)
        for scenario, quiet in zip(cases, watched, strict=True):
            stream = scenario.stream
            for fault, target in scenario.targets.items():
                seed = self._seeded(stream.name, fault)
                found = delays(stream, FAULTS[fault], self._runs, seed, quiet.rival_rules())
                _row(stream.name, fault, _hours(target), *map(_hours, found.values()))
                if not within_tolerance(found[DEFAULT], target, stream):
                    self.misses.append(f"{stream.name}: {fault}")
        return watched

    def hourly(self) -> None:
        watched = self.against_rivals(scenarios.HOURLY)
        pages, months = sum(one.pages for one in watched), sum(one.months for one in watched)
        print(
            f"\n{pages} false pages in {months:,} series-months: {100 * pages / months:.3f} per "
            f"100, and under {upper_bound(pages, months):.3f} with 95% confidence."
        )
        if 100 * pages / months >= _PAGE_TARGET:
            self.misses.append("false pages")

    def short_panes(self) -> None:
        self.against_rivals([scenarios.SHORT_PANES])

    def harmless(self) -> None:
        _header("stream, rows an hour", "series-months", "pages", "months with abs(Z) > 5")
        for scenario in scenarios.HARMLESS:
            quiet = self._watch(scenario)
            plain = f"{(quiet.peaks[RIVALS[0]] > 5).mean():.0%}"
            _row(scenario.stream.name, f"{quiet.months:,}", quiet.pages, plain)

    def recovery(self) -> None:
        _header("48 hours of", "target", "hours to clear")
        for fault, target in scenarios.RECOVERIES.items():
            seed = self._seeded("recovery", fault)
            hours = recovery(scenarios.BALANCED, FAULTS[fault], self._runs, seed)
            _row(fault, target, _hours(hours))
            if not within_tolerance(hours, target, scenarios.BALANCED):
                self.misses.append(f"recovery: {fault}")

    def late_positives(self) -> None:
        faults = list(scenarios.LATE_POSITIVES[0].targets)
        _header("stream, rows an hour", "series-months", "with a page", *faults)
        for scenario in scenarios.LATE_POSITIVES:
            stream, quiet = scenario.stream, self._watch(scenario)
            cells = dict.fromkeys(faults, "")
            for fault in scenario.targets:
                found = delays(stream, FAULTS[fault], self._runs, self._seeded(fault), [])
                cells[fault] = _hours(found[DEFAULT])
            _row(stream.name, f"{quiet.months:,}", quiet.months_paged, *cells.values())


@click.command()
@click.option("--scale", default=1.0, help="Multiplies the healthy series-months.")
@click.option("--runs", default=200, help="Series per fault.")
@click.option("--seed", default=0)
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
def main(scale: float, runs: int, seed: int, parts: tuple[str, ...]) -> None:
    """Measure false pages and median delays, in hours, of the default alert rules."""
    run = Run(scale, runs, seed)
    for part in parts or PARTS:
        getattr(run, part.replace("-", "_"))()
    print(f"\n{time.process_time():.0f} CPU-seconds.")
    if run.misses:
        sys.exit(f"Missed: {'; '.join(run.misses)}")


if __name__ == "__main__":
    main()
