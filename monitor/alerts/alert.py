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
    """`summary`, `description` and links."""
    ended: int | None = None
    evidence: tuple[int, int] | None = None
    """The stretch of prediction time that a calibration alert fired on."""

    @property
    def id(self) -> str:
        """Names this one firing in URLs and in `calmon export`."""
        identity = (self.rule, self.task, self.model, self.segment, self.started)
        return xxhash.xxh3_64_hexdigest(msgspec.json.encode(identity))[:12]
