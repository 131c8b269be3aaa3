"""`calmon report`."""

from collections.abc import Callable
from typing import Any

import click

_Decorator = Callable[[Callable[..., None]], Callable[..., None]]


def _bins(text: str) -> int | tuple[float, ...]:
    try:
        return int(text) if text.isdigit() else tuple(map(float, text.split(",")))
    except ValueError:
        raise ValueError("expected a number of bins, or edges such as 0.01,0.1,0.5") from None


def _column(name: str, text: str, **options: Any) -> _Decorator:
    return click.option(name, metavar="COL", help=text, **options)


def _choice(name: str, choices: str, text: str, **options: Any) -> _Decorator:
    return click.option(name, type=click.Choice(choices.split()), help=text, **options)


def _words(name: str, text: str) -> _Decorator:
    return click.option(name, metavar="WORD", multiple=True, help=f"{text} Repeatable.")


@click.command("report", context_settings={"show_default": True})
@click.argument("file")
@_column("--probability", "Repeat it to compare models.", multiple=True, default=["probability"])
@_column("--label", "The outcome.", default="label")
@_column("--model", "The model's name.  [default: model, if present]")
@_column("--time", "When the prediction was made. Giving it splits the report by period.")
@_column("--cluster", "What correlated rows share. Repeat it for a composite key.", multiple=True)
@_column("--segment", "Also report each value of this column. Repeatable.", multiple=True)
@_choice("--period", "auto hour day week month quarter year", "Also report each such period.")
@click.option("--labels", metavar="FILE", help="Join labels from this file, by id.")
@_column("--id", "What a prediction and its label share. Repeatable.  [default: id]", multiple=True)
@_column("--label-id", "The id in the labels file, if named otherwise.", multiple=True)
@_column("--label-time", "When the label became known. The latest label stands.")
@_choice("--missing-label", "ignore negative", "For ids that get no label.", default="ignore")
@click.option("--champion", metavar="MODEL", help="The model that others are compared with.")
@_choice(
    "--binning", "equal_width equal_count isotonic distinct", "Murphy bins.", default="equal_width"
)
@click.option(
    "--bins", type=_bins, default="10", metavar="N|EDGES", help="How many bins, or their edges."
)
@click.option("--threshold", type=float, multiple=True, help="Count rows above it. Repeatable.")
@click.option("--seed", type=click.IntRange(min=0), default=0, help="For the cluster bootstrap.")
@_words("--positive", "A label that means 1.")
@_words("--negative", "A label that means 0.")
@_words("--pending", "A label that means undecided, so that its row is skipped.")
@click.option("--probability-scale", type=float, help="100 for percentages.")
@_choice("--date-order", "day_first month_first", "How to read 03/04/2026.")
@_choice("--time-unit", "s ms us ns", "The unit of epoch times.")
@click.option("--time-format", metavar="PATTERN", help="A strptime pattern, such as %Y%m%d.")
@click.option("--time-zone", metavar="ZONE", default="UTC", help="For periods and zoneless times.")
@_choice("--format", "text json html", "Written to standard output.", default="text")
def command(file: str, **given: Any) -> None:
    """Evaluate a CSV, JSON Lines or Parquet file once.

    FILE holds a probability and a label per row; - is standard input.
    """
    from monitor.report.command import report_output

    click.echo(report_output(file, given, lambda text: click.echo(f"calmon: {text}", err=True)))
