"""A connection's failure as one line that says what to check."""

import re
from typing import Any

from kafka import errors

from monitor.errors import CalmonError


def not_allowed(topic: str) -> str:
    return f"not allowed to read the topic {topic}; grant Read on it"


def explain(error: Exception, options: dict[str, Any]) -> str:
    protocol = options.get("security_protocol", "PLAINTEXT")
    mechanism = options.get("sasl_mechanism")
    text = " ".join(str(error).split())
    if isinstance(error, CalmonError):
        return text
    if isinstance(error, errors.SaslAuthenticationFailedError):
        # The broker's own words may quote the credentials.
        return f"the {mechanism} login was refused; check the credentials in `sasl`"
    if isinstance(error, errors.UnsupportedSaslMechanismError | errors.IllegalSaslStateError):
        return f"this listener does not offer {mechanism}; check `sasl.mechanism` and the port"
    if untrusted := re.search(r"certificate verify failed: (.*?)\.?(?: \(_ssl|$)", text):
        return f"its certificate is not trusted ({untrusted[1]}); check `tls.ca_file` and the host"
    if re.search(r"ALERT_\w*(CERTIFICATE|UNKNOWN_CA)", text):
        return "it refused the client certificate; check `tls.cert_file` and `tls.key_file`"
    if "ECONNREFUSED" in text:
        return "the connection was refused"
    if "DNS Resolution" in text:
        return "the host name is not known"
    if "Handshake failed" in text:
        return "the TLS handshake failed; if this listener has no TLS, set `tls: false`"
    if isinstance(error, errors.KafkaTimeoutError | errors.RequestTimedOutError):
        return "no answer in time"
    if isinstance(error, errors.InvalidReceiveError) or re.search(
        "closed|disconnected|reset", text
    ):
        needs = "`sasl` or a client certificate" if "SSL" in protocol else "`tls` or `sasl`"
        return f"it closed the connection; check whether this listener needs {needs}"
    if mechanism == "AWS_MSK_IAM" and "get_frozen_credentials" in text:
        return "no AWS credentials were found"
    if isinstance(error, errors.KafkaError | OSError):
        return re.sub(r"^(\w+Error: )+", "", text)[:300]
    return f"the client failed with {type(error).__name__}"
