"""How calmon proves itself to an HTTP server, and checks the server's proof."""

from typing import Annotated, Self

from pydantic import AfterValidator, SecretStr, model_validator
from urllib3.util import parse_url

from monitor.config.base import LocalPath, Strict


def _http_url(url: str) -> str:
    try:
        parts = parse_url(url)
    except ValueError:
        parts = None
    if parts is None or parts.scheme not in ("http", "https") or not parts.host:
        raise ValueError("expected a URL such as http://alertmanager:9093")
    if parts.auth:
        raise ValueError("URLs are logged, so give credentials as `username` and `password`")
    return url.rstrip("/")


HttpUrl = Annotated[str, AfterValidator(_http_url)]


class Tls(Strict):
    ca_file: LocalPath | None = None
    """Certificate authorities to trust instead of the system's."""
    cert_file: LocalPath | None = None
    """A client certificate, for mutual TLS."""
    key_file: LocalPath | None = None
    """The client certificate's key."""
    key_password: SecretStr | None = None
    """The key's password."""
    verify: bool = True
    """Check the server's certificate and host name."""


class HttpClient(Strict):
    tls: Tls = Tls()
    username: str | None = None
    """For basic authentication."""
    password: SecretStr | None = None
    """For basic authentication."""
    bearer_token: SecretStr | None = None
    """Sent as `Authorization: Bearer`."""

    @model_validator(mode="after")
    def _one_authentication(self) -> Self:
        if (self.username is None) != (self.password is None):
            raise ValueError("`username` and `password` go together")
        if self.username is not None and self.bearer_token is not None:
            raise ValueError("give either `username` and `password`, or `bearer_token`")
        return self
