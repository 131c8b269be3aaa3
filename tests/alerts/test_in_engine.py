"""The rules on evidence that the real engine gathered from events."""

from contextlib import closing

import numpy as np

from monitor.times import DAY, HOUR, MINUTE
from tests.support.evidence import START, drawn_rows
from tests.support.simulation import Simulation


def confident_model_with_late_positives(tmp_path, onset):
    """The alerts of a model that is sound until the hour `onset`, with 1% of positives late."""
    rows, random = 4000, np.random.default_rng(0)
    settings = {"settle_after": "3h", "missing_label": "negative", "start": "2026-01-01"}
    due = {}
    with closing(Simulation(tmp_path, START, **settings)) as run:
        for hour in range(onset + 8):
            shift = 0.5 * (hour >= onset)
            p, y = drawn_rows(hour, rows, lambda x, shift=shift: x + shift, mean=4, deviation=3)
            ids = hour * rows + np.arange(rows)
            run.now = START + (hour + 1) * HOUR
            run.predict(ids, run.now - random.integers(1, HOUR, rows), p)
            late = random.random(rows) < 0.01
            due.setdefault(hour, []).append(ids[y & ~late])
            due.setdefault(hour + 10, []).append(ids[y & late])
            labelled = np.concatenate(due.pop(hour))
            run.label(labelled, np.full(len(labelled), run.now), np.ones(len(labelled)))
            run.evaluate()
            run.evaluate(run.now + MINUTE)
    return run.changes


def test_late_positives_do_not_page_a_confident_model_but_a_fault_does(tmp_path):
    first = confident_model_with_late_positives(tmp_path, onset=60)[0]
    assert first.started > START + 63 * HOUR
    assert "under-predicts" in first.annotations["description"]


def test_without_the_allowance_they_would(tmp_path, monkeypatch):
    monkeypatch.setattr("monitor.engine.assessor.unseen_share", lambda *_: 0.0)
    first = confident_model_with_late_positives(tmp_path, onset=60)[0]
    assert first.model == "model"
    assert first.started < START + 60 * HOUR


def test_a_rolled_back_model_resolves_a_day_later_across_restarts(tmp_path):
    rows, rollback = 500, 12
    with closing(Simulation(tmp_path, START, settle_after="1h", start="2026-01-01")) as run:
        for hour in range(rollback + 27):
            model, slope = ("new", 0.3) if hour < rollback else ("old", 1)
            p, y = drawn_rows(hour, rows, lambda x, slope=slope: slope * x)
            ids = hour * rows + np.arange(rows)
            run.now = START + (hour + 1) * HOUR
            run.predict(ids, np.full(rows, run.now - MINUTE), p, models=model)
            run.label(ids, np.full(rows, run.now), y)
            run.evaluate()
            verdict = run.evaluate(run.now + MINUTE).verdict
            if hour % 10 == 0:
                run.restart()
    ended = [alert for alert in run.changes if alert.ended]
    assert len(run.changes) == 2 * len(ended) == 6
    for alert in ended:
        assert (alert.model, alert.annotations["resolution"]) == ("new", "no longer scoring")
        assert DAY <= alert.ended - (START + rollback * HOUR) <= DAY + HOUR + MINUTE
    assert verdict.status == "ok"


def test_predictions_that_arrive_after_their_panes_settle_still_count_as_drift(tmp_path):
    """Labels stream in, while predictions are exported every six hours."""

    def score(path, export_every):
        rows, exported = 100, 0
        settings = {"settle_after": "10m", "stale_after": "1d", "start": "2026-01-01"}
        p, y = drawn_rows(0, 25 * rows, lambda x: x + 0.2)
        ids = np.arange(len(p))
        at = START + ids * (HOUR // rows)
        with closing(Simulation(path, START, **settings)) as run:
            for hour in range(1, 26):
                run.now, new = START + hour * HOUR, slice((hour - 1) * rows, hour * rows)
                run.label(ids[new], at[new], y[new])
                if hour % export_every == 1 % export_every:
                    new, exported = slice(exported, new.stop), new.stop
                    run.predict(ids[new], at[new], p[new])
                run.evaluate()
                evidence = run.evaluate(run.now + MINUTE).evidence
        return evidence.drift.score(1)[0]

    assert score(tmp_path / "exported", 6) == score(tmp_path / "live", 1) > 5
