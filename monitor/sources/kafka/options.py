"""kafka-python's options for a configured cluster."""

import importlib.util
from typing import Any

from kafka import KafkaConsumer

from monitor.config.kafka import FIXED_OPTIONS, Kafka, Sasl
from monitor.connections import tls_context
from monitor.errors import InputError
from monitor.sources.kafka.oauth import ClientCredentials

_DEFAULTS = {
    "client_id": "calmon",
    "metrics_enabled": False,
    "bootstrap_timeout_ms": 10_000,
    "reconnect_backoff_max_ms": 5_000,
    # The broker holds a fetch until this much has arrived or half a second has passed, so a
    # trickle of records costs two requests a second, not one per record.
    "fetch_min_bytes": 256 << 10,
    "max_partition_fetch_bytes": 4 << 20,
    "fetch_max_bytes": 8 << 20,
    # A consumer's default. Bare connections have 1 MB, less than a large cluster's metadata.
    "receive_message_max_bytes": 100_000_000,
}


def client_options(kafka: Kafka, client_class: Any = KafkaConsumer) -> dict[str, Any]:
    """Keyword arguments for a `KafkaConsumer`, `KafkaProducer` or `KafkaAdminClient`.

    Options that the class does not know are left out. Raises `InputError` for unusable TLS files
    or a missing extra.
    """
    options = {"bootstrap_servers": kafka.bootstrap_servers, **_DEFAULTS}
    if kafka.tls:
        options |= {"security_protocol": "SSL", "ssl_context": tls_context(kafka.tls)}
    if kafka.sasl:
        options["security_protocol"] = "SASL_SSL" if kafka.tls else "SASL_PLAINTEXT"
        options |= _login(kafka.sasl)
    options |= kafka.client | FIXED_OPTIONS
    _check_timeouts(KafkaConsumer.DEFAULT_CONFIG | options)
    return {name: value for name, value in options.items() if name in client_class.DEFAULT_CONFIG}


def _login(sasl: Sasl) -> dict[str, Any]:
    if sasl.mechanism == "AWS_MSK_IAM" and not importlib.util.find_spec("botocore"):
        raise InputError("AWS_MSK_IAM needs an extra: pip install 'calmon[msk]'")
    username = sasl.username
    if username and sasl.mechanism.startswith("SCRAM"):
        # RFC 5802, section 5.1, asks for this, and the library leaves it out.
        username = username.replace("=", "=3D").replace(",", "=2C")
    return {
        "sasl_mechanism": sasl.mechanism,
        "sasl_plain_username": username,
        "sasl_plain_password": sasl.password.get_secret_value() if sasl.password else "",
        "sasl_oauth_token_provider": ClientCredentials(sasl.oauth) if sasl.oauth else None,
    }


def _check_timeouts(options: dict[str, Any]) -> None:
    names = ("fetch_max_wait_ms", "request_timeout_ms", "connections_max_idle_ms")
    wait, request, idle = (options[name] for name in names)
    if not wait < request < idle:
        expected = " < ".join(f"{name} ({options[name]})" for name in names)
        raise InputError(f"kafka.client: expected {expected}")
