"""Which panes count: those that have settled and whose labels can all be known."""

import msgspec
import numpy as np

from monitor.arrays import Ints, Mask
from monitor.feed.verdict import Exclusion


class Coverage(msgspec.Struct, frozen=True):
    start: int | None = None
    settled_until: int | None = None
    exclusions: list[Exclusion] = []

    def excluded(self, starts: Ints, ends: Ints) -> Mask:
        out = np.zeros(len(starts), bool) if self.start is None else starts < self.start
        for exclusion in self.exclusions:
            out |= (starts < exclusion.end) & (ends > exclusion.start)
        return out

    def settled(self, ends: Ints) -> Mask:
        if self.settled_until is None:
            return np.zeros(len(ends), bool)
        return ends <= self.settled_until

    def counted(self, starts: Ints, ends: Ints) -> Ints:
        return starts[self.settled(ends) & ~self.excluded(starts, ends)]
