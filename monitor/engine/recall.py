"""A dormant series as a snapshot of its own, read from the panes on disk."""

from dataclasses import replace

import numpy as np

from monitor.alerts.evidence import unseen_share
from monitor.config.task import ALL
from monitor.engine.figures import WindowCopy, finished
from monitor.engine.history import History
from monitor.engine.snapshot import TaskSnapshot
from monitor.events import Series
from monitor.sums.sparse import NO_SUMS


def recalled(task: TaskSnapshot, series: Series, history: History) -> TaskSnapshot:
    """The task with this as its only series. It has rows in no window but `all`."""
    unseen, unknown, windows = unseen_share(task.config, task.feed), np.array([np.nan]), {}
    for name, window in task.windows.items():
        sums = history.all_window(task.name, [series]) if name == ALL else NO_SUMS
        copy = WindowCopy(sums, None if name == ALL else NO_SUMS, np.ones(1), unseen)
        windows[name] = replace(
            window,
            **finished(copy.figures(task.config))._asdict(),
            sums=copy.sums,
            preceding=copy.preceding,
            provisional=dict.fromkeys(window.provisional, unknown),
        )
    return replace(
        task,
        series=(series,),
        retired=np.ones(1, bool),
        newest_prediction=np.array([task.dormant[series]]),
        statuses=("waiting",),
        drift_score=unknown,
        least_inflation=np.ones(1),
        dormant={},
        windows=windows,
    )
