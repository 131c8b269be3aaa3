"""TLS contexts behave alike on every supported Python."""

import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from monitor.config.endpoints import Tls
from monitor.connections import tls_context


def issue(folder, name, *more):
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    names = f"-subj /CN={name} -out {name}.crt -keyout {name}.key"
    command = [*request.split(), *names.split(), *more]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


def shake_hands(server, client, host):
    def serve(sock):
        with suppress(OSError), server.wrap_socket(sock, server_side=True) as secured:
            secured.recv(1)

    near, far = socket.socketpair()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(serve, far)
        with client.wrap_socket(near, server_hostname=host) as secured:
            return secured.getpeercert()["subjectAltName"]


def test_an_authority_without_key_usage_is_trusted_and_nothing_else_is(tmp_path):
    issue(tmp_path, "ca")
    issue(tmp_path, "other")
    issue(
        tmp_path,
        "kafka",
        "-CA",
        "ca.crt",
        "-CAkey",
        "ca.key",
        "-addext",
        "subjectAltName=DNS:kafka",
    )
    server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.load_cert_chain(tmp_path / "kafka.crt", tmp_path / "kafka.key")
    trusting, wary = (tls_context(Tls(ca_file=tmp_path / f"{ca}.crt")) for ca in ("ca", "other"))

    assert shake_hands(server, trusting, "kafka") == (("DNS", "kafka"),)
    for client, host in ((wary, "kafka"), (trusting, "elsewhere")):
        with pytest.raises(ssl.SSLCertVerificationError):
            shake_hands(server, client, host)
