"""Deliver alerts to every Alertmanager, each from its own thread.

A firing alert is sent with its end a day ahead, so that a dead daemon resolves nothing. Only an
explicit resolve ends it, and that is retried until Alertmanager accepts it.
"""

import math
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from email.utils import parsedate_to_datetime
from typing import Any

import msgspec
import structlog
import urllib3

from monitor import times
from monitor.alerts.alert import Alert
from monitor.config.alerts import Alertmanager
from monitor.connections import http_pool

log = structlog.get_logger()

_BATCH = 200
_RESOLVE_DELIVERIES = 5
"""A resolve is sent again a few times, in case Alertmanager restarts before it has notified."""
_FIRST_RETRY_SECONDS = 1.0
_CLOSE_SECONDS = 2.0

Labels = tuple[str, str, str, str, str]
_LABEL_NAMES = ("alertname", "task", "model", "segment", "severity")


@dataclass(frozen=True, slots=True)
class PushHealth:
    url: str
    successes: int = 0
    failures: int = 0
    last_success: int | None = None


class Pusher:
    def __init__(
        self, config: Alertmanager, *, resend_seconds: float = 60, timeout_seconds: float = 10
    ) -> None:
        self._targets = [
            _Target(url, http_pool(config, timeout_seconds), resend_seconds)
            for url in dict.fromkeys(config.urls)
        ]
        for target in self._targets:
            target.start()

    def publish(
        self, firing: Sequence[Alert], resolved: Sequence[Alert], expires: float = math.inf
    ) -> None:
        """Say what is firing now, and what ended in the last day. Never blocks.

        From `expires` (by `time.monotonic`) until the next call, nothing is sent.
        """
        if self._targets:
            # Labels are an alert's identity, so an old resolve must not end a newer firing.
            alerts = [*sorted(resolved, key=lambda alert: alert.ended or 0), *firing]
            latest = {_labels(alert): alert for alert in alerts}
            for target in self._targets:
                target.offer(latest, expires)

    def health(self) -> list[PushHealth]:
        return [target.health for target in self._targets]

    def close(self) -> None:
        """Give news that is not yet delivered two seconds to leave."""
        deadline = time.monotonic() + _CLOSE_SECONDS
        for target in self._targets:
            target.stop()
        for target in self._targets:
            target.join(max(deadline - time.monotonic(), 0))
            target.abandoned = True


