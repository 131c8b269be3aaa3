"""Which rows a label gap leaves in the windows, counted independently of the engine."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from monitor.events import Decoded
from tests.support.simulation import Simulation, events
from tests.support.traffic import instant, traffic

SETTINGS = {"settle_after": "1d", "pane": "1h", "start": "2026-01-05T00:00:00Z"}
each_setting = pytest.mark.parametrize("missing_label", ["ignore", "negative"])


def send(run, feed, after, until, sources=("labels", "labels")):
    run.now = instant(until)
    predictions, labels = (
        rows[(rows.arrivals > after) & (rows.arrivals <= until)]
        for rows in (feed.predictions, feed.labels)
    )
    run.predict(predictions.ids, instant(predictions.times), predictions.values)
    for y, source in enumerate(sources):
        own = labels[labels.values == y]
        run.label(own.ids, instant(own.times), own.values, source=source)


def rows_in_all(run):
    statistics = run.evaluate().windows["all"].statistics
    return int(statistics["samples"][0]), int(statistics["positives"][0])


def expected_rows(feed, missing_label, kept):
    """Rows and positives among the predictions at these times, with the labels come by the end."""
    times = feed.predictions.times
    labels = feed.labels[feed.labels.arrivals <= feed.days]
    labels = labels[kept(times[labels.ids]) & (labels.times - times[labels.ids] <= 2)]
    rows = kept(times).sum() if missing_label == "negative" else len(labels)
    return rows, labels.values.sum()


@each_setting
@pytest.mark.parametrize("step", [0.5, 14], ids=["live", "loaded at once"])
def test_a_gap_takes_out_settle_after_before_it_and_a_pane_on_each_side(
    step, missing_label, tmp_path
):
    feed = traffic(1, 14, 100).losing(6, 9)
    with closing(Simulation(tmp_path, instant(0), missing_label=missing_label, **SETTINGS)) as run:
        for day in np.arange(0, 14, step):
            send(run, feed, day, day + step)
            found = rows_in_all(run)
    hour = 1 / 24
    assert found == expected_rows(
        feed, missing_label, lambda t: (t < 5 - hour) | ((t >= 9 + hour) & (t < 13 - hour))
    )


@each_setting
def test_labels_sent_again_bring_their_panes_back(missing_label, tmp_path):
    whole = traffic(1, 9, 100)
    with closing(Simulation(tmp_path, instant(0), missing_label=missing_label, **SETTINGS)) as run:
        send(run, whole.losing(6, 8.5), 0, 9)
        assert run.evaluate().verdict.status == "labels_missing"
        send(run, whole, 0, 9)
        found = rows_in_all(run)
        assert run.evaluate().verdict.status == "ok"
    assert found == expected_rows(whole, missing_label, lambda t: t < 8 - 1 / 24)


def test_a_gap_in_the_source_of_positives_alone_is_found(tmp_path):
    feed = traffic(1, 9, 300)
    lost = feed.labels.between(5, 8.5) & (feed.labels.values == 1)
    feed = replace(feed, labels=feed.labels[~lost])
    sources = [{"topic": "cleared"}, {"topic": "chargebacks"}]
    with closing(Simulation(tmp_path, instant(0), labels=sources, **SETTINGS)) as run:
        for day in range(9):
            send(run, feed, day, day + 1, ("cleared", "chargebacks"))
            run.evaluate()
            alerts = run.evaluate().verdict.firing
    assert {alert.model for alert in run.changes} == {""}
    assert [alert.rule for alert in alerts] == ["CalibrationLabelsMissing"]
    assert "from `chargebacks` at 0%" in alerts[0].annotations["description"]


def test_deleted_offsets_are_a_gap_however_few(tmp_path):
    feed = traffic(1, 8, 100).losing(4, 5, 0.3)
    with closing(Simulation(tmp_path, instant(0), missing_label="negative", **SETTINGS)) as run:
        send(run, feed, 0, 4)
        run.evaluate()
        run.now = instant(8)
        run.deliver("labels", Decoded(events(["x"], [instant(5)], [0])), lost=700)
        send(run, feed, 4, 8)
        found = rows_in_all(run)
    assert found == expected_rows(
        feed, "negative", lambda t: (t < 3 - 1 / 24) | ((t >= 5) & (t < 7 - 1 / 24))
    )
    [alert] = run.changes
    assert alert.rule == "CalibrationRecordsLost"
    assert alert.annotations["description"].startswith("700 records of labels in `labels`")
