"""The real Alertmanager, and a scripted server for what it will not do on request."""

import json
import ssl
import subprocess
import threading
import time
from contextlib import ExitStack
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from structlog.testing import capture_logs

from monitor import times
from monitor.alerts.alert import Alert
from monitor.alerts.push import Pusher
from monitor.config.alerts import Alertmanager
from monitor.times import DAY, HOUR, MINUTE
from tests.support.evidence import Court, exact_rows, sums_of
from tests.support.servers.process import wait_until


def alert_for(model="v1", age=MINUTE):
    text = {"description": "Off.", "dashboard_url": "http://calmon.example/model"}
    return Alert("CalibrationZ", "fraud", model, "all", "warning", times.now() - age, text)


def ended(alert):
    return alert.resolved(times.now(), "recovered")


class Scripted(ThreadingHTTPServer):
    def __init__(self, context=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.status, self.requests, self.answering = 200, [], threading.Event()
        self.answering.set()
        self.url = f"{'https' if context else 'http'}://127.0.0.1:{self.server_port}"
        if context:
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.answering.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A client that gave up waiting is part of the script."""

    def models(self, status=200):
        accepted = [body for _, body, answer in list(self.requests) if answer == status]
        return [alert["labels"]["model"] for body in accepted for alert in body]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = self.server.status
        self.server.requests.append((self, body, status))
        self.server.answering.wait()
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def scripted():
    with Scripted() as server:
        yield server


@pytest.fixture
def pusher_to():
    def make(*urls, resend_seconds=0.2, timeout_seconds=10, **settings):
        config = Alertmanager(urls=urls, **settings)
        pusher = Pusher(config, resend_seconds=resend_seconds, timeout_seconds=timeout_seconds)
        stack.callback(pusher.close)
        return pusher

    with ExitStack() as stack:
        yield make


def after_rounds(pusher, count):
    wanted = pusher.health()[0].successes + count
    wait_until(lambda: pusher.health()[0].successes >= wanted, 30)


def test_a_judged_alert_reaches_the_webhook_firing_and_then_resolved(alertmanager, pusher_to):
    name = 'v"1\n{{ .x }} é'
    court = Court("alerts: [{name: Z too high, when: {abs_z: {above: 3}}}]", [(name, "all")])
    court.now = times.now() - 3 * HOUR
    pusher = pusher_to(alertmanager.url, resend_seconds=60)
    (alert,) = court.judge(sums_of(*exact_rows((0.2, 500, 200)))).firing
    pusher.publish([alert], [])

    delivered = alertmanager.webhook.wait_for("firing")
    assert delivered["labels"] == {
        "alertname": "Z too high",
        "task": "fraud",
        "model": name,
        "segment": "all",
        "severity": "warning",
    }
    assert delivered["annotations"] == alert.annotations
    ends = times.from_datetime(datetime.fromisoformat(alertmanager.alerts()[0]["endsAt"]))
    assert ends == pytest.approx(times.now() + DAY, abs=5 * MINUTE)

    pusher.publish([], court.judge(sums_of(*exact_rows((0.2, 500, 100)))).changed)
    assert alertmanager.webhook.wait_for("resolved")["annotations"]["resolution"] == "recovered"


def test_an_outage_of_alertmanager_loses_neither_a_firing_nor_a_resolve(alertmanager, pusher_to):
    pusher = pusher_to(alertmanager.url)
    lasting, passing = alert_for("lasting"), alert_for("passing")
    pusher.publish([lasting, passing], [])
    alertmanager.webhook.wait_for("firing", model="passing")
    after_rounds(pusher, 2)

    alertmanager.stop()
    pusher.publish([lasting], [ended(passing)])
    wait_until(lambda: pusher.health()[0].failures >= 7, 30)
    alertmanager.start()
    alertmanager.webhook.wait_for("resolved", model="passing")
    assert [alert["labels"]["model"] for alert in alertmanager.alerts()] == ["lasting"]

    alertmanager.restart()
    assert wait_until(alertmanager.alerts, 30)[0]["labels"]["model"] == "lasting"


def test_an_old_resolve_and_a_closing_daemon_end_nothing(alertmanager, pusher_to):
    pusher = pusher_to(alertmanager.url)
    pusher.publish([alert_for(age=0), alert_for("")], [ended(alert_for(age=HOUR))])
    after_rounds(pusher, 3)
    pusher.close()
    assert {alert["labels"].get("model") for alert in alertmanager.alerts()} == {"v1", None}
    assert alertmanager.webhook.received("resolved") == []


def test_times_from_before_the_clock_stepped_back_still_fire_and_resolve(alertmanager, pusher_to):
    pusher, alert = pusher_to(alertmanager.url), alert_for(age=-3 * DAY)
    pusher.publish([alert], [])
    alertmanager.webhook.wait_for("firing")
    pusher.publish([], [ended(alert)])
    alertmanager.webhook.wait_for("resolved")
    assert pusher.health()[0].failures == 0


def test_a_resolve_holds_though_the_clock_is_ahead_of_alertmanagers(
    alertmanager, pusher_to, monkeypatch
):
    true_now = times.now
    monkeypatch.setattr(times, "now", lambda: true_now() + HOUR)
    pusher, alert = pusher_to(alertmanager.url, resend_seconds=600), alert_for()
    pusher.publish([], [])
    wait_until(lambda: pusher.health()[0].successes, 30)
    pusher.publish([alert], [])
    wait_until(alertmanager.alerts, 30)
    pusher.publish([], [ended(alert)])
    wait_until(lambda: not alertmanager.alerts(), 10)


def test_an_alert_that_alertmanager_answers_400_to_blocks_no_other(alertmanager, pusher_to):
    invalid = Alert("CalibrationZ", "fraud", "bad", "all", "warning", 0, {"no.dots": "x"})
    pusher = pusher_to(alertmanager.url)
    with capture_logs() as logs:
        pusher.publish([invalid, *(alert_for(f"m{k}") for k in range(250))], [])
        wait_until(lambda: pusher.health()[0].failures >= 2, 30)
    assert len(alertmanager.alerts()) == 250
    assert [entry["cause"] for entry in logs] == ["it answered 400"]


def test_a_hung_alertmanager_holds_up_nothing(alertmanager, scripted, pusher_to):
    scripted.answering.clear()
    pusher = pusher_to(scripted.url, alertmanager.url, timeout_seconds=500)
    pusher.publish([], [])
    wait_until(lambda: scripted.requests, 30)
    pusher.publish([alert_for()], [])
    alertmanager.webhook.wait_for("firing")
    pusher.close()
    hung, sound = pusher.health()
    assert (hung.successes, hung.failures, hung.last_success) == (0, 0, None)
    assert sound.last_success is not None


def test_a_slow_answer_times_out_and_is_retried(scripted, pusher_to):
    scripted.answering.clear()
    pusher = pusher_to(scripted.url, timeout_seconds=0.3)
    pusher.publish([alert_for()], [])
    wait_until(lambda: pusher.health()[0].failures, 30)
    scripted.answering.set()
    after_rounds(pusher, 1)
    assert scripted.models().count("v1") >= 2


@pytest.mark.parametrize("status", [307, 400, 401, 503])
def test_a_resolve_is_retried_until_accepted_and_then_let_go(scripted, pusher_to, status):
    scripted.status = status
    pusher = pusher_to(scripted.url, resend_seconds=0.02)
    pusher.publish([alert_for("firing")], [ended(alert_for("over"))])
    wait_until(lambda: scripted.models(status).count("over") > 6, 30)
    scripted.status = 200
    after_rounds(pusher, 9)
    assert scripted.models().count("over") == 5
    assert scripted.models().count("firing") >= 9
    assert {request.path for request, _, _ in scripted.requests} == {"/api/v2/alerts"}


def test_only_news_is_sent_between_resends_and_closing_sends_the_last(scripted, pusher_to):
    pusher, first = pusher_to(scripted.url, resend_seconds=500), alert_for("first")
    pusher.publish([first], [])
    wait_until(scripted.models, 30)
    for _ in range(100):
        pusher.publish([first], [])
    pusher.publish([first, alert_for("second")], [])
    pusher.close()
    assert wait_until(lambda: scripted.models()[1:], 30) == ["second"]


@pytest.mark.parametrize(
    ("settings", "header"),
    [
        ({"username": "Aladdin", "password": "open sesame"}, "Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ=="),
        ({"bearer_token": "s3cret"}, "Bearer s3cret"),
    ],
)
def test_credentials_and_a_path_prefix_are_used(scripted, pusher_to, settings, header):
    pusher_to(f"{scripted.url}/am/", **settings).publish([], [])
    request, body, _ = wait_until(lambda: scripted.requests, 30)[0]
    assert (request.path, request.headers["Authorization"]) == ("/am/api/v2/alerts", header)
    assert body == []


def test_an_unusable_token_is_reported_without_being_shown(scripted, pusher_to):
    with capture_logs() as logs:
        pusher_to(scripted.url, bearer_token="s3cret\nmore").publish([], [])
        wait_until(lambda: logs, 30)
    assert "credentials" in logs[0]["cause"]
    assert "s3cret" not in str(logs)


def test_mutual_tls_works_and_an_unknown_certificate_is_refused(tmp_path, pusher_to):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", cert, "-keyout", key]
    subprocess.run([*request.split(), *names], check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=cert)
    context.load_cert_chain(cert, key)
    context.verify_mode = ssl.CERT_REQUIRED
    own = {"cert_file": cert, "key_file": key}
    with Scripted(context) as server, capture_logs() as logs:
        wary = pusher_to(server.url, tls=own)
        trusting = pusher_to(server.url, tls={"ca_file": cert, **own})
        wary.publish([alert_for("untrusted")], [])
        assert "certificate verify failed" in wait_until(lambda: logs, 30)[0]["cause"]
        trusting.publish([alert_for("trusted")], [])
        assert set(wait_until(server.models, 30)) == {"trusted"}
        wary.close()
        trusting.close()


def test_what_has_expired_is_not_sent(scripted):
    with ExitStack() as stack:
        pusher = Pusher(Alertmanager(urls=(scripted.url,)), resend_seconds=0.01)
        stack.callback(pusher.close)
        pusher.publish([alert_for("old")], [], expires=time.monotonic())
        time.sleep(0.2)
        pusher.publish([alert_for("new")], [], expires=time.monotonic() + 600)
        wait_until(scripted.models)
    assert set(scripted.models()) == {"new"}
