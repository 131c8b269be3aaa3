"""The thread that reads one folder, so that a slow disk or mount never holds up the daemon."""

import os
import queue
import threading
import time
from dataclasses import dataclass, field, replace
from typing import IO, Literal

import structlog

from monitor import times
from monitor.config.sources import Source
from monitor.events import Decoded, Delivery, SourceKey
from monitor.sources.files import ChunkDecoder, EventFile
from monitor.sources.files.content import Content, FileError
from monitor.sources.files.event_file import MAX_REJECTED_SHARE
from monitor.sources.folder.ledger import Changes, Entry, Ledger
from monitor.sources.folder.listing import Found, list_files
from monitor.sources.reader import SourceHealth

log = structlog.get_logger()

SCAN_SECONDS = 1.0
RETRY_SECONDS = 60.0
UNFINISHED_PATIENCE = 6
"""A file that ends in mid-line waits this many times `quiet_for`: its writer may have stalled."""
MIN_TELLING_REJECTS = 20


@dataclass(frozen=True, slots=True)
class Step:
    """What the watcher did. It takes effect when it is polled."""

    delivery: Delivery | None = None
    changes: Changes = field(default_factory=dict)
    read_until: float | None = None
    """All that the folder held at this monotonic time has been read."""


@dataclass(slots=True)
class _Waiting:
    version: str
    absent_at: float
    """When the folder was last listed without this file."""
    due: float
    extended: bool = False
    fault: str = ""


class _ClosedError(Exception):
    pass


