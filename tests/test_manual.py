"""The manual agrees with the code, and with itself."""

import doctest
import importlib
import re
from pathlib import Path

import pytest

from docs import config_reference
from monitor.config.load import load_config, parse_config

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def test_the_config_reference_is_current_and_explains_every_key():
    page = config_reference.PAGE.read_text()
    assert page == config_reference.page(), "run: python -m docs.config_reference"
    assert not re.findall(r"^\| `.*\|  \|$", page, re.MULTILINE)


def test_the_shipped_and_the_documented_config_load(monkeypatch):
    monkeypatch.setenv("KAFKA_PASSWORD", "made up")
    example = re.search(r"```yaml\n(.*?)```", config_reference.PAGE.read_text(), re.DOTALL)[1]
    for config in (load_config(ROOT / "config.yaml"), parse_config(example)):
        assert list(config.tasks) == ["fraud"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    broken = []
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{file}#{anchor}")
    assert broken == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_the_examples_in_docstrings_hold():
    sources = [path for path in ROOT.glob("monitor/**/*.py") if ">>> " in path.read_text()]
    names = (".".join(path.relative_to(ROOT).with_suffix("").parts) for path in sources)
    results = [doctest.testmod(importlib.import_module(name)) for name in names]
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0
