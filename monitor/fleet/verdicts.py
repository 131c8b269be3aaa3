"""Evaluations of the merged sums: the leader's, and the other replicas' retelling of them."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import msgspec

from monitor import times
from monitor.alerts.alert import Alert
from monitor.app.pipeline import Outcome
from monitor.engine import alert_log
from monitor.engine.assessor import JUDGE, Assessment
from monitor.engine.engine import end_alerts
from monitor.engine.figures import finished
from monitor.engine.portrait import begin_snapshot
from monitor.engine.snapshot import Snapshot
from monitor.events import SourceKey
from monitor.fleet import entries
from monitor.fleet.entries import Extent, Judgement, Ruling, Seal, Value
from monitor.fleet.inbox import Inbox
from monitor.fleet.merged import Merged
from monitor.fleet.mirror import Mirror
from monitor.fleet.topics import Topics
from monitor.sources.reader import SourceHealth
from monitor.state.directory import Disk
from monitor.sums.book import Pause

_JUDGEMENT = "judgement"
_LEAST_SILENCE = times.MINUTE
_LEASE_SECONDS = 10
_SLICE_SECONDS = 0.3
_RECOVERY = 2 * times.MINUTE
"""After an outage, the fleet may take this long to tell whether its sources are back too."""


class Local(NamedTuple):
    """The figures that are each replica's own."""

    health: list[SourceHealth]
    disk: Disk
    stored: int


