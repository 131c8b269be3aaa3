"""Keep runs few and drop what has expired, a bounded slice at a time."""

import math
from collections import defaultdict

import numpy as np

from monitor.join.rows import TIME, buckets_for, into_buckets
from monitor.join.run import Run, RunWriter
from monitor.state.directory import State

FAN_IN = 6
_MAX_INPUTS = 32
_SLICE_BUCKETS = 4_096
_SLICES_PER_SYNC = 128
_SMALL = 1 << 16
_MAX_ROWS = 1 << 30


def due(idle: list[Run], stored: int, cutoff: int) -> list[Run]:
    """The runs to rewrite as one next, or none.

    Runs of about one size merge, so an event is rewritten a few times only. Large runs stay apart:
    each then covers a short stretch of time, and can soon be dropped whole.
    """
    tiers = defaultdict(list)
    for run in idle:
        if run.file.rows < min(max(stored // 16, _SMALL), _MAX_ROWS // _MAX_INPUTS):
            tiers[int(math.log(run.file.rows, FAN_IN))].append(run)
    for _, runs in sorted(tiers.items()):
        if len(runs) >= FAN_IN:
            return runs[:_MAX_INPUTS]
    return [run for run in idle if run.file.quartile < cutoff][:1]


class Merge:
    def __init__(self, inputs: list[Run], state: State) -> None:
        self.inputs = inputs
        self.rows = sum(run.file.rows for run in inputs)
        self._durable = state.durable
        self._buckets = buckets_for(self.rows)
        self._slices = 0
        self.writer = RunWriter(state.fresh_run_path(), self._buckets)

    def step(self, cutoff: int) -> bool:
        """Write the next slice, without events older than the cutoff. True after the last."""
        first = self._slices * _SLICE_BUCKETS
        end = min(first + _SLICE_BUCKETS, self._buckets)
        rows = np.concatenate([run.rows_in(first, end, self._buckets) for run in self.inputs])
        keep = (rows[:, TIME] >= cutoff).view(np.uint8)
        self.writer.write(*into_buckets(rows, keep, self._buckets, first, end))
        self._slices += 1
        if self._durable and self._slices % _SLICES_PER_SYNC == 0:
            self.writer.sync()
        return end == self._buckets
