"""TLS contexts and HTTP clients, built from config."""

import ssl

import urllib3

from monitor.config.endpoints import HttpClient, Tls
from monitor.errors import InputError


def tls_context(tls: Tls) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=tls.ca_file)
        if tls.cert_file:
            # With no password at all, OpenSSL would prompt on the terminal.
            password = tls.key_password.get_secret_value() if tls.key_password else ""
            context.load_cert_chain(tls.cert_file, tls.key_file, password)
    except OSError as error:
        files = ", ".join(str(file) for file in (tls.ca_file, tls.cert_file, tls.key_file) if file)
        raise InputError(f"cannot load the TLS files {files}: {error}") from None
    # Python 3.13 sets this flag, which refuses an authority made by a plain `openssl req -x509`.
    # Earlier Pythons accept one, so an upgrade would cut a working connection.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if not tls.verify:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    return context


def http_pool(client: HttpClient, timeout_seconds: float = 10) -> urllib3.PoolManager:
    """A client that sends the credentials with each request, and neither retries nor redirects."""
    headers = {}
    if client.password is not None:
        credentials = f"{client.username}:{client.password.get_secret_value()}"
        headers = urllib3.make_headers(basic_auth=credentials)
    if client.bearer_token is not None:
        headers = {"authorization": f"Bearer {client.bearer_token.get_secret_value()}"}
    return urllib3.PoolManager(
        headers=headers,
        ssl_context=tls_context(client.tls),
        cert_reqs="CERT_REQUIRED" if client.tls.verify else "CERT_NONE",
        timeout=timeout_seconds,
        retries=False,
    )
