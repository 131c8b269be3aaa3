"""Play ten simulated days at speed, then go on in real time and say what there is to see."""

import textwrap
import webbrowser
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from urllib.parse import urlencode

from monitor import times
from monitor.app.daemon import Daemon
from monitor.app.demo.traffic import DRIFTING, HEALTHY, TASK, Traffic
from monitor.app.pipeline import Pipeline
from monitor.app.readers import Readers
from monitor.app.replay.playback import play
from monitor.config.root import Config
from monitor.engine.engine import Engine
from monitor.engine.snapshot import Snapshot, TaskSnapshot
from monitor.events import Series
from monitor.report.text import number_text, table
from monitor.state.directory import State
from monitor.times import DAY, HOUR

_HISTORY, _DRIFTED_FOR = 10 * DAY, 2 * DAY
_SHOWN = ("samples", "spiegelhalter_z", "observed_expected_ratio", "slope", "brier_score")


def show(
    folder: Path, listen: str, say: Callable[[str], None], *, stay: bool, browse: bool
) -> None:
    """Unless it is to `stay`, it leaves the pages as a file and returns."""
    config, now = _config(folder, listen), times.now()
    traffic = Traffic((now - _HISTORY) // HOUR * HOUR, now - _DRIFTED_FOR)
    say(
        f"Simulating 10 days of payments, with labels that come hours later. `{HEALTHY}` is "
        f"sound,\nand `{DRIFTING}` drifted 2 days ago. A first run also compiles calmon's kernels."
    )
    with closing(State(config.state_dir, durable=False)) as state:
        for _ in play(Engine(config, state, now), [traffic], HOUR, now - times.MINUTE):
            pass
    daemon = Daemon(
        config,
        lambda: config,
        lambda config, state, pause: Pipeline(config, state, pause, lambda *_: Readers([traffic])),
    )
    introduced = False

    def introduce(snapshot: Snapshot) -> None:
        nonlocal introduced
        if introduced:
            return
        introduced, daemon.stopping = True, not stay
        say(_verdicts(snapshot.tasks[TASK]))
        if not stay:
            say(f"Open {_save_pages(snapshot, daemon)} to see the pages.")
            say("On a terminal, or with --listen, the demo keeps serving them, and /metrics.")
            return
        url = f"{config.http.url.rpartition(':')[0]}:{daemon.port}"
        page = f"{url}/model?{urlencode({'task': TASK, 'model': DRIFTING, 'segment': 'all'})}"
        say(f"Overview:  {url}/\nThe fault: {page}\nGauges:    {url}/metrics")
        say("Ctrl-C stops the demo.")
        if browse:
            webbrowser.open(f"{url}/")

    daemon.run(introduce)


def _config(folder: Path, listen: str) -> Config:
    task = {
        "predictions": {"topic": "predictions", "fields": {"cluster": "customer"}},
        "labels": {"topic": "labels"},
        "settle_after": "8h",
        "windows": ["1d", "7d"],
        "thresholds": [0.5, 0.8],
    }
    return Config.model_validate(
        {
            "state_dir": folder,
            "http": {"listen": listen},
            "evaluate_every": "2s",
            "tasks": {TASK: task},
        }
    )


def _verdicts(task: TaskSnapshot) -> str:
    values = task.windows["1d"].values
    rows = [["model", "status", "rows in 1d", "Z", "O/E", "slope", "Brier"]]
    for model in (HEALTHY, DRIFTING):
        index = task.series.index(Series(model))
        figures = (number_text(float(values[name][index])) for name in _SHOWN)
        rows.append([model, task.statuses[index], *figures])
    lines = ["", *table(rows, "<<>>>>>"), ""]
    for alert in sorted(task.alerts, key=lambda alert: alert.segment != "all")[:1]:
        lines.append(f"{alert.rule} is firing, one of {len(task.alerts)} alerts:")
        lines += [textwrap.indent(textwrap.fill(alert.annotations["description"], 96), "  "), ""]
    return "\n".join(lines)


def _save_pages(snapshot: Snapshot, daemon: Daemon) -> Path:
    from monitor.report.html import replay_html

    path = Path("calmon-demo.html").resolve()
    path.write_text(replay_html(snapshot, daemon.history), encoding="utf-8")
    return path
