"""How to reach a Kafka cluster."""

import difflib
import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    SecretStr,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from monitor.config.base import Strict, listed, switched
from monitor.config.endpoints import HttpUrl, Tls

FIXED_OPTIONS: dict[str, Any] = {
    # "earliest" would skip deleted offsets silently.
    "auto_offset_reset": "none",
    "enable_auto_commit": False,
    "isolation_level": "read_committed",
    "allow_auto_create_topics": False,
    "check_crcs": True,
}
_TUNING = (
    "bootstrap_timeout_ms connections_max_idle_ms fetch_max_bytes fetch_max_wait_ms "
    "fetch_min_bytes max_partition_fetch_bytes metadata_max_age_ms receive_message_max_bytes "
    "reconnect_backoff_max_ms reconnect_backoff_ms request_timeout_ms retry_backoff_ms "
    "heartbeat_interval_ms max_poll_interval_ms session_timeout_ms"
)
_TEXT = (
    "client_id client_rack proxy_url ssl_cafile ssl_certfile ssl_keyfile ssl_password "
    "sasl_mechanism sasl_plain_username sasl_plain_password sasl_kerberos_name "
    "sasl_kerberos_service_name sasl_kerberos_domain_name"
)
_CLIENT_OPTIONS: dict[str, Any] = {
    **dict.fromkeys(_TUNING.split(), Annotated[int, Field(gt=0, lt=2**31)]),
    **dict.fromkeys(_TEXT.split(), Annotated[str, Field(coerce_numbers_to_str=True)]),
    "api_version": Annotated[tuple[int, ...], Field(min_length=2, max_length=3)],
    "client_dns_lookup": Literal["use_all_dns_ips", "resolve_canonical_bootstrap_servers_only"],
    "enable_incremental_fetch_sessions": bool,
    "security_protocol": Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"],
    "ssl_check_hostname": bool,
}
_SECURITY = ("security_", "ssl_", "sasl_")


def _servers(value: Any) -> str:
    servers = [part.strip() for item in listed(value) for part in str(item).split(",")]
    for server in servers or [""]:
        match = re.fullmatch(r"(?:\[[\da-fA-F:.]+\]|(?!\d+$)\w[\w.-]*)(:\d+)?", server)
        if not match or not 0 < int((match[1] or ":9092")[1:]) <= 65_535:
            hint = "; set `tls` and `sasl` in place of a prefix" if "://" in server else ""
            raise ValueError(f"expected host:port, or several, such as kafka-1:9092{hint}")
    return ",".join(servers)


def _client_option(name: str, value: Any) -> Any:
    if name in FIXED_OPTIONS or name.startswith("group_"):
        raise ValueError(f"`{name}` cannot be set: calmon's counts depend on its own choice")
    if name not in _CLIENT_OPTIONS:
        close = difflib.get_close_matches(name.replace(".", "_"), _CLIENT_OPTIONS, n=1, cutoff=0.8)
        hint = f"did you mean `{close[0]}`?" if close else f"valid: {', '.join(_CLIENT_OPTIONS)}"
        raise ValueError(f"`{name}` is not a kafka-python option that calmon passes on; {hint}")
    try:
        return TypeAdapter(_CLIENT_OPTIONS[name]).validate_python(value)
    except ValidationError as error:
        raise ValueError(f"`{name}`: {error.errors()[0]['msg']}") from None


def _client(options: dict[str, Any]) -> dict[str, Any]:
    return {name: _client_option(name, value) for name, value in options.items()}


def _mechanism(value: Any) -> str:
    return str(value).upper()


class OAuth(Strict):
    token_url: HttpUrl
    """The identity provider's token endpoint, for the client credentials grant."""
    client_id: str
    """The client's name at the identity provider."""
    client_secret: SecretStr
    """The client's secret."""
    scope: str | None = None
    """The scope to ask for."""
    extensions: dict[str, str] = Field(default_factory=dict)
    """SASL extensions for the broker, such as Confluent Cloud's `logicalCluster`."""
    tls: Tls = Tls()
    """For the token endpoint."""


class Sasl(Strict):
    mechanism: Annotated[
        Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM"],
        BeforeValidator(_mechanism),
    ]
    """PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER or AWS_MSK_IAM."""
    username: str | None = None
    """For PLAIN and SCRAM."""
    password: SecretStr | None = None
    """For PLAIN and SCRAM."""
    oauth: OAuth | None = None
    """For OAUTHBEARER."""

    @model_validator(mode="after")
    def _credentials_fit(self) -> Self:
        needs = {"OAUTHBEARER": ("oauth",), "AWS_MSK_IAM": ()}
        needed = needs.get(self.mechanism, ("username", "password"))
        for key in ("username", "password", "oauth"):
            if (getattr(self, key) is not None) != (key in needed):
                verb = "needs" if key in needed else "takes no"
                raise ValueError(f"{self.mechanism} {verb} `{key}`")
        return self


class Kafka(Strict):
    bootstrap_servers: Annotated[str, BeforeValidator(_servers)] = "localhost:9092"
    """One or more brokers, as host:port."""
    tls: Annotated[Tls | None, BeforeValidator(switched)] = None
    """`true`, `false`, or a section with certificate files. Default: on with `sasl`, else off."""
    sasl: Sasl | None = None
    """How to log in."""
    client: Annotated[dict[str, Any], AfterValidator(_client)] = Field(
        default_factory=dict, repr=False
    )
    """Further kafka-python consumer options, such as `{request_timeout_ms: 60000}`."""

    @model_validator(mode="before")
    @classmethod
    def _encrypt_logins(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("sasl") and given.get("tls") is None:
            return given | {"tls": True}
        return given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        security = [name for name in self.client if name.startswith(_SECURITY)]
        if security and (self.tls or self.sasl):
            raise ValueError(f"`client.{security[0]}` cannot be combined with `tls` or `sasl`")
        if security and "security_protocol" not in security:
            raise ValueError(f"`client.{security[0]}` has no effect without `security_protocol`")
        if self.sasl and self.sasl.mechanism == "AWS_MSK_IAM" and not self.tls:
            raise ValueError("AWS_MSK_IAM needs TLS")
        return self
