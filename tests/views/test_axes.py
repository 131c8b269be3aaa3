"""Axes cover their data and stay readable, whatever the data."""

import math
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.times import DAY, SECOND, from_datetime
from monitor.views.html import axes, text

quick = settings(max_examples=150, deadline=None, derandomize=True)
sizes = st.just(0.0) | st.floats(1e-20, 1e6)


@quick
@given(sizes, sizes)
def test_a_linear_axis_covers_its_data_with_a_few_distinct_ticks(below, above):
    axis = axes.linear(-below, above)
    slack = 1e-6 * (axis.high - axis.low)
    assert axis.low - slack <= -below
    assert axis.high + slack >= above
    assert 2 <= len(set(axis.ticks.values())) == len(axis.ticks) <= 7
    for position, label in axis.ticks.items():
        assert float(label.replace("−", "-").replace(",", "")) == pytest.approx(position)


@quick
@given(st.lists(st.floats(0, 1), min_size=2, max_size=2).map(sorted))
def test_log_odds_ticks_sit_at_the_probability_that_they_name(ends):
    axis = axes.log_odds(*ends)
    assert axis.low < axis.high
    assert 2 <= len(axis.ticks) <= 6
    for position, label in axis.ticks.items():
        assert 100 / (1 + math.exp(-position)) == pytest.approx(float(label.removesuffix("%")))
    assert (axis.place(0), axis.place(1)) == (axis.low, axis.high)


@quick
@given(st.integers(-20_000 * DAY, 25_000 * DAY), st.floats(0, 15.5))
def test_a_time_axis_has_a_few_ticks_from_a_second_to_a_century(start, digits):
    axis = axes.calendar(start, start + round(10**digits))
    assert 1 <= len(axis.ticks) <= 6
    assert all(axis.low <= tick <= axis.high for tick in axis.ticks)


def test_months_are_marked_on_their_first_day():
    start, end, april = (
        from_datetime(datetime(2026, month, day, tzinfo=UTC))
        for month, day in ((1, 15), (12, 15), (4, 1))
    )
    ticks = axes.calendar(start, end).ticks
    assert list(ticks.values()) == ["Apr 2026", "Jul 2026", "Oct 2026"]
    assert ticks[april] == "Apr 2026"


@pytest.mark.parametrize("ends", [(0, 0), (2 * SECOND, 3 * SECOND), (0, 3650 * DAY)])
def test_a_delay_axis_has_ticks_inside_it(ends):
    axis = axes.delay(*ends)
    assert 1 <= len(axis.ticks) <= 8
    assert all(axis.low <= tick <= axis.high for tick in axis.ticks)


@pytest.mark.parametrize(
    ("write", "value", "expected"),
    [
        (text.figure, 0.16, "0.160"),
        (text.figure, -7.161, "−7.16"),
        (text.figure, 12345.6, "12,346"),
        (text.figure, None, "–"),
        (text.fixed, 3e161, "3.0e+161"),
        (text.fixed, -0.001, "0.00"),
        (text.percent, 0.5, "50%"),
        (text.percent, 0.99996, "99.996%"),
        (text.percent, 0.00000012, "0.000012%"),
        (text.percent, 0, "0%"),
        (text.count, 0, "0"),
        (text.count, None, "–"),
        (text.p_value, 0.0, "< 1e−300"),
    ],
)
def test_figures_are_never_rounded_into_something_else(write, value, expected):
    assert write(value) == expected