class Verdicts:
    def __init__(
        self,
        topics: Topics,
        mirror: Mirror,
        merged: Merged,
        local: Callable[[], Local],
        pause: Pause,
    ) -> None:
        self._topics, self._mirror, self._merged = topics, mirror, merged
        self._local, self._pause = local, pause
        self._ended: list[Alert] | None = None
        self._unshared: list[Alert] = []
        """Those that were pushed while the fleet was out of reach."""
        self._alone_at = 0

    def news(self, inbox: Inbox) -> Extent | None:
        """How far the sums can be brought with the changes that have arrived, if any further."""
        extent = self._merged.extent
        wanted = extent if extent.owed else self._latest(extent)
        return wanted if wanted and inbox.serves(wanted) else None

    def lead(
        self, now: int, since: int, inbox: Inbox, *, hurry: bool = False
    ) -> tuple[Outcome | None, list[Value]]:
        """Evaluate, as the leader since that time. The outcome holds once the values do.

        While changes are still owed there is no outcome, and values only for an instalment. In a
        `hurry`, any progress makes one.
        """
        began, merged, mirror = time.perf_counter(), self._merged, self._mirror
        numbers, last = range(self._topics.partitions), mirror.ruling()
        merged.record_tasks()
        if wanted := self.news(inbox):
            merged.gather(wanted, inbox)
        if not merged.merge(hurry=hurry):
            return None, []
        origin, cuts = last.origin if last else "", merged.extent.cuts
        ruling = Ruling(
            self._topics.ledger_id, list(merged.books), now, merged.extent, origin=origin
        )
        if merged.extent.owed:
            return None, merged.publication(ruling)
        judged = [mirror.seal(number, cuts.get(number, -1)) for number in numbers]
        latest = [mirror.seal(number) for number in numbers]
        faults = self._faults(latest, judged, now, since)
        paused = next((seal.paused for seal in latest if seal.paused), None)
        reached = {
            task: min(seal.barriers[task] for seal in judged)
            for task in merged.assessors
            if all(task in seal.barriers for seal in judged)
        }
        local = self._local()
        assessments, changed = self._assess(now, reached, faults, paused, local)
        for task, shelf in merged.shelves.items():
            if task not in assessments and shelf.read(JUDGE):
                changed += end_alerts(shelf, now)
        ruling.judged, ruling.paused = list(assessments), paused
        values = merged.publication(ruling)
        snapshot = self._snapshot(assessments, now, began, paused, local)
        if changed:
            self._ended = None
        ended = self._recently_ended(now) + self._withdrawn(snapshot, now)
        outcome = Outcome(snapshot, changed, snapshot.firing, ended, self._lease())
        return outcome, values

    def catch_up(self) -> bool:
        """As the leader, do a slice of what the evaluations had no time for. False if none is left.

        The next ruling publishes it.
        """
        deadline = time.monotonic() + _SLICE_SECONDS
        assessors = () if self._merged.extent.owed else self._merged.assessors.values()
        while any(assessor.catch_up() for assessor in assessors):
            if time.monotonic() >= deadline:
                return True
        return False

    def follow(self) -> Outcome | None:
        """The evaluation in the leader's last ruling, which must have been adopted."""
        began, ruling, self._ended = time.perf_counter(), self._mirror.ruling(), None
        if not (ruling and ruling.judged):
            return None
        local, assessments = self._local(), {}
        for task, assessor in self._merged.assessors.items():
            if task in ruling.judged:
                data = self._merged.shelves[task].read(_JUDGEMENT) or b""
                said = msgspec.msgpack.decode(data, type=Judgement)
                health = _health(assessor.sources, said.faults, local)
                assessments[task] = assessor.retell(
                    ruling.now, said.feed, said.verdict, health, ruling.paused, self._pause
                )
        snapshot = self._snapshot(assessments, ruling.now, began, ruling.paused, local)
        return Outcome(snapshot, [], [], self._withdrawn(snapshot, ruling.now), self._lease())

    def alone(self, now: int, since: int, *, pushing: bool) -> Outcome:
        """Evaluate with no word from the fleet, so as not to stay green. Roll it back later."""
        began, local = time.perf_counter(), self._local()
        detail = f"no evaluation has come through the topic {self._topics.names.sums}"
        faults = [
            SourceHealth(key, None, "unreachable", since, detail)
            for key in self._merged.config.sources
        ]
        assessments, changed = self._assess(now, {}, faults, None, local)
        snapshot = self._snapshot(assessments, now, began, None, local)
        if pushing:
            self._unshared, self._alone_at = snapshot.firing, now
        return Outcome(snapshot, changed, self._unshared if pushing else [], [], self._lease())

    def _latest(self, extent: Extent) -> Extent | None:
        """As of the partitions' latest seals, if each has a new one and is caught up.

        Until then the sums stay as they were, so that they never mix a fresh part with an old.
        """
        cuts = {number: self._mirror.sealed(number) for number in range(self._topics.partitions)}
        if any(offset <= extent.cuts.get(number, -1) for number, offset in cuts.items()):
            return None
        seals, merged = {number: self._mirror.seal(number) for number in cuts}, extent.merged
        if any(seal.behind for seal in seals.values()):
            return None
        counts = {number: seal.changes for number, seal in seals.items()}
        owed = {number: count for number, count in counts.items() if count > merged.get(number, 0)}
        return Extent(cuts, merged, owed)

    def _faults(
        self, latest: Sequence[Seal], judged: Sequence[Seal], now: int, since: int
    ) -> list[SourceHealth]:
        """A partition that has fallen silent holds up every source, and so does a stuck merge."""
        config, names = self._merged.config, self._topics.names
        faults = [fault for seal in latest for fault in seal.faults]
        number, oldest = min(enumerate(latest), key=lambda item: item[1].round)
        silent = (
            f"partition {number} of {names.ledger} is behind, or a replica has stopped reporting "
            "to it; see the replicas' logs"
        )
        stuck = f"the leader has not merged the latest changes in {names.sums}; see its log"
        for round_, detail in ((oldest.round, silent), (min(one.round for one in judged), stuck)):
            if now - (round_ or since) > max(4 * config.evaluate_every, _LEAST_SILENCE):
                began, sources = max(round_, since), config.sources
                return faults + [
                    SourceHealth(key, None, "blocked", began, detail) for key in sources
                ]
        return faults

    def _assess(
        self,
        now: int,
        reached: dict[str, int],
        faults: list[SourceHealth],
        paused: str | None,
        local: Local,
    ) -> tuple[dict[str, Assessment], list[Alert]]:
        assessments, changed = {}, []
        for task, assessor in self._merged.assessors.items():
            health, shelf = _health(assessor.sources, faults, local), self._merged.shelves[task]
            patience = _SLICE_SECONDS / len(self._merged.assessors)
            made = assessor.assess(now, reached.get(task), health, paused, self._pause, patience)
            alert_log.follow(shelf, made.verdict.changed, made.verdict.firing, now)
            own = [replace(one, lag=None) for one in health if one.fault]
            said = Judgement(made.evidence.feed, replace(made.verdict, changed=[]), own)
            shelf.write(_JUDGEMENT, entries.encode(said))
            assessments[task] = made
            changed += made.verdict.changed
        return assessments, changed

    def _snapshot(
        self,
        assessments: dict[str, Assessment],
        now: int,
        began: float,
        paused: str | None,
        local: Local,
    ) -> Snapshot:
        portraitists, order = self._merged.portraitists, self._merged.config.tasks
        assessed = [
            (portraitists[task], assessments[task]) for task in order if task in assessments
        ]
        seconds = time.perf_counter() - began
        return finished(begin_snapshot(assessed, now, seconds, local.disk, local.stored, paused))

    def _recently_ended(self, now: int) -> list[Alert]:
        if self._ended is None:
            shelves = self._merged.shelves.values()
            self._ended = [alert for shelf in shelves for alert in alert_log.read(shelf)]
        self._ended = alert_log.recently_ended(self._ended, now)
        return self._ended

    def _withdrawn(self, snapshot: Snapshot, now: int) -> list[Alert]:
        """Resolve what this replica pushed alone, unless the fleet has it firing."""
        firing = set(map(_identity, snapshot.firing))
        self._unshared = [alert for alert in self._unshared if _identity(alert) not in firing]
        ended = self._alone_at + _RECOVERY
        if now > ended + times.HOUR:
            self._unshared = []
        return [alert.resolved(ended, "recovered") for alert in self._unshared if now >= ended]

    def _lease(self) -> float:
        """A replica that wakes from a long stop must not push what it last knew."""
        every = self._merged.config.evaluate_every / times.SECOND
        return time.monotonic() + math.ceil(3 * every) + _LEASE_SECONDS


def _identity(alert: Alert) -> tuple[str, ...]:
    return alert.rule, alert.task, alert.model, alert.segment


def _health(
    sources: Iterable[SourceKey], faults: list[SourceHealth], local: Local
) -> list[SourceHealth]:
    """Any replica's fault, with this one's lag."""
    lags = {one.source: one.lag for one in local.health}
    first = {one.source: one for one in reversed(faults)}
    return [replace(first.get(key, SourceHealth(key)), lag=lags.get(key)) for key in sources]
