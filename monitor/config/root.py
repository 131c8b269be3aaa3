"""The whole configuration file."""

import re
import socket
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from monitor.config.alerts import Alertmanager
from monitor.config.base import LocalPath, PositiveDuration, Strict
from monitor.config.endpoints import HttpUrl
from monitor.config.kafka import Kafka
from monitor.config.scale_out import ScaleOut
from monitor.config.sources import Source, check_ingest_exposure
from monitor.config.task import Task
from monitor.events import SourceKey
from monitor.times import SECOND


def _address(text: str) -> str:
    match = re.fullmatch(r"(\[[\da-fA-F:.]+\]|[\w.-]*):(\d{1,5})", text)
    if not match or int(match[2]) > 65_535:
        raise ValueError('expected host:port, such as "127.0.0.1:9470"')
    return f"{match[1] or '0.0.0.0'}:{match[2]}"


def _task_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise ValueError("expected a name of up to 100 letters, digits, `_`, `.` and `-`")
    return name


class Http(Strict):
    listen: Annotated[str, AfterValidator(_address)] = "127.0.0.1:9470"
    """Where to serve metrics, probes, pages and the API."""
    external_url: HttpUrl | None = None
    """How people reach the pages, path prefix included. Alerts link to it."""

    @property
    def url(self) -> str:
        host, _, port = self.listen.rpartition(":")
        host = socket.gethostname() if host in ("0.0.0.0", "[::]") else host
        return self.external_url or f"http://{host}:{port}"


class Config(Strict):
    kafka: Kafka = Kafka()
    state_dir: LocalPath = Field(default=Path("state"), validate_default=True)
    """Holds the join store, sums, alert state and offsets."""
    http: Http = Http()
    alertmanager: Alertmanager = Alertmanager()
    evaluate_every: PositiveDuration = 15 * SECOND
    """How often clocks, statistics and alerts are brought up to date."""
    scale_out: ScaleOut | None = None
    """Share the work among replicas, through Kafka."""
    tasks: dict[Annotated[str, AfterValidator(_task_name)], Task] = Field(min_length=1)
    """The things being predicted, by name."""

    @property
    def sources(self) -> dict[SourceKey, Source]:
        return {
            SourceKey(name, stream, source.name): source
            for name, task in self.tasks.items()
            for stream, source in task.sources
        }

    @model_validator(mode="after")
    def _ingest_is_guarded(self) -> Self:
        check_ingest_exposure(self.http.listen, self.http.external_url, self.sources)
        return self

    @model_validator(mode="after")
    def _sources_can_be_shared(self) -> Self:
        if self.scale_out:
            self.scale_out.check_sources(self.sources)
        return self
