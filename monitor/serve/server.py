"""The HTTP server, on threads of its own."""

import logging
import socket
import threading
import time
from collections.abc import Iterable
from typing import Any

from flask import Blueprint
from waitress import create_server, wasyncore

from monitor.errors import CalmonError
from monitor.serve.application import application
from monitor.serve.view import View

MAX_BODY_BYTES = 64 * 2**20
"""Above the ingest endpoint's own limit, so that a sender gets that one's explanation."""

WORKERS = 32
"""More than ingest admits at once, since its requests keep theirs until the next commit."""

_DRAIN_SECONDS = 2.0


class Server:
    """One thread moves the bytes of every connection, so a slow client occupies no worker."""

    def __init__(
        self, listen: str, view: View, blueprints: Iterable[Blueprint] = (), *, prefix: str = ""
    ) -> None:
        """Start serving. Every path answers both as it is and under `prefix`."""
        routes = application(view, blueprints, prefix)
        listener = _bind(listen)
        self.port: int = listener.getsockname()[1]
        # It warns whenever requests briefly outnumber the workers.
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        self._channels: dict[int, Any] = {}
        self._server = create_server(
            routes,
            map=self._channels,
            sockets=[listener],
            ident="calmon",
            threads=WORKERS,
            connection_limit=500,
            channel_timeout=120,
            max_request_header_size=64 * 2**10,
            max_request_body_size=MAX_BODY_BYTES,
            # Past this a worker would wait for its client. Large responses wait on disk instead.
            outbuf_high_watermark=2**30,
            asyncore_use_poll=True,
            log_socket_errors=False,
        )
        self._thread = threading.Thread(target=self._server.run, name="http", daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Give the requests under way a moment to be answered, then free the port."""
        if not self._thread.is_alive():
            return
        deadline = time.monotonic() + _DRAIN_SECONDS
        while self._busy() and time.monotonic() < deadline:
            time.sleep(0.01)
        self._server.task_dispatcher.shutdown(timeout=_DRAIN_SECONDS)
        self._server.trigger.pull_trigger(lambda: wasyncore.close_all(self._channels))
        self._thread.join(_DRAIN_SECONDS)

    def _busy(self) -> bool:
        channels = list(self._server.active_channels.values())
        return any(channel.requests or channel.total_outbufs_len for channel in channels)


def _bind(listen: str) -> socket.socket:
    host, _, port = listen.rpartition(":")
    family = socket.AF_INET6 if host.startswith("[") else socket.AF_INET
    try:
        return socket.create_server(
            (host.strip("[]"), int(port)), family=family, dualstack_ipv6=host == "[::]"
        )
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0].lower()
        raise CalmonError(
            f"cannot listen on {listen}: {cause}. "
            "Stop whatever else listens there, or choose another address with `http.listen`."
        ) from None
