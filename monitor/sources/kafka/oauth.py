"""Tokens for SASL OAUTHBEARER, by the client credentials grant (RFC 6749, section 4.4)."""

import time
from urllib.parse import quote_plus

import msgspec
import urllib3
from kafka.net.sasl.oauth import AbstractTokenProvider
from pydantic import SecretStr

from monitor.config.endpoints import HttpClient
from monitor.config.kafka import OAuth
from monitor.connections import http_pool
from monitor.errors import CalmonError


class _Grant(msgspec.Struct):
    access_token: str
    expires_in: float = 0


class ClientCredentials(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, oauth: OAuth) -> None:
        self._oauth = oauth
        secret = SecretStr(quote_plus(oauth.client_secret.get_secret_value()))
        client = HttpClient(tls=oauth.tls, username=quote_plus(oauth.client_id), password=secret)
        self._pool = http_pool(client, timeout_seconds=5)
        self._token = ""
        self._renew_at = 0.0

    def token(self) -> str:
        if time.monotonic() >= self._renew_at:
            grant = self._ask()
            # Connections log in again at 85% of a token's life, and must find a newer one.
            self._token, self._renew_at = (
                grant.access_token,
                time.monotonic() + grant.expires_in / 2,
            )
        return self._token

    def extensions(self) -> dict[str, str]:
        return self._oauth.extensions

    def _ask(self) -> _Grant:
        url, scope = self._oauth.token_url, self._oauth.scope
        fields = {"grant_type": "client_credentials"} | ({"scope": scope} if scope else {})
        try:
            reply = self._pool.request_encode_body("POST", url, fields, encode_multipart=False)
            if reply.status == 200:
                return msgspec.json.decode(reply.data, type=_Grant, strict=False)
            problem = f"answered {reply.status}; check `client_id`, `client_secret` and `scope`"
        except urllib3.exceptions.HTTPError as error:
            problem = f"cannot be reached: {error}"
        except msgspec.DecodeError:
            problem = "gave no `access_token`"
        raise CalmonError(f"the token endpoint {url} {problem}")
