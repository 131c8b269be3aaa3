"""Read a state's past. It takes no lock and writes nothing, so a daemon may be running."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from monitor.alerts.alert import Alert
from monitor.engine import alert_log, assessor, settings, trend
from monitor.engine.snapshot import Trend
from monitor.events import Series
from monitor.join.catalog import Catalog
from monitor.state.database import Database, open_database, reading
from monitor.state.entries import Shelf, check_complete, task_names
from monitor.sums.fold import Folder
from monitor.sums.panes import PaneStore
from monitor.sums.sparse import SparseSums


class Pane(NamedTuple):
    """A pane, or a span of old ones."""

    start: int
    end: int
    settled: bool
    excluded: bool
    sums: SparseSums


class History:
    def __init__(self, state_dir: Path) -> None:
        self._path = state_dir
        open_database(state_dir).close()

    def tasks(self) -> list[str]:
        with reading(self._path) as database:
            return _tasks(database)

    def series(self, task: str) -> list[Series]:
        with reading(self._path) as database:
            return Catalog(Shelf(database, task)).series

    def trend(self, task: str, series: Series) -> Trend:
        with reading(self._path) as database:
            shelf = Shelf(database, task)
            known = Catalog(shelf).series
            index = known.index(series) if series in known else len(known)
            return trend.read(shelf, index, _memory(shelf).trend_window)

    def alerts(self) -> list[Alert]:
        """Firing and ended, oldest first."""
        with reading(self._path) as database:
            logs = [alert_log.read(Shelf(database, task)) for task in _tasks(database)]
        return sorted((alert for log in logs for alert in log), key=lambda alert: alert.started)

    def panes(self, task: str, start: int | None = None, end: int | None = None) -> Iterator[Pane]:
        """Those that overlap the stretch, oldest first, all as of one commit."""
        with reading(self._path) as database:
            check_complete(database, [task])
            shelf = Shelf(database, task)
            recorded = shelf.load(settings.KIND, settings.Settings)
            if recorded is None:
                return
            store = PaneStore(shelf, recorded.pane, Folder(Catalog(shelf), recorded.negative))
            coverage = _memory(shelf).coverage
            starts, ends = store.bounds()
            columns = (starts, ends, coverage.settled(ends), coverage.excluded(starts, ends))
            for first, last, settled, excluded in zip(*(x.tolist() for x in columns), strict=True):
                if (start is None or last > start) and (end is None or first < end):
                    yield Pane(first, last, settled, excluded, store.load(first))

    def all_window(self, task: str, series: Sequence[Series]) -> SparseSums:
        """Their sums over every pane that counts, numbered as given, with ascending keys."""
        with reading(self._path) as database:
            check_complete(database, [task])
            shelf = Shelf(database, task)
            catalog, recorded = Catalog(shelf), shelf.load(settings.KIND, settings.Settings)
            assert recorded is not None
            places = {one: place for place, one in enumerate(series)}
            numbers = np.array([places.get(one, -1) for one in catalog.series], np.int64)
            store = PaneStore(shelf, recorded.pane, Folder(catalog, recorded.negative))
            counted = _memory(shelf).coverage.counted(*store.bounds())
            sums = store.total(counted.tolist(), numbers >= 0, lambda: None)[0]
        return sums.renumbered(numbers).ascending()


def _tasks(database: Database) -> list[str]:
    return [task for task in task_names(database) if Shelf(database, task).read(settings.KIND)]


def _memory(shelf: Shelf) -> assessor.Memory:
    return shelf.load(assessor.KIND, assessor.Memory) or assessor.Memory()
