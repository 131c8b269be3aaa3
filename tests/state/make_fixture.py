"""Write the fixture of a new state format: `python -m tests.state.make_fixture`.

A fixture is never made again, since its purpose is to outlive the code that wrote it.
"""

import json
import tempfile
from pathlib import Path

from monitor.app import upkeep
from monitor.state.database import FORMAT
from monitor.times import DAY, SECOND
from tests.support.faults.traffic import Batch, Traffic
from tests.support.simulation import Simulation

START = 20_454 * DAY // SECOND
TASK = {"settle_after": "10m", "windows": ["1h"], "start": "2026-01-01T00:00:00Z"}


def deliver(simulation, events):
    """`events` are as the traffic's JSON has them."""
    for kind in ("probability", "label"):
        own = [event for event in events if kind in event]
        column = {key: [event.get(key) for event in own] for key in ("id", "model", "country")}
        rows = column["id"], [x["time"] * SECOND for x in own], [x[kind] for x in own]
        if own and kind == "label":
            simulation.label(*rows)
        elif own:
            segments = {"country": column["country"]}
            simulation.predict(*rows, models=column["model"], segments=segments)


def expected(records):
    """Each series' rows, positives and Brier score in the window `all`, by the batch rule."""
    batch, rows = Batch(records), {}
    settled = (batch.newest_label - 600) // 300 * 300
    for (start, *series), pane in batch.rows.items():
        if START <= start < settled:
            rows.setdefault(" ".join(series), []).extend(x for x in pane if x[1] is not None)
    return {
        series: [len(own), sum(y for _, y in own), sum((y - p) ** 2 for p, y in own) / len(own)]
        for series, own in sorted(rows.items())
    }


def main():
    target = Path(__file__).with_name(f"format-{FORMAT}")
    target.mkdir()
    traffic, records = Traffic(1, START, ids_per_minute=4), []
    with tempfile.TemporaryDirectory() as folder:
        simulation = Simulation(Path(folder), START * SECOND, **TASK)
        for _ in range(9):
            arrived = [one for _ in range(10) for one in traffic.minute() if one.event]
            simulation.now = traffic.now * SECOND
            deliver(simulation, [one.event for one in arrived])
            simulation.evaluate()
            records += arrived
        firing = sorted({(one.rule, one.model) for one in simulation.task().alerts})
        upkeep.backup(Path(folder), target / "state")
        simulation.close()
    # These label stored predictions, and repeat stored events.
    later = [one for _ in range(20) for one in traffic.minute() if one.event] + records[:30]
    facts = {
        "now": simulation.now,
        "firing": firing,
        "sums": expected(records),
        "later_now": traffic.now * SECOND,
        "later_sums": expected(records + later),
        "later_events": [one.event for one in later],
    }
    (target / "expected.json").write_text(json.dumps(facts) + "\n")


if __name__ == "__main__":
    main()
