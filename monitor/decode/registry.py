"""A client for a Confluent-compatible schema registry."""

from urllib.parse import quote, urlencode
from uuid import UUID

import msgspec
import urllib3

from monitor.config.mapping import Registry
from monitor.connections import http_pool
from monitor.decode.reasons import BAD_SCHEMA, UNKNOWN_SCHEMA, NoEvent
from monitor.errors import CalmonError

_MAX_ANSWER_BYTES = 16 << 20
_MAX_REFERENCES = 200
# The registry's codes for an absent subject, version and schema.
_NOT_FOUND = (40401, 40402, 40403)


class Unavailable(CalmonError):  # noqa: N818 (it names a state)
    """The schema registry gave no usable answer. That is an outage to wait out, not bad data."""


class Reference(msgspec.Struct, frozen=True):
    name: str
    subject: str
    version: int


class Schema(msgspec.Struct, rename="camel"):
    schema: str
    schema_type: str = "AVRO"
    references: list[Reference] | None = None


class _Failure(msgspec.Struct):
    error_code: int


class RegistryClient:
    def __init__(self, config: Registry, serialized: bool) -> None:
        """`serialized` asks for Protobuf descriptors, which a registry may give instead of text."""
        self._options = {"format": "serialized"} if serialized else {}
        self._url = config.url
        self._pool = http_pool(config)

    def fetch(self, name: int | UUID) -> tuple[Schema, dict[str, str]]:
        """A schema, and the text of all that it refers to by name, dependencies first."""
        schema = self._get(f"/schemas/{'guids' if isinstance(name, UUID) else 'ids'}/{name}")
        referred: dict[str, str] = {}
        self._follow(schema, referred, set())
        return schema, referred

    def _follow(self, schema: Schema, referred: dict[str, str], seen: set[str]) -> None:
        for reference in schema.references or ():
            if reference.name in seen:
                continue
            seen.add(reference.name)
            if len(seen) > _MAX_REFERENCES:
                raise NoEvent(BAD_SCHEMA)
            subject = quote(reference.subject, safe="")
            # A version that was soft-deleted still serves the schemas that refer to it.
            other = self._get(f"/subjects/{subject}/versions/{reference.version}", deleted="true")
            self._follow(other, referred, seen)
            referred[reference.name] = other.schema

    def _get(self, path: str, **options: str) -> Schema:
        url = f"{self._url}{path}?{urlencode(self._options | options)}".rstrip("?")
        try:
            with self._pool.request("GET", url, preload_content=False) as response:
                status, body = response.status, response.read(_MAX_ANSWER_BYTES)
        except urllib3.exceptions.HTTPError as error:
            raise Unavailable(f"the schema registry {self._url} is unreachable: {error}") from None
        try:
            if status == 200:
                return msgspec.json.decode(body, type=Schema)
            # A bare 404 comes from a wrong URL or a proxy, and says nothing of the schema.
            if status == 404 and msgspec.json.decode(body, type=_Failure).error_code in _NOT_FOUND:
                raise NoEvent(UNKNOWN_SCHEMA)
        except ValueError:
            pass
        advice = "check its credentials" if status in (401, 403) else "it gave no schema"
        raise Unavailable(f"the schema registry {self._url} answered {status}: {advice}")
