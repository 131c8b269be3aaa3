"""The running process: a pipeline, with the HTTP server, Alertmanager and signals around it."""

import gc
import signal
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from typing import Protocol
from urllib.parse import urlsplit

import structlog

from monitor import times
from monitor.alerts.push import Pusher, PushHealth
from monitor.allocator import keep_freed_memory, return_freed_memory
from monitor.app.pipeline import Outcome, Pipeline
from monitor.config.root import Config
from monitor.engine.history import History
from monitor.engine.snapshot import Snapshot
from monitor.errors import InputError
from monitor.serve.ingest import ingest_blueprint
from monitor.serve.server import Server
from monitor.sources.http import BusyError, HttpReader
from monitor.state.database import storage_faults
from monitor.state.directory import State
from monitor.sums.book import Pause

log = structlog.get_logger()

HUNG_SECONDS = 300
"""Long enough for a first start, which compiles the kernels, on a slow machine."""


class _InterruptedError(Exception):
    """Asked to stop during long work. What it has not committed is done again at the next start."""


class Steps(Protocol):
    """What the daemon needs of a pipeline. `Pipeline` documents each part."""

    commit_seconds: float

    @property
    def http(self) -> HttpReader | None: ...

    def step(self) -> Outcome | None: ...

    def commit(self) -> None: ...

    def reconfigure(self, config: Config) -> None: ...

    def close(self) -> None: ...


class Daemon:
    """This is also the `View` that the HTTP server's threads read."""

    def __init__(
        self,
        config: Config,
        reread: Callable[[], Config],
        open_pipeline: Callable[[Config, State, Pause], Steps] = Pipeline,
    ) -> None:
        self.snapshot: Snapshot | None = None
        self.reload_ok, self.reloaded_at = True, times.now()
        self.stopping = False
        self._config, self._reread, self._open_pipeline = config, reread, open_pipeline
        self._reload_wanted = False
        self._alive_at = time.monotonic()
        self._pipeline: Steps | None = None

    @property
    def commit_seconds(self) -> float:
        return self._pipeline.commit_seconds if self._pipeline else 0.0

    def healthy(self) -> bool:
        return time.monotonic() - self._alive_at < HUNG_SECONDS

    def pushes(self) -> list[PushHealth]:
        return self._pusher.health()

    def run(self, on_snapshot: Callable[[Snapshot], None] = lambda snapshot: None) -> None:
        """Until SIGTERM or SIGINT, or until `stopping` is set."""
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: setattr(self, "stopping", True))
        signal.signal(signal.SIGHUP, lambda *_: setattr(self, "_reload_wanted", True))
        keep_freed_memory()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, (signal.SIGTERM, signal.SIGINT, signal.SIGHUP))
        path = self._config.state_dir
        with storage_faults(path), ExitStack() as stack, suppress(_InterruptedError):
            pipeline = self._start(stack)
            while not self.stopping:
                self._alive_at = time.monotonic()
                if self._reload_wanted:
                    self._reload(pipeline)
                if outcome := pipeline.step():
                    self._publish(outcome)
                    on_snapshot(outcome.snapshot)
                    return_freed_memory()
            pipeline.commit()
        log.info("stopped")

    def _start(self, stack: ExitStack) -> Steps:
        config = self._config
        state = stack.enter_context(closing(State(config.state_dir)))
        self.history = History(config.state_dir)
        self._pusher = Pusher(config.alertmanager)
        stack.callback(lambda: self._pusher.close())
        prefix = urlsplit(config.http.external_url or "").path
        server = Server(config.http.listen, self, [ingest_blueprint(self._ingest)], prefix=prefix)
        stack.callback(server.close)
        self.port = server.port
        self._pipeline = stack.enter_context(
            closing(self._open_pipeline(config, state, self._pause))
        )
        log.info("started", tasks=list(config.tasks), listen=config.http.listen, port=server.port)
        return self._pipeline

    def _ingest(self) -> HttpReader | None:
        if self._pipeline is None:
            raise BusyError("calmon is starting")
        return self._pipeline.http

    def _pause(self) -> None:
        self._alive_at = time.monotonic()
        if self.stopping:
            raise _InterruptedError

    def _publish(self, outcome: Outcome) -> None:
        if self.snapshot is None:
            # What start-up and compilation left behind need never be scanned again.
            gc.freeze()
        for name, task in outcome.snapshot.tasks.items():
            before = self.snapshot and self.snapshot.tasks.get(name)
            if not before or before.status != task.status:
                log.info("status", task=name, status=task.status)
        self.snapshot = outcome.snapshot
        self._pusher.publish(outcome.firing, outcome.recently_ended, outcome.expires)
        for alert in outcome.changed:
            about = log.bind(
                rule=alert.rule, task=alert.task, model=alert.model, segment=alert.segment
            )
            if alert.ended is None:
                about.warning("alert firing", description=alert.annotations["description"])
            else:
                about.info("alert resolved", reason=alert.annotations.get("resolution"))

    def _reload(self, pipeline: Steps) -> None:
        self._reload_wanted = False
        try:
            config = self._reread()
            _refuse_restart_only_changes(self._config, config)
            with ExitStack() as undo:
                pusher = undo.enter_context(closing(Pusher(config.alertmanager)))
                pipeline.reconfigure(config)
                undo.pop_all()
        except InputError as error:
            self.reload_ok = False
            log.error("reload failed; the old config stays", error=str(error))
            return
        self._pusher.close()
        self._config, self._pusher = config, pusher
        self.reload_ok, self.reloaded_at = True, times.now()
        log.info("reloaded", tasks=list(config.tasks))


def _refuse_restart_only_changes(old: Config, new: Config) -> None:
    for key, before, after in (
        ("state_dir", old.state_dir, new.state_dir),
        ("scale_out", old.scale_out, new.scale_out),
        ("http.listen", old.http.listen, new.http.listen),
    ):
        if before != after:
            raise InputError(f"`{key}` changed from {before} to {after}, which takes a restart")
