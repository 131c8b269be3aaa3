"""`python -m benchmarks.soak faults|year|size`. Each prints a Markdown table."""

import click

from benchmarks.soak import faults, size, year

if __name__ == "__main__":
    click.Group(commands=[faults.command, year.command, size.command], help=__doc__)()
