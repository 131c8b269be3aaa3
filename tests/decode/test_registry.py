"""A registry that gives no clear answer is an outage, never a verdict on the data."""

import json
import ssl

import pytest

from monitor.config.mapping import Mapping
from monitor.decode import framing
from monitor.decode.decoder import Decoder, Unavailable
from tests.support.decoding import records_of
from tests.support.registry import StandInRegistry
from tests.support.servers.secure_kafka import issue_certificate

FIELDS = [{"name": "id", "type": "int"}, {"name": "label", "type": "boolean"}]
SCHEMA = json.dumps({"type": "record", "name": "Label", "fields": FIELDS})
RECORDS = records_of([b"\0\0\0\0\x01\x0e\x01"] * 3)


def decoder_for(registry, **client):
    return Decoder("labels", Mapping(format="avro", registry={"url": registry.url, **client}))


@pytest.mark.parametrize(
    "failure",
    [
        (500, {"error_code": 50001}),
        (429, {}),
        (403, {}),
        (404, "Not Found"),
        (404, {"error_code": 404}),
        (200, "<html>"),
        (302, {}),
    ],
)
def test_the_same_records_decode_once_the_registry_is_back(registry, failure):
    registry.add(SCHEMA)
    decoder, registry.failure = decoder_for(registry), failure
    with pytest.raises(Unavailable, match=f"{registry.url} answered {failure[0]}"):
        decoder.decode(RECORDS)
    registry.failure = None
    assert len(decoder.decode(RECORDS).events) == 3


def test_a_known_schema_outlives_the_registry():
    with StandInRegistry() as registry:
        registry.add(SCHEMA)
        decoder = decoder_for(registry)
        decoder.decode(RECORDS)
    assert len(decoder.decode(RECORDS).events) == 3
    with pytest.raises(Unavailable, match="unreachable"):
        decoder_for(registry).decode(RECORDS)


def test_an_unknown_schema_is_asked_for_once_and_again_later(registry, monkeypatch):
    decoder = decoder_for(registry)
    for _ in range(2):
        assert decoder.decode(RECORDS).rejected["unknown_schema"].tolist() == [0, 1, 2]
    assert registry.requests == ["/schemas/ids/1"]
    registry.add(SCHEMA)
    later = framing.time.monotonic() + 61
    monkeypatch.setattr(framing.time, "monotonic", lambda: later)
    assert len(decoder.decode(RECORDS).events) == 3


@pytest.mark.parametrize(
    ("text", "kind"), [(SCHEMA, "JSON"), ("{}", "AVRO"), ("[" * 9999, "AVRO")], ids=range(3)
)
def test_an_unusable_schema(registry, text, kind):
    registry.add(text, kind)
    assert list(decoder_for(registry).decode(RECORDS).rejected) == ["bad_schema"]


@pytest.mark.parametrize(
    ("header", "credentials", "secret"),
    [("Basic bWU6aHVzaA==", {"username": "me"}, "password"), ("Bearer hush", {}, "bearer_token")],
)
def test_credentials(header, credentials, secret):
    with StandInRegistry(authorization=header) as registry:
        registry.add(SCHEMA)
        assert len(decoder_for(registry, **credentials, **{secret: "hush"}).decode(RECORDS).events)
        with pytest.raises(Unavailable, match="401: check its credentials") as error:
            decoder_for(registry, **credentials, **{secret: "wrong-one"}).decode(RECORDS)
    assert "wrong-one" not in str(error.value)


def test_certificates_are_verified(tmp_path):
    issue_certificate(tmp_path, "server", issuer=issue_certificate(tmp_path, "ca"))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "server.crt", tmp_path / "server.key")
    with StandInRegistry(tls=context) as registry:
        registry.add(SCHEMA)
        assert len(
            decoder_for(registry, tls={"ca_file": tmp_path / "ca.crt"}).decode(RECORDS).events
        )
        with pytest.raises(Unavailable, match="CERTIFICATE_VERIFY_FAILED"):
            decoder_for(registry).decode(RECORDS)
