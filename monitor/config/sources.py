"""One source of predictions or labels."""

import ipaddress
import os
import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator
from urllib3.util import parse_url

from monitor.config.base import LocalPath, PositiveDuration, Strict, switched
from monitor.config.kafka import Kafka
from monitor.config.mapping import Mapping, Name
from monitor.events import SourceKey
from monitor.times import SECOND

SourceKind = Literal["kafka", "folder", "http"]

MIN_TOKEN_LENGTH = 16


def _topic(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", name):
        raise ValueError(
            "expected one topic's name: letters, digits, `.`, `_` and `-`. "
            "For several topics, give a list of sources"
        )
    return name


def _token(token: SecretStr) -> SecretStr:
    if not re.fullmatch(rf"[!-~]{{{MIN_TOKEN_LENGTH},}}", token.get_secret_value()):
        raise ValueError(
            f"expected at least {MIN_TOKEN_LENGTH} ASCII characters and no spaces, "
            "such as the output of `openssl rand -hex 16`"
        )
    return token


class Ingest(Strict):
    token: Annotated[SecretStr, AfterValidator(_token)] | None = None
    """What senders give as `Authorization: Bearer`. Required unless `http.listen` is loopback."""


class Source(Mapping):
    topic: Annotated[str, AfterValidator(_topic)] | None = None
    """A Kafka topic. A source is exactly one of `topic`, `folder` and `http`."""
    kafka: Kafka | None = None
    """The topic's cluster, if not the top-level one."""
    folder: LocalPath | None = None
    """A folder to watch, with its subfolders, for CSV, JSON Lines and Parquet files."""
    alias: Name | None = Field(default=None, alias="name")
    """What metrics and alerts call the folder. Default: its last component. Under a new name, its
    files are read again."""
    pattern: str | None = Field(default=None, min_length=1)
    """Which of the folder's files to read, such as `labels-*.csv`. Default: all with a known
    extension."""
    quiet_for: PositiveDuration = 10 * SECOND
    """How long a file in the folder must stay unchanged before it is read."""
    http: Annotated[Ingest | None, BeforeValidator(switched)] = None
    """`true`, or a section with a `token`, to take POSTs at `/api/v1/tasks/TASK/predictions` or
    `/api/v1/tasks/TASK/labels`."""

    @property
    def kind(self) -> SourceKind:
        return "kafka" if self.topic else "folder" if self.folder else "http"

    @property
    def name(self) -> str:
        if self.folder:
            # Not `resolve`: a link's target may change from day to day.
            return self.alias or os.path.basename(os.path.abspath(self.folder)) or "/"  # noqa: PTH100, PTH119
        return self.topic or "http"

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        given = [key for key in ("topic", "folder", "http") if getattr(self, key) is not None]
        if len(given) != 1:
            found = f", not {' and '.join(f'`{key}`' for key in given)}" if given else ""
            raise ValueError(f"a source needs exactly one of `topic`, `folder` and `http`{found}")
        owners = {"kafka": "topic", "alias": "folder", "pattern": "folder", "quiet_for": "folder"}
        for key in sorted(owners.keys() & self.model_fields_set):
            if given != [owners[key]]:
                written = type(self).model_fields[key].alias or key
                raise ValueError(f"`{written}` applies only to a source with a `{owners[key]}`")
        return self

    @model_validator(mode="after")
    def _readable_by_kind(self) -> Self:
        if self.fields.id is None:
            raise ValueError("`fields.id` is needed, since it joins labels to predictions")
        if self.kind != "kafka" and self.format != "json":
            raise ValueError(
                f"`format: {self.format}` applies only to a source with a `topic`. "
                "A file's or a request's format follows from its content"
            )
        return self


def is_loopback(host: str) -> bool:
    """
    >>> [is_loopback(host) for host in ("localhost", "[::1]", "::ffff:127.0.0.1", "0.0.0.0")]
    [True, True, True, False]
    """
    try:
        address = ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return host.lower() == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def check_ingest_exposure(
    listen: str, external_url: str | None, sources: dict[SourceKey, Source]
) -> None:
    """Whoever can post events can raise or hide an alert, so other machines must show a token."""
    hosts = {"http.listen": listen.rpartition(":")[0]}
    if external_url:
        hosts["http.external_url"] = parse_url(external_url).host or ""
    exposed = [key for key, host in hosts.items() if not is_loopback(host)]
    for key, source in sources.items():
        if exposed and source.http and source.http.token is None:
            raise ValueError(
                f"tasks.{key.task}.{key.stream} takes HTTP requests and `{exposed[0]}` is not "
                'loopback, so it needs a token: `http: {token: "${INGEST_TOKEN}"}`'
            )
