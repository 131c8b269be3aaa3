"""A first look at unsettled panes, allowing for the positives that are still on their way."""

import numpy as np

from monitor.arrays import Floats, Ints
from monitor.sums.delays import DELAY_EDGES, Delays

MIN_POSITIVES = 100
MIN_EXPECTED = 10


def early_observed_expected_ratio(
    positives: Floats,
    predicted: Floats,
    ages: Ints,
    settled_predicted: Floats,
    settled_scored: Floats,
    delays: Delays,
    settle_after: int,
) -> Floats:
    """Positives seen in closed, unsettled panes, over those that a true model would show by now.

    `positives` has one element per series. `predicted`, of shape (panes, series), is Σp over all
    predictions, labelled or not, and `ages` is how far the clock is past each pane's end. The
    rest describe the last 7 settled days: Σp of all predictions, Σp of those scored, and the
    task's delays. The result is NaN with under 100 positives to learn the delays from, or under
    10 expected.
    """
    arrived = np.cumsum(delays.since_pane_end[1])[:-1]
    on_time = np.interp(settle_after, DELAY_EDGES, arrived)
    ratio = np.full(len(positives), np.nan)
    if on_time < MIN_POSITIVES:
        return ratio
    share_due = np.interp(np.minimum(ages, settle_after), DELAY_EDGES, arrived) / on_time
    share_scored = np.divide(
        settled_scored, settled_predicted, out=np.zeros(len(ratio)), where=settled_predicted > 0
    )
    expected = share_scored * (share_due @ predicted)
    np.divide(positives, expected, out=ratio, where=expected >= MIN_EXPECTED)
    return ratio
