"""Where in a message or row each part of an event is, and how to read it."""

from monitor.config.base import Strict


class Fields(Strict):
    id: str = "id"
    model: str = "model"
    probability: str = "probability"
    label: str = "label"
    time: str = "time"
    cluster: str | None = None


class Mapping(Strict):
    fields: Fields = Fields()
    segments: dict[str, str] = {}  # noqa: RUF012
