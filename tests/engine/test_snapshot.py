"""A snapshot is computed in blocks of series and slices of time, which must not show."""

from contextlib import closing

import numpy as np
import pytest

from monitor.engine import figures
from monitor.times import HOUR
from tests.support.simulation import TASK, Simulation

START = 490_000 * HOUR


@pytest.mark.parametrize("binning", ["equal_width", "isotonic"])
def test_it_is_of_its_evaluation_whatever_is_joined_between_slices(tmp_path, monkeypatch, binning):
    monkeypatch.setattr(figures, "_BLOCK", 2)
    random, ids = np.random.default_rng(0), np.arange(3_000)
    options = {"settle_after": "1h", "windows": ["5h"], "start": "2020-01-01", "binning": binning}
    with closing(Simulation(tmp_path, START + 14 * HOUR, **options)) as simulation:
        p, times = random.random(len(ids)), START + ids % 14 * HOUR
        shops = {"shop": [f"s{number}" for number in random.geometric(0.4, len(ids))]}
        simulation.predict(ids, times, p, segments=shops, groups=ids % 40)
        simulation.label(ids, times, random.random(len(ids)) < p)
        live = simulation.evaluate().windows["5h"].statistics
        values, bins = {name: np.array(live[name]) for name in live}, live.bins
        recall = live.thresholds.recall

        work = simulation.engine.begin_snapshot()
        next(work)
        simulation.label(ids, times + 1, np.zeros(len(ids)))
        simulation.predict(ids, times, p, models="another")
        simulation.engine.commit()
        window = figures.finished(work).tasks[TASK].windows["5h"]

    assert len(values["samples"]) > 6
    assert np.isfinite(values["recalibrated_brier_score"][0])
    for name, expected in values.items():
        np.testing.assert_allclose(window.values[name], expected, rtol=1e-9, err_msg=name)
    for name in ("lower", "upper", "samples", "positives", "mean_prediction"):
        np.testing.assert_allclose(getattr(window.bins, name), getattr(bins, name), err_msg=name)
    np.testing.assert_allclose(window.thresholds.recall, recall)