class Watcher(threading.Thread):
    def __init__(
        self, key: SourceKey, source: Source, entries: dict[str, Entry], arrived: threading.Event
    ) -> None:
        super().__init__(name=f"folder-{key.name}", daemon=True)
        assert source.folder is not None
        self.steps: queue.Queue[Step] = queue.Queue(maxsize=2)
        self.health = SourceHealth(key)
        self._wake = threading.Event()
        self._asked_at = self._read_until = float("-inf")
        self._key, self._folder, self._pattern = key, source.folder, source.pattern
        self._quiet = source.quiet_for / times.SECOND
        self._decoder = ChunkDecoder(key.stream, source)
        self._ledger = Ledger(entries)
        self._arrived = arrived
        self._closed = False
        self._waiting: dict[str, _Waiting] = {}
        self._listed_at = float("-inf")

    def catch_up(self) -> float:
        """Ask for a step that says when all is read that the folder holds at the time returned."""
        self._asked_at = time.monotonic()
        self._wake.set()
        return self._asked_at

    def close(self) -> None:
        self._closed = True
        self._wake.set()

    def run(self) -> None:
        while not self._closed:
            self._wake.clear()
            try:
                listing_seconds = self._scan()
            except _ClosedError:
                return
            # A huge folder is listed less often, to keep to a fiftieth of a core.
            self._wake.wait(max(min(SCAN_SECONDS, self._quiet / 2), 50 * listing_seconds))

    def _scan(self) -> float:
        began, cpu_began = time.monotonic(), time.thread_time()
        try:
            files = list_files(self._folder, self._pattern)
        except FileError as error:
            self._report("blocked", str(error))
            return time.thread_time() - cpu_began
        except OSError as error:
            missing = isinstance(error, FileNotFoundError | NotADirectoryError)
            detail = f"cannot list {error.filename}: {error.strerror}"
            self._report("missing" if missing else "blocked", detail)
            return 0.0
        unread = [file for file in files if not self._ledger.is_done(file)]
        self._waiting = {file.name: self._wait_for(file, began) for file in unread}
        self._listed_at, listing_seconds = began, time.thread_time() - cpu_began
        self._report_files()
        for file in unread:
            if self._waiting[file.name].due <= began:
                self._attempt(file)
                self.health = replace(self.health, lag=len(self._waiting))
        self._report_files()
        forgotten = self._ledger.prune({file.version for file in files})
        until = min((one.absent_at for one in self._waiting.values()), default=began)
        if forgotten or self._read_until < self._asked_at:
            self._read_until = until
            self._send(Step(changes=forgotten, read_until=until))
        return listing_seconds

    def _wait_for(self, file: Found, now: float) -> _Waiting:
        """Quiet is measured on this clock, since a file server's may differ."""
        known = self._waiting.get(file.name)
        if known and known.version == file.version:
            return known
        absent_at = known.absent_at if known else self._listed_at
        return _Waiting(file.version, absent_at, now + self._quiet)

    def _attempt(self, file: Found) -> None:
        waiting = self._waiting[file.name]
        try:
            with (self._folder / file.name).open("rb") as handle:
                if self._read(file, handle, waiting):
                    del self._waiting[file.name]
            return
        except FileNotFoundError:
            return
        except _ClosedError:
            raise
        except FileError as error:
            waiting.fault = error.cause
        except OSError as error:
            waiting.fault = f"cannot read it: {error.strerror}"
        except Exception as error:
            # One strange file must not end the thread that reads the others.
            waiting.fault = f"reading it failed with {type(error).__name__}"
        waiting.due = time.monotonic() + RETRY_SECONDS

    def _read(self, file: Found, handle: IO[bytes], waiting: _Waiting) -> bool:
        def changed() -> bool:
            return Found.of(file.name, os.fstat(handle.fileno())).version != file.version

        content = Content(handle, file.name)
        with content.faults():
            entry, finished = self._ledger.look_up(file, content)
        if changed():
            return False
        if not (entry.done or finished or waiting.extended):
            waiting.extended = True
            waiting.due += (UNFINISHED_PATIENCE - 1) * self._quiet
            return False
        if not entry.done:
            handle.seek(0)
            stamp = min(file.modified, times.now())
            with EventFile(handle, file.name, constants=file.constants) as events:
                for (decoded,) in events.decode([self._decoder], stamp, after_row=entry.rows):
                    if changed():
                        return False
                    if not entry.rows:
                        _refuse_if_misread(decoded, events)
                    entry = entry._replace(rows=events.row)
                    delivery = Delivery(self._key, _printable(file.name), decoded)
                    self._send(Step(delivery, self._ledger.record(file.version, entry)))
            log.info("file read", source=self._key.name, file=_printable(file.name))
        self._send(Step(changes=self._ledger.record(file.version, entry._replace(done=True))))
        return True

    def _send(self, step: Step) -> None:
        while not self._closed:
            try:
                self.steps.put(step, timeout=0.1)
            except queue.Full:
                continue
            self._arrived.set()
            return
        raise _ClosedError

    def _report_files(self) -> None:
        faults = [f"{name}: {one.fault}" for name, one in self._waiting.items() if one.fault]
        more = f" (and {len(faults) - 1} more)" if len(faults) > 1 else ""
        self._report("blocked" if faults else None, faults[0] + more if faults else "")

    def _report(self, fault: Literal["missing", "blocked"] | None, detail: str) -> None:
        detail = _printable(detail)
        if fault and detail != self.health.detail:
            log.warning("folder not fully read", source=self._key.name, detail=detail)
        since = (self.health.fault_since or times.now()) if fault else None
        self.health = SourceHealth(self._key, len(self._waiting), fault, since, detail)


def _refuse_if_misread(decoded: Decoded, events: EventFile) -> None:
    """Keep a file that does not fit the mapping, to be read once the config or file is mended."""
    outcomes = len(decoded.events) + decoded.skipped.total() + events.rejected.total()
    for reason, count in events.rejected.items():
        # What an option would settle, such as a scale, casts doubt on the other rows as well.
        share = MAX_REJECTED_SHARE if events.examples[reason].hint.option else 0.5
        if count >= MIN_TELLING_REJECTS and count > share * outcomes:
            rejected = f"{count / outcomes:.0%} of its first rows are rejected as {reason}"
            raise FileError(events.name, f"{rejected}; `calmon check` shows why")


def _printable(text: str) -> str:
    """File names need not be valid Unicode."""
    return text.encode(errors="replace").decode()
