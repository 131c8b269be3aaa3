"""The process as an operator meets it: probes, reloads, signals and refusals."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import closing

import pytest
import urllib3

from tests.support.drifting import Calmon
from tests.support.servers.process import wait_until

HTTP_TASK = {"predictions": {"http": True}, "labels": {"http": True}, "settle_after": "1m"}


def configure(daemon, top=None, **keys):
    task = HTTP_TASK | {"windows": ["1h"], "start": "2020-01-01"} | keys
    config = {"http": {"listen": daemon.address}, "evaluate_every": "200ms", "tasks": {"t": task}}
    (daemon.folder / "config.yaml").write_text(json.dumps(config | (top or {}), indent=1))


def post(daemon, stream, events):
    url = f"http://{daemon.address}/api/v1/tasks/t/{stream}"
    reply = urllib3.request("POST", url, body="\n".join(map(json.dumps, events)), timeout=240)
    assert reply.status < 300, reply.data


def send_worked_example(daemon):
    at = time.time() - 1_200
    pairs = enumerate(zip((0.10, 0.90, 0.21, 0.90, 0.50), (0, 1, 0, 1, 0), strict=True))
    rows = [{"id": n, "probability": p, "label": y, "time": at} for n, (p, y) in pairs]
    post(daemon, "predictions", rows)
    post(daemon, "labels", [*rows, {"id": "closing", "label": 0, "time": at + 900}])
    wait_until(lambda: daemon.gauge("samples", window="1h") == 5, 240)


def reload(daemon, successful):
    logged = daemon.log().count('"event": "reload')
    daemon.process.send_signal(signal.SIGHUP)
    wait_until(lambda: daemon.log().count('"event": "reload') > logged)
    assert daemon.gauge("config_last_reload_successful") == successful


def run_again(daemon):
    command = [sys.executable, "-m", "monitor", "run"]
    return subprocess.run(command, cwd=daemon.folder, capture_output=True, text=True, timeout=120)


def test_a_daemons_life():
    daemon = Calmon()
    configure(daemon)
    with daemon:
        assert daemon.get("/-/healthy").status == 200
        send_worked_example(daemon)
        assert daemon.gauge("spiegelhalter_z", window="1h") == pytest.approx(-0.757, abs=5e-4)
        assert daemon.gauge("spiegelhalter_p_value", window="1h") == pytest.approx(0.449, abs=5e-4)

        second = run_again(daemon)
        assert (second.returncode, "another calmon" in second.stderr) == (1, True)

        configure(daemon, windows=["1h", "2h"])
        reload(daemon, successful=True)
        wait_until(lambda: daemon.gauge("samples", window="2h") == 5)

        for faulty, cause in (
            ({"windwos": ["3h"]}, "did you mean `windows`"),
            ({"missing_label": "negative"}, "the state was built with ignore"),
            ({"top": {"state_dir": "elsewhere"}}, "takes a restart"),
        ):
            configure(daemon, **faulty)
            reload(daemon, successful=False)
            assert cause in daemon.log()
            assert daemon.gauge("samples", window="2h") == 5

        process = daemon.process
        daemon.stop()
        assert process.returncode == 0
        assert [json.loads(line) for line in daemon.log().splitlines()][-1]["event"] == "stopped"

        configure(daemon, pane="1m")
        refused = run_again(daemon)
        assert refused.returncode == 2
        assert "tasks.t.pane is 1m, but the state was built with 5m" in refused.stderr
        assert "Traceback" not in refused.stderr

        configure(daemon)
        daemon.start()
        assert daemon.gauge("samples", window="1h") == 5


def test_signals_during_start_up_wait_for_the_daemon():
    with closing(Calmon()) as daemon:
        configure(daemon)
        file = daemon.folder / "config.yaml"
        config = file.read_text()
        file.unlink()
        os.mkfifo(file)
        daemon.launch()
        # The pipe opens only once the process has got as far as reading its config.
        with file.open("w") as pipe:
            for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
                daemon.process.send_signal(number)
            pipe.write(config)
        assert daemon.process.wait(240) == 0
        assert '"event": "stopped"' in daemon.log()


def test_the_demo_shows_one_model_firing_and_one_quiet(tmp_path):
    command = [sys.executable, "-m", "monitor", "demo"]
    shown = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    statuses = {words[0]: words[1] for words in map(str.split, shown.splitlines()) if words[1:]}
    assert (statuses["champion"], statuses["challenger"]) == ("ok", "firing")
    assert str(tmp_path / "calmon-demo.html") in shown
    assert "CalibrationDrift" in (tmp_path / "calmon-demo.html").read_text()
