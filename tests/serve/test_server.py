"""The server itself: probes, limits, prefixes and its life cycle."""

import re
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from flask import Blueprint, request

from monitor.alerts.push import PushHealth
from monitor.config.alerts import DEFAULT_CONDITIONS
from monitor.errors import CalmonError
from monitor.feed.verdict import FEED_RULES
from monitor.serve.server import MAX_BODY_BYTES, Server
from monitor.sources import http as ingest
from tests.support.serving import Shown, sample, serving


@pytest.fixture
def site():
    with serving(Shown()) as site:
        yield site


@pytest.mark.parametrize("method", ["GET", "HEAD"])
def test_probes_follow_the_engine(site, method):
    def statuses():
        return [site.request(method, path).status for path in ("/-/healthy", "/-/ready")]

    assert statuses() == [200, 503]
    site.view.snapshot = object()
    assert statuses() == [200, 200]
    site.view.moving = False
    assert statuses() == [503, 200]


def test_before_the_first_evaluation_it_says_so_and_exports_no_verdict(site):
    page, api = site.get("/"), site.get("/api/v1/overview")
    assert (page.status, api.status) == (503, 503)
    assert b'http-equiv="refresh"' in page.data
    assert "starting" in api.json()["error"]
    metrics = site.metrics()
    assert metrics[sample("pushing")] == 0
    assert sample("evaluation_timestamp_seconds") not in metrics


def test_reloads_and_pushes_show_without_waiting_for_an_evaluation(site):
    assert site.metrics()[sample("config_last_reload_successful")] == 1
    site.view.reload_ok = False
    site.view.alertmanagers = [PushHealth("http://127.0.0.1:9093", 0, 3, None)]
    metrics, url = site.metrics(), "http://127.0.0.1:9093"
    assert metrics[sample("config_last_reload_successful")] == 0
    assert metrics[sample("config_last_reload_success_timestamp_seconds")] == 1.7e9
    assert metrics[sample("pushes_total", alertmanager=url, result="success")] == 0
    assert metrics[sample("pushes_total", alertmanager=url, result="failure")] == 3


def test_a_port_in_use_is_named_and_is_free_again_after_closing(site):
    listen = f"127.0.0.1:{site.server.port}"
    with pytest.raises(CalmonError, match=f"cannot listen on {listen}: address already in use"):
        Server(listen, Shown())
    site.get("/-/healthy")
    site.server.close()
    Server(listen, Shown()).close()


def test_closing_lets_a_request_finish():
    entered, routes = threading.Event(), Blueprint("slow", __name__)

    @routes.get("/slow")
    def slow():
        entered.set()
        threading.Event().wait(0.2)
        return "done"

    with ThreadPoolExecutor() as pool, serving(Shown(), [routes]) as site:
        answer = pool.submit(site.get, "/slow")
        assert entered.wait(30)
        site.server.close()
        assert answer.result().data == b"done"


def test_bodies_may_be_as_large_as_ingest_takes_and_a_huge_one_is_refused_unread():
    routes = Blueprint("sink", __name__)
    routes.post("/sink")(lambda: str(len(request.get_data())))
    size = ingest.MAX_BODY_BYTES + 1
    with serving(Shown(), [routes]) as site:
        assert site.request("POST", "/sink", body=b"x" * size).data == b"%d" % size
        with socket.create_connection(("127.0.0.1", site.server.port), timeout=30) as client:
            head = b"POST /sink HTTP/1.1\r\nHost: calmon\r\nContent-Length: %d\r\n\r\n"
            client.sendall(head % MAX_BODY_BYTES)
            assert b" 413 " in client.recv(100)


def test_clients_that_never_read_occupy_no_worker(monkeypatch):
    monkeypatch.setattr("monitor.serve.server.WORKERS", 2)
    routes = Blueprint("large", __name__)
    routes.get("/large")(lambda: (b"x" * 2**20 for _ in range(30)))
    with serving(Shown(), [routes]) as site:
        clients = [socket.create_connection(("127.0.0.1", site.server.port), 30) for _ in range(3)]
        for client in clients:
            client.sendall(b"GET /large HTTP/1.1\r\nHost: calmon\r\n\r\n")
        try:
            assert all(client.recv(12) == b"HTTP/1.1 200" for client in clients)
            assert site.get("/-/healthy").status == 200
        finally:
            for client in clients:
                client.close()


def test_paths_answer_with_and_without_the_prefix():
    with serving(Shown(), prefix="/ops/calmon/") as site:
        assert site.get("/-/healthy").status == site.get("/ops/calmon/-/healthy").status == 200
        assert site.get("/ops/calmon").headers["Location"] == "/ops/calmon/"
        assert "error" in site.get("/ops/calmon/api/v1/nothing").json()


def test_nothing_can_be_changed_through_it(site):
    for path in ("/", "/metrics", "/api/v1/alerts"):
        assert site.request("POST", path).status == 405


def test_the_runbook_has_every_anchor_that_an_alert_links_to(site):
    page = site.get("/runbook").data.decode()
    for rule in (*DEFAULT_CONDITIONS, *FEED_RULES, "CalibrationCustomRule"):
        assert f'<h2 id="{rule.lower()}">' in page
    assert not re.search(r'href="(?!https:)[^"]*\.md', page)


def test_the_server_loads_no_chart_library_until_a_page_is_asked_for():
    script = "import sys, monitor.serve.server; print({'pygal', 'polars'} & set(sys.modules))"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "set()\n"
