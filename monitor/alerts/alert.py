"""An alert, and the status that a series is shown with."""

from typing import Literal, get_args

import msgspec
import xxhash

Status = Literal["stale", "labels_missing", "labels_late", "firing", "waiting", "ok"]
STATUSES: tuple[Status, ...] = get_args(Status)


class Alert(msgspec.Struct, frozen=True):
    """A feed alert concerns its whole task, so its model is empty and its segment is `all`."""

    rule: str
    task: str
    model: str
    segment: str
    severity: str
    started: int
    annotations: dict[str, str]
    """`summary`, `description`, `dashboard_url`, `runbook_url` and, once ended, `resolution`."""
    ended: int | None = None
    evidence: tuple[int, int] | None = None
    """The stretch of prediction time that a calibration alert fired on."""

    @property
    def of_feed(self) -> bool:
        return self.evidence is None

    def resolved(self, now: int, reason: str) -> "Alert":
        """This alert, ended. Any reason but `recovered` also heads the description."""
        annotations = {**self.annotations, "resolution": reason}
        if reason != "recovered":
            annotations["description"] = f"Resolved: {reason}. {annotations['description']}"
        return msgspec.structs.replace(self, ended=max(now, self.started), annotations=annotations)

    @property
    def id(self) -> str:
        """Names this one firing in URLs and in `calmon export`."""
        identity = (self.rule, self.task, self.model, self.segment, self.started)
        return xxhash.xxh3_64_hexdigest(msgspec.json.encode(identity))[:12]
