"""Tell a model that was taken out of service from one that an outage has silenced."""

import msgspec
import numpy as np

from monitor.alerts.evidence import Evidence
from monitor.arrays import Mask
from monitor.times import DAY, HOUR

_SCHEDULE_SLACK = 1.25
"""A scheduled batch may run a little later than usual."""
_GRACE = HOUR
"""After the whole task has stood still for this long, its series have as long to come back."""


class Scoring(msgspec.Struct):
    """Instants other than the two prediction times are on the judge's clock."""

    newest: int | None = None
    """The task's newest prediction."""
    trusted: int | None = None
    """What `newest` was when last it was fair to compare a series with it."""
    moved_at: int = 0
    stood_still: bool = False
    grace_until: int = 0

    def stopped(self, evidence: Evidence, clock: int) -> Mask:
        """The series that have been silent for too long while the task has had predictions."""
        newest = int(evidence.newest_prediction.max()) if len(evidence.series) else None
        if newest == self.newest:
            self.stood_still = newest is not None and clock - self.moved_at >= _GRACE
        else:
            if self.stood_still:
                self.grace_until = clock + _GRACE
            self.newest, self.moved_at, self.stood_still = newest, clock, False
        if clock >= self.grace_until and not evidence.feed.status and not evidence.unsteady:
            self.trusted = newest
        if self.trusted is None:
            return np.zeros(len(evidence.series), bool)
        allowed = np.maximum(DAY, _SCHEDULE_SLACK * evidence.usual_silence)
        return np.asarray(evidence.newest_prediction < self.trusted - allowed)
