"""Status `stale`: a source cannot be read."""

import msgspec

from monitor.feed.facts import FeedFacts
from monitor.feed.verdict import Finding
from monitor.times import MINUTE, rough_duration

PATIENCE = 5 * MINUTE
_FAULTS = {
    "unreachable": "has not answered",
    "missing": "has been missing",
    "blocked": "has been unreadable",
}


class Outage(msgspec.Struct, frozen=True):
    since: int
    fault: str
    detail: str


class Outages(msgspec.Struct):
    """Remembered, so that restarting neither resolves the alert nor restarts its five minutes."""

    by_source: dict[str, Outage] = {}
    clock: int | None = None

    def check(self, facts: FeedFacts, started: int) -> Finding | None:
        # A new reader reports no fault until its first request fails.
        unproven = facts.now - started < PATIENCE and facts.clock == self.clock
        earlier, self.by_source, self.clock = self.by_source, {}, facts.clock
        for health in facts.sources:
            name = f"The source of {health.source.stream} `{health.source.name}`"
            known = earlier.get(name)
            if health.fault:
                since = known.since if known else health.fault_since or facts.now
                self.by_source[name] = Outage(since, health.fault, health.detail)
            elif known and known.since < started and unproven and health.lag is None:
                self.by_source[name] = known
        sentences = [
            f"{name} {_FAULTS[outage.fault]} for {rough_duration(facts.now - outage.since)}"
            + (f": {outage.detail.rstrip('.')}." if outage.detail else ".")
            for name, outage in self.by_source.items()
            if outage.fault == "missing" or facts.now - outage.since >= PATIENCE
        ]
        if not sentences:
            return None
        return Finding.of(
            "CalibrationSourceDown",
            "A source cannot be read, so no model is being judged",
            *sentences,
            "Run `calmon check` to see why. Reading resumes by itself where it stopped.",
        )
