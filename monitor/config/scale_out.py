"""Sharing the work among replicas."""

import re
from collections.abc import Mapping
from typing import Annotated

from pydantic import AfterValidator, Field

from monitor.config.base import Strict
from monitor.config.sources import Source
from monitor.events import SourceKey


def _group_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,199}", name):
        raise ValueError("expected a name of up to 200 ASCII letters, digits, `_`, `.` and `-`")
    return name


class ScaleOut(Strict):
    group: Annotated[str, AfterValidator(_group_name)]
    """Replicas with one group name form a fleet. It begins the names of their topics, consumer
    groups and transactional ids."""
    partitions: int = Field(default=24, ge=1, le=1024)
    """The ledger's partitions, if calmon creates it: the most replicas that can share the work.
    It cannot change later."""

    @property
    def ledger(self) -> str:
        return f"{self.group}-ledger"

    @property
    def sums(self) -> str:
        return f"{self.group}-sums"

    def check_sources(self, sources: Mapping[SourceKey, Source]) -> None:
        for key, source in sources.items():
            place = f"tasks.{key.task}.{key.stream}"
            if source.kind != "kafka":
                what = "HTTP" if source.kind == "http" else f"the folder {key.name}"
                raise ValueError(
                    f"{place} reads {what}, which replicas cannot share. With `scale_out`, "
                    "every source must be a Kafka topic"
                )
            if key.name in (self.ledger, self.sums):
                raise ValueError(f"{place} reads {key.name}, which is the fleet's own topic")
