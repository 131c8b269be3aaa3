import gzip
import io
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import polars as pl
import pytest
from flask import Flask

from monitor.config.load import parse_config
from monitor.config.sources import Source
from monitor.errors import InputError
from monitor.events import SourceKey
from monitor.serve.ingest import ingest_blueprint
from monitor.sources import http

TOKEN = "0123456789abcdef"
OPEN, GUARDED = "/api/v1/tasks/fraud/labels", "/api/v1/tasks/fraud/predictions"
LABEL, PREDICTION = {"id": 1, "label": 1}, {"id": 1, "probability": 0.5}


def parquet_of(row):
    pl.DataFrame([row]).write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


class Endpoint:
    def __init__(self, senders):
        sources = {
            SourceKey("fraud", "labels", "http"): Source(http=True),
            SourceKey("fraud", "predictions", "http"): Source(http={"token": TOKEN}),
        }
        self.arrived, self.senders, self.deliveries = threading.Event(), senders, []
        self.reader = http.HttpReader(sources, {}, self.arrived)
        self.app = Flask(__name__)
        self.app.register_blueprint(ingest_blueprint(lambda: self.reader))

    def send(self, path=OPEN, **request):
        return self.senders.submit(self.app.test_client().post, path, **request)

    def post(self, path=OPEN, **request):
        reply = self.send(path, **request)
        while not reply.done():
            self.deliveries += self.reader.poll()
            self.reader.committed()
            time.sleep(0.002)
        return reply.result()

    def wait_for_request(self):
        assert self.arrived.wait(120)
        self.arrived.clear()


@pytest.fixture
def endpoint():
    with ThreadPoolExecutor(4) as senders:
        endpoint = Endpoint(senders)
        yield endpoint
        if endpoint.reader:
            endpoint.reader.close()


def test_a_request_is_answered_only_by_the_commit_that_holds_it(endpoint):
    reader = endpoint.reader
    first = endpoint.send(json=LABEL)
    endpoint.wait_for_request()
    barrier = reader.barrier("fraud")
    assert (barrier.state(), reader.urgent, reader.health()[0].lag) == ("pending", False, 1)
    assert len(reader.poll()) == 1
    assert (barrier.state(), reader.urgent) == ("reached", True)
    second = endpoint.send(json=LABEL)
    endpoint.wait_for_request()
    assert not first.done()
    reader.committed()
    assert first.result(10).json == {"stored": 1, "skipped": {}, "rejected": {}}
    assert not reader.urgent
    reader.poll()
    reader.close()
    assert second.result(10).status_code == 503


@pytest.mark.parametrize(
    "body",
    [
        '{"id": 1, "label": 1}\n{"id": 2, "label": 0}\n',
        '[{"id": 1, "label": 1}, {"id": 2, "label": 0}]',
        "id;label\n1;yes\n2;no\n",
        gzip.compress(b'{"id": 1, "label": 1}\n{"id": 2, "label": 0}', mtime=0),
    ],
)
def test_bodies_of_each_form_and_the_arrival_time_stands_in(endpoint, body):
    before = time.time()
    assert endpoint.post(data=body).json["stored"] == 2
    events = endpoint.deliveries[0].decoded.events
    assert events.values.tolist() == [1, 0]
    assert before <= events.times[0] / 1e6 <= time.time()


def test_the_reply_tells_which_rows_were_rejected(endpoint):
    reply = endpoint.post(json=[LABEL, {"id": 2}, *[{"id": 3, "label": "private"}] * 150])
    assert (reply.status_code, reply.json["stored"]) == (200, 1)
    assert reply.json["rejected"] == {
        "missing_label": {"count": 1, "rows": [2]},
        "bad_label": {"count": 150, "rows": list(range(3, 103))},
    }
    reply = endpoint.post(json=LABEL | {"time": time.time() + 7200})
    assert (reply.status_code, list(reply.json["rejected"])) == (422, ["future_time"])
    assert len(endpoint.deliveries) == 2


def test_a_clock_that_was_set_back_costs_no_event(endpoint, monkeypatch):
    true_time = time.time()
    monkeypatch.setattr("monitor.times.now", lambda: int((time.time() - 7200) * 1e6))
    reply = endpoint.post(json=LABEL | {"time": true_time})
    assert (reply.status_code, reply.json["stored"]) == (200, 1)


