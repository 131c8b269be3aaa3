"""One broker with a listener for each way of connecting, and a stand-in for a token endpoint."""

import base64
import ipaddress
import json
import threading
import time
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.servers.kafka import KafkaCluster

PASSWORD = "s3cret-pass"
_LOGIN = "org.apache.kafka.common.security"


def issue_certificate(folder, name, issuer=None, password=None):
    """Write NAME.crt and NAME.key, valid for 127.0.0.1. With no issuer, it is an authority's."""
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    issuer_name, issuer_key = issuer or (subject, key)
    now, authority = datetime.now(UTC), issuer is None
    validity = now - timedelta(days=1), now + timedelta(days=1)
    builder = x509.CertificateBuilder(
        issuer_name, subject, key.public_key(), x509.random_serial_number(), *validity
    )
    # Python 3.13 insists on key usage and identifiers.
    for extension, critical in (
        (x509.BasicConstraints(authority, None), True),
        (x509.KeyUsage(True, *[False] * 4, authority, *[False] * 3), True),
        (x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False),
        (x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer_key.public_key()), False),
        (x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False),
    ):
        builder = builder.add_extension(extension, critical)
    pem = serialization.Encoding.PEM
    (folder / f"{name}.crt").write_bytes(
        builder.sign(issuer_key, hashes.SHA256()).public_bytes(pem)
    )
    encryption = (
        serialization.BestAvailableEncryption(password.encode())
        if password
        else serialization.NoEncryption()
    )
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, encryption)
    (folder / f"{name}.key").write_bytes(private)
    return subject, key


def secure_kafka(folder):
    """Listeners: TLS, MUTUAL, LOGIN (SASL over TLS) and CLEAR (SASL alone).

    The users `reader` and `guest` have `PASSWORD`; `guest` may do only what an ACL allows.
    `folder` gets `ca`, `client` and, from another authority, `other-ca` and `stranger`.
    """
    authority = issue_certificate(folder, "ca")
    issue_certificate(folder, "broker", authority)
    issue_certificate(folder, "client", authority, PASSWORD)
    issue_certificate(folder, "stranger", issue_certificate(folder, "other-ca"))
    store = folder / "broker.pem"
    store.write_text((folder / "broker.key").read_text() + (folder / "broker.crt").read_text())
    users = f'user_reader="{PASSWORD}" user_guest="{PASSWORD}"'
    plain = f"{_LOGIN}.plain.PlainLoginModule required {users};"
    scram = f"{_LOGIN}.scram.ScramLoginModule required;"
    bearer = f"{_LOGIN}.oauthbearer.OAuthBearerLoginModule required"
    mechanisms = "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER"
    settings = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": store,
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": folder / "ca.crt",
        "listener.name.mutual.ssl.client.auth": "required",
        "listener.name.clear.sasl.enabled.mechanisms": "PLAIN",
        "listener.name.clear.plain.sasl.jaas.config": plain,
        "listener.name.login.sasl.enabled.mechanisms": mechanisms,
        "listener.name.login.plain.sasl.jaas.config": plain,
        "listener.name.login.scram-sha-256.sasl.jaas.config": scram,
        "listener.name.login.scram-sha-512.sasl.jaas.config": scram,
        "listener.name.login.oauthbearer.sasl.jaas.config": (
            f'{bearer} unsecuredLoginStringClaim_sub="broker";'
        ),
        "connections.max.reauth.ms": 3_600_000,
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:reader;User:CN=client",
        # As on most clusters. A reader must not make use of it.
        "auto.create.topics.enable": "true",
    }
    storage = [
        f"--add-scram=SCRAM-SHA-{bits}=[name=reader,password={PASSWORD}]" for bits in (256, 512)
    ]
    listeners = {"TLS": "SSL", "MUTUAL": "SSL", "LOGIN": "SASL_SSL", "CLEAR": "SASL_PLAINTEXT"}
    return KafkaCluster(settings=settings, listeners=listeners, storage=storage)


class TokenEndpoint(HTTPServer):
    """Gives the client `reader` unsigned tokens, which Kafka's default validator accepts."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _TokenHandler)
        self.url = f"http://127.0.0.1:{self.server_port}/token"
        self.lifetime = 3600
        self.forms = []
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _TokenHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        form = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self.server.forms.append(parse_qs(form))
        expected = base64.b64encode(f"reader:{PASSWORD}".encode()).decode()
        allowed = self.headers["Authorization"] == f"Basic {expected}"
        now, lifetime = int(time.time()), self.server.lifetime
        parts = {"alg": "none"}, {"sub": "reader", "iat": now - 1, "exp": now + lifetime}
        token = b"".join(
            base64.urlsafe_b64encode(json.dumps(part).encode()).rstrip(b"=") + b"."
            for part in parts
        )
        grant = {"access_token": token.decode(), "expires_in": lifetime}
        self.send_response(200 if allowed else 401)
        self.end_headers()
        self.wfile.write(json.dumps(grant if allowed else {"error": "invalid_client"}).encode())

    def log_message(self, *_):
        pass
