"""The manual's reference tables and examples are those of the code."""

import inspect
import re
from pathlib import Path
from typing import get_args

import pytest

from monitor import evaluate
from monitor.cli.report import command
from monitor.stats.names import QUESTIONS
from monitor.stats.reading import Verdict

DOCS = Path(__file__).parents[2] / "docs"
STATISTICS_PAGE, REPORT_PAGE = (
    (DOCS / f"{name}.md").read_text("utf-8") for name in ("statistics", "report")
)


def rows_under(heading, page):
    section = page.split(f" {heading}\n")[1].split("\n#")[0]
    return dict(re.findall(r"^\| `(\w+)` \| (.*?) \|", section, re.MULTILINE))


@pytest.mark.parametrize("question", QUESTIONS)
def test_every_statistic_is_listed(question):
    assert rows_under(question, STATISTICS_PAGE) == QUESTIONS[question]


def test_every_verdict_is_listed():
    assert tuple(rows_under("The reading", STATISTICS_PAGE)) == get_args(Verdict)


def test_the_options_listed_are_the_commands():
    options = {name for one in command.params for name in one.opts if name.startswith("--")}
    assert set(re.findall(r"`(--[a-z-]+)", REPORT_PAGE)) == options


def test_the_notebook_section_runs_and_names_every_argument():
    section = REPORT_PAGE.split("## In a notebook")[1]
    names = {}
    exec(section.split("```python")[1].split("```")[0], names)
    assert f"# {names['report']['spiegelhalter_z']:.3f}" in section
    assert all(f"`{name}`" in section for name in inspect.signature(evaluate).parameters)
