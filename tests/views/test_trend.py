"""Charts over time put values and alert periods where they belong."""

import math
from xml.etree import ElementTree

import numpy as np
import pytest

from monitor.alerts.alert import Alert
from monitor.engine.snapshot import Trend
from monitor.times import DAY, HOUR
from monitor.views.html.charts import over_time
from monitor.views.trend import trend_view


def chart(values, alerts=()):
    trend = Trend("1d", np.arange(len(values)) * HOUR, {"z": np.array(values, dtype=float)})
    svg = over_time(trend_view(trend, alerts, settle_after=DAY), ["z"])
    return ElementTree.fromstring(svg) if svg else None


def paths(svg, kind):
    """The corners of each line of this kind, in pixels."""
    found = svg.iterfind(f".//{{*}}g[@class='{kind}']/{{*}}path")
    corners = (path.get("d").replace("M", "").replace("L", "").split() for path in found)
    return [np.array(numbers, dtype=float).reshape(-1, 2) for numbers in corners]


@pytest.mark.parametrize(("ended", "last"), [(400 * DAY + 3 * HOUR, 7), (None, 10)])
def test_an_alert_is_shaded_from_the_evidence_that_it_fired_on(ended, last):
    # History that is loaded late fires long after its own times.
    alert = Alert("Z", "t", "m", "all", "warning", 400 * DAY, {}, ended, (0, 4 * HOUR))
    svg = chart(range(11), [alert])
    [line], [shade] = paths(svg, "first"), paths(svg, "alerting")
    assert [shade[:, 0].min(), shade[:, 0].max()] == pytest.approx(line[[4, last], 0])


def test_an_unknown_value_breaks_the_line_and_is_not_drawn_as_zero():
    svg = chart([1, 2, math.nan, 3, 4, math.nan, 5])
    assert [len(line) for line in paths(svg, "first")] == [2, 2]
    assert len(svg.findall(".//{*}circle")) == 1
    assert chart([math.nan] * 3) is None
    assert chart([]) is None


def test_thinning_a_long_history_keeps_its_spikes():
    values = np.zeros(20_000)
    values[[7_001, 13_003]] = 9, -9
    [line] = paths(chart(values), "first")
    assert len(line) <= 250
    assert len(set(line[:, 1])) == 3