class _Target(threading.Thread):
    def __init__(self, url: str, pool: urllib3.PoolManager, resend_seconds: float) -> None:
        super().__init__(name="alertmanager", daemon=True)
        self.health = PushHealth(url)
        self.abandoned = False
        self._pool = pool
        self._resend_seconds = resend_seconds
        self._wanted: dict[Labels, Alert] = {}
        self._delivered: dict[Labels, tuple[Alert, int]] = {}
        self._expires = math.inf
        self._wake = threading.Event()
        self._stopping = threading.Event()
        self._problem: str | None = None
        self._ahead = 0
        """How far this host's clock is ahead of that Alertmanager's."""

    def offer(self, alerts: dict[Labels, Alert], expires: float) -> None:
        self._wanted, self._expires = alerts, expires
        self._wake.set()

    def stop(self) -> None:
        self._stopping.set()
        self._wake.set()

    def run(self) -> None:
        self._wake.wait()
        resend_at, retry_seconds = 0.0, _FIRST_RETRY_SECONDS
        while not self._stopping.is_set():
            self._wake.clear()
            started = time.monotonic()
            if started >= self._expires and not self._stopping.is_set():
                self._wake.wait()
                continue
            resending = started >= resend_at
            if not self._deliver(resending):
                # It may have restarted and forgotten everything, so the retry sends it all.
                resend_at = 0.0
                self._stopping.wait(min(retry_seconds, self._resend_seconds / 2))
                retry_seconds = min(2 * retry_seconds, self._resend_seconds)
                continue
            retry_seconds = _FIRST_RETRY_SECONDS
            if resending:
                resend_at = started + self._resend_seconds
            if not self._stopping.is_set():
                self._wake.wait(resend_at - time.monotonic())
        if time.monotonic() < self._expires:
            self._deliver(resending=False)
        self._pool.clear()

    def _deliver(self, resending: bool) -> bool:
        wanted = self._wanted
        self._delivered = {
            labels: delivered
            for labels, delivered in self._delivered.items()
            if wanted.get(labels) == delivered[0]
        }
        due = [alert for labels, alert in wanted.items() if labels not in self._delivered]
        if resending:
            due += [
                alert
                for alert, count in self._delivered.values()
                if alert.ended is None or count < _RESOLVE_DELIVERIES
            ]
        batches = [due[first : first + _BATCH] for first in range(0, len(due), _BATCH)]
        if not batches:
            if not resending:
                return True
            # An empty push shows a wrong URL or password before the first real alert needs it.
            batches = [[]]

        problem = None
        for batch in batches:
            if self.abandoned:
                return False
            try:
                status = self._post(batch)
            except (urllib3.exceptions.HTTPError, OSError, ValueError) as error:
                problem = _cause(error)
                break
            if not 200 <= status < 300:
                # A refusal may concern this batch alone, so the others still go.
                problem = f"it answered {status}"
                continue
            for alert in batch:
                _, count = self._delivered.get(_labels(alert), (alert, 0))
                self._delivered[_labels(alert)] = alert, count + 1
        self._record(problem)
        return problem is None

    def _post(self, alerts: list[Alert]) -> int:
        now = times.now()
        response = self._pool.request(
            "POST",
            f"{self.health.url}/api/v2/alerts",
            body=msgspec.json.encode([_postable(alert, now, self._ahead) for alert in alerts]),
            headers={**self._pool.headers, "Content-Type": "application/json"},
            preload_content=False,
        )
        # The body is of no use, and a wrong server could make it endless.
        response.close()
        response.release_conn()
        self._ahead = _ahead_of(response.headers.get("Date", ""), now)
        return response.status

    def _record(self, problem: str | None) -> None:
        health = self.health
        if problem:
            self.health = replace(health, failures=health.failures + 1)
        else:
            self.health = replace(health, successes=health.successes + 1, last_success=times.now())
        if problem and problem != self._problem:
            log.warning("cannot push alerts; retrying", alertmanager=health.url, cause=problem)
        elif self._problem and not problem:
            log.info("pushing alerts again", alertmanager=health.url)
        self._problem = problem


def _labels(alert: Alert) -> Labels:
    return alert.rule, alert.task, alert.model, alert.segment, alert.severity


def _ahead_of(date: str, now: int) -> int:
    """A `Date` header is rounded down, so only a lead of more than a second shows."""
    try:
        ahead = now - times.from_datetime(parsedate_to_datetime(date))
    except (ValueError, OverflowError):
        return 0
    return ahead if ahead > times.SECOND else 0


def _postable(alert: Alert, now: int, ahead: int) -> dict[str, Any]:
    # Alertmanager keeps an alert firing if its resolve lies in the future, as it may after a clock
    # has stepped back or drifted. It also refuses an end before the start.
    their_now = now - ahead
    ends = now + times.DAY if alert.ended is None else min(alert.ended, their_now)
    return {
        "labels": dict(zip(_LABEL_NAMES, _labels(alert), strict=True)),
        "annotations": alert.annotations,
        "startsAt": times.iso(min(alert.started, their_now, ends)),
        "endsAt": times.iso(ends),
        "generatorURL": alert.annotations.get("dashboard_url", ""),
    }


def _cause(error: Exception) -> str:
    if isinstance(error, ValueError):
        # The message would quote the header, and with it the secret.
        return "the credentials hold a character that HTTP does not allow"
    if isinstance(error, urllib3.exceptions.SSLError):
        return f"TLS failed: {error}"
    return getattr(error.__cause__, "strerror", None) or type(error).__name__
