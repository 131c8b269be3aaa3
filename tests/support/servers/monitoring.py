"""Prometheus, Alertmanager, and a webhook that records what Alertmanager delivers."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import urllib3

from tests.support.servers.process import Server, wait_until
from tests.support.servers.tools import program, run


class _HttpServer(Server):
    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def get(self, path, **fields):
        return urllib3.request("GET", self.url + path, fields=fields, retries=False, timeout=30)

    def ready(self):
        try:
            return self.get("/-/ready").status == 200
        except urllib3.exceptions.HTTPError:
            return False


class Prometheus(_HttpServer):
    """Scrapes and evaluates every second. The first sample takes about five."""

    def __init__(self, targets=(), **options):
        super().__init__()
        self.configure(targets, **options)

    def configure(self, targets=(), *, rule_files=(), alertmanagers=(), job="calmon"):
        """Replace the config. Targets and Alertmanagers are `host:port`."""
        config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "scrape_configs": [{"job_name": job, "static_configs": [{"targets": list(targets)}]}],
            "rule_files": [str(file) for file in rule_files],
            "alerting": {"alertmanagers": [{"static_configs": [{"targets": list(alertmanagers)}]}]},
        }
        (self.folder / "prometheus.yml").write_text(json.dumps(config))
        if self.process:
            reply = urllib3.request("POST", f"{self.url}/-/reload", timeout=30)
            assert reply.status == 200, reply.data

    def command(self):
        return [
            program("prometheus"),
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
            "--web.enable-lifecycle",
            f"--web.listen-address=127.0.0.1:{self.port}",
        ]

    def query(self, expression):
        """The instant vector, as (labels, value) pairs."""
        reply = self.get("/api/v1/query", query=expression).json()
        assert reply["status"] == "success", reply
        return [(each["metric"], float(each["value"][1])) for each in reply["data"]["result"]]

    def value(self, expression):
        """The value of an expression with one series, or None if it has none."""
        results = self.query(expression)
        assert len(results) <= 1, results
        return results[0][1] if results else None


class Webhook:
    def __init__(self):
        self.alerts = alerts = []

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                alerts.extend(json.loads(body)["alerts"])
                self.send_response(200)
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def received(self, status, **labels):
        """The alerts delivered so far as `firing` or `resolved` that have these labels."""
        return [
            alert
            for alert in list(self.alerts)
            if alert["status"] == status and labels.items() <= alert["labels"].items()
        ]

    def wait_for(self, status, seconds=60, **labels):
        return wait_until(lambda: self.received(status, **labels), seconds)[-1]

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class Alertmanager(_HttpServer):
    """Delivers every alert to `webhook` at once, and its resolution within a second."""

    def __init__(self):
        super().__init__()
        self.webhook = Webhook()
        hook = {"url": self.webhook.url, "send_resolved": True}
        timing = {"group_wait": "0s", "group_interval": "1s"}
        config = {
            "route": {"receiver": "hook", "group_by": ["..."], **timing},
            "receivers": [{"name": "hook", "webhook_configs": [hook]}],
        }
        (self.folder / "alertmanager.yml").write_text(json.dumps(config))

    def command(self):
        # Debian's build wants its templates in /usr/share, so it gets a private view of that.
        binary = program("prometheus-alertmanager")
        script = 'mount --bind "$0" /usr/share && exec "$@"'
        private = ["unshare", "-rm", "sh", "-c", script, binary.parents[1] / "share"]
        run(*private, "true")
        return [
            *private,
            binary,
            "--config.file=alertmanager.yml",
            "--storage.path=data",
            f"--web.listen-address=127.0.0.1:{self.port}",
            "--cluster.listen-address=",
        ]

    def alerts(self):
        """What is firing now."""
        return self.get("/api/v2/alerts").json()

    def close(self):
        super().close()
        self.webhook.close()
