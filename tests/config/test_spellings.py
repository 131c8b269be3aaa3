"""A config as people type it gives what they meant, or a message that names the cause."""

import pytest

from monitor.config.load import parse_config
from monitor.errors import InputError
from monitor.times import DAY

TASK = (
    "tasks:\n  a:\n    labels: {topic: l}\n    settle_after: 1d\n    predictions:\n      topic: p\n"
)


@pytest.mark.parametrize("text", ["1.10", "007", "0x1F", "1_000", "1e3", "2026-01-01", "12", "1.5"])
def test_text_that_looks_like_a_number_or_date_stays_as_written(text):
    config = parse_config(
        f"{TASK}      fixed_model: {text}\nalertmanager: {{username: u, password: {text}}}"
    )
    assert config.tasks["a"].predictions[0].fixed_model == text
    assert config.alertmanager.password.get_secret_value() == text


def test_numbers_and_times_may_be_spelled_any_usual_way():
    more = "    max_series: 2_500\n    thresholds: [1e-3, .25, 0.50]\n    start: 1970-01-02"
    task = parse_config(TASK + more).tasks["a"]
    assert (task.max_series, task.thresholds, task.start) == (2500, (0.001, 0.25, 0.5), DAY)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("state_dir:", ":7: state_dir: it has no value"),
        ("state_dir: [a]", ":7: state_dir: expected a path"),
        ("    start: 2026-13-01", ":7: tasks.a.start: expected an ISO 8601 time"),
        ("http:\n\tlisten: a:1", "Indent with spaces"),
        ("kafka:\n  bootstrap_servers:\xa0a\n  client: {}", "no-break space"),
    ],
)
def test_a_slip_is_named(more, message):
    with pytest.raises(InputError, match=message):
        parse_config(TASK + more)
