"""Turn a delivery into rows for the ledger, one for each event, admitted or not.

The wall clock and the series limit may judge an event differently when it is read again after a
crash. So a refusal travels as a marked row, and whichever verdict reaches the ledger first stands.
"""

import numpy as np

from monitor.arrays import Ints, Mask
from monitor.engine.intake import TOO_MANY_SERIES, count_unusable
from monitor.engine.progress import Progress
from monitor.events import Delivery
from monitor.fleet.dealing import Packed
from monitor.join import rows
from monitor.join.catalog import REFUSED, Catalog
from monitor.join.rows import GROUP_MASK, LABEL_CELL, META
from monitor.sources.future import FUTURE_TIME, too_far_ahead
from monitor.stats.sums import NO_GROUP

MARKS = {FUTURE_TIME: NO_GROUP + 1, TOO_MANY_SERIES: NO_GROUP + 2}
"""By reason: what a refused row has in place of a cell and a cluster group."""


def is_refused(meta: Ints) -> Mask:
    return meta & GROUP_MASK > NO_GROUP


def judged(
    delivery: Delivery, progress: Progress, catalog: Catalog, series_limit: int, now: int
) -> Packed:
    """In order of their offsets. Records that gave no event are counted in `progress`."""
    count_unusable(delivery, progress)
    events, cells = delivery.decoded.events, None
    if (events.offsets[1:] < events.offsets[:-1]).any():
        events = events.select(np.argsort(events.offsets, kind="stable"))
    refused = {FUTURE_TIME: (ahead := too_far_ahead(events, now))}
    if delivery.source.stream == "predictions":
        cells = np.full(len(events), LABEL_CELL)
        timely = ~ahead if ahead.any() else slice(None)
        if not ahead.all():
            cells[timely], overflow = catalog.cells_of(events.select(timely), series_limit)
            progress.series_overflow += overflow - int(np.count_nonzero(cells == REFUSED))
        refused[TOO_MANY_SERIES] = cells == REFUSED
    packed = np.empty((len(events), rows.WORDS), np.int64)
    if len(events):
        rows.pack(events, cells, packed, 0)
    times = events.times
    for reason, which in refused.items():
        if which.any():
            packed[which, META] = MARKS[reason]
            times = events.times[~np.any(list(refused.values()), axis=0)]
    progress.advance(delivery, times, True, now)
    return Packed(packed, np.require(events.offsets, requirements=["C", "W"]))
