"""Where in a message or row each part of an event is, and how to read it."""

import re
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from monitor.config.base import LocalPath, Strict, listed
from monitor.config.endpoints import HttpClient, HttpUrl
from monitor.config.presets import PRESETS

MAX_NAME_LENGTH = 200


def _zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError("expected an IANA time zone, such as Europe/Berlin") from None
    return name


def _time_format(pattern: str) -> str:
    try:
        sample = datetime(2026, 11, 25, tzinfo=UTC).strftime(pattern)
        if datetime.strptime(sample, pattern).year != 2026:  # noqa: DTZ007
            raise ValueError
    except (ValueError, re.error):
        raise ValueError("expected a strptime pattern with a year, such as %Y%m%d") from None
    return pattern


def _name(name: str) -> str:
    if not name.strip() or len(name) > MAX_NAME_LENGTH or not name.isprintable():
        raise ValueError(f"expected a name of 1 to {MAX_NAME_LENGTH} printable characters")
    return name


def _by_name(segments: Any) -> Any:
    if isinstance(segments, dict):
        return segments
    return {str(path): path for path in listed(segments or ())}


def _preset(name: str) -> str:
    if name not in PRESETS:
        raise ValueError(f"expected one of {', '.join(PRESETS)}")
    return name


def word_of(value: object) -> str:
    """The form in which a value is compared with those that the config lists.

    >>> word_of(" Fraud"), word_of(True), word_of(1.0), word_of("1.00"), word_of(None)
    ('fraud', 'true', '1', '1', '')
    """
    word = "" if value is None else str(value).strip().casefold()
    whole, point, fraction = word.partition(".")
    return whole if point and whole.lstrip("-").isdigit() and not fraction.strip("0") else word


Name = Annotated[str, AfterValidator(_name)]
Location = Annotated[str, Field(min_length=1)]
"""A column's name, a dotted path or a JMESPath expression."""
Joined = Location | Annotated[tuple[Location, ...], Field(min_length=1)]
Words = Annotated[tuple[bool | int | float | str | None, ...], BeforeValidator(listed)]


class Fields(Strict):
    id: Joined | None = "id"
    """What a prediction and its label share. A list is joined with `:`."""
    model: Joined | None = "model"
    """The model's name. A list is joined with `:`. Unless set, it may be absent: `default`."""
    probability: Location = "probability"
    """The probability of the positive class."""
    label: Location = "label"
    """The outcome."""
    time: Location | None = "time"
    """When the prediction was made, or the label became known. Unless set, it may be absent; then,
    or if null, the record's timestamp stands in."""
    cluster: Joined | None = None
    """What correlated rows share, such as a customer. It widens the alerts' error bars."""

    def parts(self, role: str) -> tuple[str, ...]:
        """The locations that make up one of the fields above."""
        location: str | tuple[str, ...] | None = getattr(self, role)
        return (location,) if isinstance(location, str) else location or ()

    def optional(self, role: str) -> bool:
        return role in ("model", "time") and role not in self.model_fields_set


class LabelValues(Strict):
    positive: Words = (1, True, "yes", "y", "t")
    """The labels that mean 1, whatever their case and outer spaces."""
    negative: Words = (0, False, "no", "n", "f")
    """The labels that mean 0."""
    pending: Words = ()
    """The labels that mean "not decided yet" and are skipped, as NaN is. May include null."""

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if len({"positive", "negative"} & self.model_fields_set) == 1:
            raise ValueError("`positive` and `negative` go together")
        groups = (self.positive, self.negative, self.pending)
        positive, negative, pending = ({word_of(value) for value in group} for group in groups)
        if shared := (positive & negative) | (pending & (positive | negative)):
            raise ValueError(f"the label {min(shared)!r} is listed with two meanings")
        return self


class Registry(HttpClient):
    url: HttpUrl
    """The address of a Confluent-compatible schema registry."""


class Mapping(Strict):
    preset: Annotated[str, AfterValidator(_preset)] | None = None
    """Defaults for one system's messages: kserve-v1, kserve-v2, seldon-v2, sagemaker-capture,
    sagemaker-ground-truth, debezium, connect, spark, flink or pandas."""
    format: Literal["json", "json-schema", "avro", "protobuf"] = "json"
    """How a message's value is encoded. A file's format follows from the file."""
    registry: Registry | None = None
    """Where to get the Avro or Protobuf schemas that messages name."""
    schema_file: LocalPath | None = None
    """An .avsc or .proto file, for messages that name no schema."""
    message: str | None = None
    """The Protobuf message's full name in `schema_file`. Default: the file's first."""
    keep: dict[Location, Annotated[Words, Field(min_length=1)]] = Field(default_factory=dict)
    """Skip a record unless each of these fields has one of the values listed for it."""
    root: Location | None = None
    """The part of the message in which `each`, `fields` and `segments` are looked up."""
    each: Location | None = None
    """A list or object with one event per entry, which fields reach as `item()` and `row()`."""
    fields: Fields = Fields()
    """Where each part of an event is: a column's name, a dotted path or a JMESPath expression."""
    fixed_model: Name | None = None
    """The model's name for every record, instead of `fields.model`."""
    segments: Annotated[dict[Name, Location], BeforeValidator(_by_name)] = Field(
        default_factory=dict
    )
    """Fields whose values each get a series of their own: a list, or names with their paths."""
    label_values: LabelValues = LabelValues()
    """Which labels mean what."""
    probability_scale: float = Field(default=1, gt=0)
    """The score that means certainty: 100 for percentages."""
    time_unit: Literal["s", "ms", "us", "ns"] | None = None
    """The unit of epoch times. Default: it follows from each number's size."""
    time_zone: Annotated[str, AfterValidator(_zone)] = "UTC"
    """The zone of times that name none."""
    date_order: Literal["day_first", "month_first"] | None = None
    """How to read a date such as 03/04/2026."""
    time_format: Annotated[str, AfterValidator(_time_format)] | None = None
    """A `strptime` pattern, such as `%Y%m%d`, for times that are spelled in no usual way."""

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        preset = PRESETS.get(str(given.get("preset")), {})
        merged = preset | given
        for key in preset.keys() & given.keys():
            if isinstance(preset[key], dict) and isinstance(given[key], dict):
                merged[key] = preset[key] | given[key]
        return merged

    @model_validator(mode="after")
    def _readable(self) -> Self:
        needs_schema = self.format in ("avro", "protobuf")
        if self.registry and self.schema_file:
            raise ValueError("give either `registry` or `schema_file`")
        if needs_schema and not (self.registry or self.schema_file or self.preset == "seldon-v2"):
            raise ValueError(f"`format: {self.format}` needs `registry` or `schema_file`")
        if (self.registry and self.format == "json") or (self.schema_file and not needs_schema):
            raise ValueError("a schema needs `format: avro` or `format: protobuf`")
        if self.message and self.format != "protobuf":
            raise ValueError("`message` needs `format: protobuf`")
        if self.time_format and self.time_unit:
            raise ValueError("give either `time_format` or `time_unit`")
        if self.each and self.fields.id is None:
            raise ValueError("`each` needs `fields.id`")
        if any("=" in name for name in self.segments):
            raise ValueError("a segment's name may not hold `=`; write `segments: {NAME: PATH}`")
        return self

    def locations(self, stream: str) -> dict[str, tuple[str, ...]]:
        """The fields that a stream's events are made of, leaving out those that are not mapped."""
        roles = ["id", "label", "time"]
        if stream == "predictions":
            roles = ["id", "probability", "time", "cluster", *["model"] * (not self.fixed_model)]
        return {role: parts for role in roles if (parts := self.fields.parts(role))}
