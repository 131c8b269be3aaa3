"""`python -m benchmarks.throughput [SCENARIO]...` prints a Markdown table. See `--help`."""

import os
import shlex
from dataclasses import replace

import click

from benchmarks.throughput.daemon import Daemon
from benchmarks.throughput.race import CONTESTANTS, Result, race
from benchmarks.throughput.rivals import Loop
from benchmarks.throughput.scenarios import SCENARIOS, Round, Scenario
from tests.support.servers.kafka import KafkaCluster

_HEADER = """\
| Input | Pending | Contestant | Events per CPU-second | Times the loop | Private MiB | Disk bytes per event |
| --- | ---: | --- | ---: | ---: | ---: | ---: |"""  # noqa: E501


def _print_rows(scenario: Scenario, style: Round, results: list[Result]) -> None:
    loop = next((one.rate for one in results if isinstance(one.contestant, Loop)), None)
    for contestant, rate, memory, disk in results:
        cells = (
            style.name,
            f"{scenario.pending:,}",
            contestant.title,
            f"{round(rate, -2):,.0f}",
            f"{rate / loop:.2f}" if loop else "",
            f"{memory >> 20:,}",
            f"{disk:.1f}" if disk else "",
        )
        print(f"| {' | '.join(cells)} |", flush=True)


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(SCENARIOS)))
@click.option("--only", multiple=True, type=click.Choice(list(CONTESTANTS)), help="Repeatable.")
@click.option("--round", "word", default="", help="Only the rounds with this in their name.")
@click.option("--repeat", default=1, help="Run each round this many times.")
@click.option(
    "--scale",
    type=click.FloatRange(0.01),
    default=1.0,
    help="Multiply the backlog and the rounds by this.",
)
@click.option("--prefill", is_flag=True, help="calmon alone, with its backlog not sent by Kafka.")
@click.option("--under", default="", help="Run calmon under this command, such as a profiler.")
def main(
    names: tuple[str, ...],
    only: tuple[str, ...],
    word: str,
    repeat: int,
    scale: float,
    prefill: bool,
    under: str,
) -> None:
    """Join predictions to labels and keep sums for each model, in the scenarios named (or all).

    Each contestant first stores a backlog of pending predictions, untimed. A round is then timed
    from its first record until the sums are whole and the process is quiet. It counts the user
    and system time of all threads and children, but not the broker's. Sums that differ from the
    batch answer end the run.
    """
    Daemon.wrapper = tuple(shlex.split(under))
    guarantees = {}
    print(_HEADER)
    with KafkaCluster(settings={"log.segment.delete.delay.ms": 0}) as kafka:
        for name in names or SCENARIOS:
            scenario = SCENARIOS[name]
            if prefill:
                scenario = replace(scenario, contestants=("calmon",), prefill=True)
            if scenario.contestants[1:] and only:
                scenario = replace(scenario, contestants=only)
            rounds = tuple(one for one in scenario.rounds if word in one.name) * repeat
            if not rounds:
                continue
            scenario = replace(scenario, rounds=rounds).scaled(scale)
            for style, results in race(kafka, scenario):
                _print_rows(scenario, style, results)
                guarantees |= {one.contestant.title: one.contestant.guarantees for one in results}
    print("\n| Contestant | Guarantees |\n| --- | --- |")
    for title, text in guarantees.items():
        print(f"| {title} | {text} |")
    print(f"\nLoad average over the last 5 minutes: {os.getloadavg()[1]:.1f}.")


if __name__ == "__main__":
    main()
