"""The `kafka` section, and the client options that it becomes."""

import importlib.util
import re

import pytest
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer

from monitor.config import kafka as section
from monitor.config.load import parse_config
from monitor.errors import InputError
from monitor.sources.kafka.options import client_options

TASKS = "tasks: {t: {predictions: {topic: p}, labels: {topic: l}, settle_after: 1d}}"
LOGIN = "sasl: {mechanism: plain, username: me, password: hunter2}"


def options_for(text, client_class=KafkaConsumer):
    return client_options(parse_config(f"kafka: {{{text}}}\n{TASKS}").kafka, client_class)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("bootstrap_servers: ['a:1', '[::1]:2']", {"bootstrap_servers": "a:1,[::1]:2"}),
        ("bootstrap_servers: '10.0.0.1:1, b-2.x'", {"bootstrap_servers": "10.0.0.1:1,b-2.x"}),
        ("bootstrap_servers: '3f2a9c:9092'", {"bootstrap_servers": "3f2a9c:9092"}),
        ("tls: true", {"security_protocol": "SSL"}),
        (LOGIN, {"security_protocol": "SASL_SSL", "sasl_mechanism": "PLAIN"}),
        (f"{LOGIN}, tls: false", {"security_protocol": "SASL_PLAINTEXT"}),
        ("client: {request_timeout_ms: '60000'}", {"request_timeout_ms": 60_000}),
        ("client: {api_version: [2, 3]}", {"api_version": (2, 3)}),
        ("", {"isolation_level": "read_committed", "auto_offset_reset": "none"}),
    ],
)
def test_options(text, expected):
    assert expected.items() <= options_for(text).items()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("bootstrap_servers: 9092", "expected host:port"),
        ("bootstrap_servers: []", "expected host:port"),
        ("bootstrap_servers: 'a:99999'", "expected host:port"),
        ("bootstrap_servers: 'SASL_SSL://a:1'", "set `tls` and `sasl` in place of a prefix"),
        *((f"client: {{{name}: x}}", f"`{name}` cannot be set") for name in section.FIXED_OPTIONS),
        ("client: {group_id: x}", "`group_id` cannot be set"),
        ("client: {request.timeout.ms: 5}", "did you mean `request_timeout_ms`?"),
        ("client: {value_deserializer: x}", "not a kafka-python option that calmon passes on"),
        ("client: {request_timeout_ms: 1m}", "valid integer"),
        ("client: {request_timeout_ms: 100}", "fetch_max_wait_ms (500) < request_timeout_ms (100)"),
        ("client: {sasl_plain_password: hunter2}", "no effect without `security_protocol`"),
        ("client: {security_protocol: SSL}, tls: true", "cannot be combined"),
        ("sasl: {mechanism: PLAIN, password: hunter2}", "PLAIN needs `username`"),
        ("sasl: {mechanism: OAUTHBEARER}", "OAUTHBEARER needs `oauth`"),
        ("sasl: {mechanism: AWS_MSK_IAM, password: hunter2}", "takes no `password`"),
        ("sasl: {mechanism: AWS_MSK_IAM}, tls: false", "needs TLS"),
        ("tls: {ca_file: absent.crt}", "cannot load the TLS files absent.crt"),
    ],
)
def test_faults(text, message):
    with pytest.raises(InputError, match=re.escape(message)) as refusal:
        options_for(text)
    assert "hunter2" not in str(refusal.value)


def test_every_option_that_may_be_given_is_one_that_the_library_knows():
    assert {*section._CLIENT_OPTIONS, *section.FIXED_OPTIONS} <= KafkaConsumer.DEFAULT_CONFIG.keys()


@pytest.mark.parametrize("client_class", [KafkaProducer, KafkaAdminClient])
def test_other_clients_get_the_login_and_no_consumer_option(client_class):
    options = options_for(LOGIN, client_class)
    assert (options["sasl_plain_password"], options["security_protocol"]) == ("hunter2", "SASL_SSL")
    assert "isolation_level" not in options


def test_msk_iam_names_its_extra(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda _: None)
    with pytest.raises(InputError, match=re.escape("calmon[msk]")):
        options_for("sasl: {mechanism: AWS_MSK_IAM}")