@pytest.mark.parametrize(
    ("request_", "status"),
    [
        ({"path": "/api/v1/tasks/other/labels", "json": LABEL}, 404),
        ({"json": LABEL, "environ_base": {"REMOTE_ADDR": "192.0.2.1"}}, 403),
        ({"json": LABEL, "headers": {"Origin": "https://example.com"}}, 403),
        ({"path": GUARDED, "json": PREDICTION}, 401),
        ({"path": GUARDED, "headers": {"Authorization": f"Bearer {TOKEN}x"}}, 401),
        ({"path": GUARDED, "headers": {"Authorization": "Bearer é"}}, 401),
        ({"path": GUARDED, "headers": {"Authorization": f"Basic {TOKEN}"}}, 401),
        ({"data": json.dumps([LABEL] * 2)[:-3]}, 400),
        ({"data": "private"}, 400),
        ({"data": parquet_of(LABEL)}, 400),
        ({"data": b" " * (http.MAX_BODY_BYTES + 1)}, 413),
        ({"data": gzip.compress(b"{" + b" " * 2 * http.MAX_BODY_BYTES, 1, mtime=0)}, 413),
    ],
)
def test_a_refused_request_stores_nothing(endpoint, request_, status):
    reply = endpoint.post(**request_)
    assert reply.status_code == status
    assert "private" not in reply.json["error"]
    assert endpoint.deliveries == []


def test_the_token_admits_other_machines(endpoint):
    request = {"headers": {"Authorization": f"bearer {TOKEN}"}, "json": PREDICTION}
    reply = endpoint.post(GUARDED, environ_base={"REMOTE_ADDR": "192.0.2.1"}, **request)
    assert reply.json["stored"] == 1


def test_the_endpoint_is_off_unless_configured(endpoint):
    endpoint.reader = None
    assert endpoint.send(json=LABEL).result(10).status_code == 404


def test_a_daemon_that_is_starting_asks_for_the_events_again():
    app = Flask(__name__)
    app.register_blueprint(ingest_blueprint(Mock(side_effect=http.BusyError("starting"))))
    assert app.test_client().post(OPEN, json=LABEL).status_code == 503


@pytest.mark.parametrize(("limit", "value"), [("MAX_REQUESTS", 1), ("MAX_BACKLOG_BYTES", 30)])
def test_the_backlog_is_bounded(endpoint, monkeypatch, limit, value):
    monkeypatch.setattr(http, limit, value)
    first = endpoint.send(json=LABEL)
    endpoint.wait_for_request()
    refused = endpoint.send(json=LABEL).result(10)
    assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
    assert len(endpoint.reader.poll()) == 1
    endpoint.reader.committed()
    assert first.result(10).status_code == 200
    assert endpoint.post(json=LABEL).status_code == 200


def test_a_request_that_times_out_unread_is_withdrawn(endpoint, monkeypatch):
    monkeypatch.setattr(http, "DURABLE_WITHIN_SECONDS", 0.01)
    assert endpoint.send(json=LABEL).result(120).status_code == 503
    assert endpoint.reader.poll() == []


def config(labels, top=""):
    task = f"{{predictions: {{topic: p}}, labels: {labels}, settle_after: 1d}}"
    return parse_config(f"{top}\ntasks: {{fraud: {task}}}")


@pytest.mark.parametrize(
    ("labels", "top", "message"),
    [
        ("{http: true}", "http: {listen: ':9470'}", "`http.listen` is not loopback"),
        ("{http: true}", "http: {external_url: 'https://a.example'}", "`http.external_url` is"),
        ("{http: {token: short}}", "", "at least 16"),
        ("{http: false}", "", "exactly one of `topic`, `folder` and `http`"),
        ("{topic: a, folder: b}", "", "not `topic` and `folder`"),
        ("{topic: 'a, b'}", "", "give a list of sources"),
        ("{topic: a, quiet_for: 1s}", "", "`quiet_for` applies only to a source with a `folder`"),
        ("{topic: a, fields: {id: null}}", "", "`fields.id` is needed"),
    ],
)
def test_a_source_that_is_unclear_or_exposed_is_refused(labels, top, message):
    with pytest.raises(InputError, match=message):
        config(labels, top)


def test_a_token_allows_any_address():
    loaded = config(f"{{http: {{token: {TOKEN}}}}}", "http: {listen: ':9470'}")
    assert [source.kind for source in loaded.sources.values()] == ["kafka", "http"]
    assert TOKEN not in repr(loaded)
