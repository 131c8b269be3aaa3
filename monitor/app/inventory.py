"""What a state holds, for `calmon state show`."""

from pathlib import Path
from typing import Any

import msgspec

from monitor.engine import alert_log, assessor, progress, settings
from monitor.errors import InputError
from monitor.events import OUTCOMES, STREAMS
from monitor.join.catalog import Catalog
from monitor.state import layout
from monitor.state.database import FORMAT, reading, storage_faults
from monitor.state.directory import run_files, used_bytes
from monitor.state.entries import Shelf, check_complete, task_names
from monitor.times import duration_text, iso


def inventory(path: Path) -> dict[str, Any]:
    with storage_faults(path):
        if not layout.holds_state(path):
            raise InputError(f"there is no state in {path}")
        marked = layout.marked_commit(path)
    with reading(path) as database:
        layout.check_current(database, marked)
        check_complete(database)
        shelves = [Shelf(database, task) for task in task_names(database)]
        return {
            "directory": str(path),
            "format": FORMAT,
            "commit": database.read_seal().commit,
            "bytes": used_bytes(path),
            "set_aside": sorted(map(str, path.glob(f"{layout.SET_ASIDE}/*"))),
            "tasks": {shelf.task: task for shelf in shelves if (task := _task(shelf))},
        }


def _task(shelf: Shelf) -> dict[str, Any] | None:
    recorded = shelf.load(settings.KIND, settings.Settings)
    if recorded is None:
        return None
    memory = shelf.load(assessor.KIND, assessor.Memory) or assessor.Memory()
    outcomes = (shelf.load(progress.KIND, progress.Progress) or progress.Progress()).outcomes
    instants = {
        "start": memory.coverage.start,
        "clock": memory.clock.value,
        "settled_until": memory.coverage.settled_until,
        "frontier": memory.clock.frontier,
    }
    return {
        "pane": duration_text(recorded.pane),
        "horizon": duration_text(recorded.horizon),
        "missing_label": recorded.missing_label,
        **{name: None if at is None else iso(at) for name, at in instants.items()},
        "series": len(Catalog(shelf).series),
        "stored_events": sum(file.rows for file in run_files(shelf)),
        "alerts_firing": sum(alert.ended is None for alert in alert_log.read(shelf)),
        "events": {
            stream: {outcome: outcomes.get(stream, {}).get(outcome, 0) for outcome in OUTCOMES}
            for stream in STREAMS
        },
        "offsets": _offsets(shelf),
    }


def _offsets(shelf: Shelf) -> list[dict[str, Any]]:
    """The next offset to read from each partition of each topic."""
    topics = []
    for kind in shelf.kinds():
        match kind.split(" ", 3):
            case ["position", stream, "kafka", topic]:
                saved = msgspec.json.decode(shelf.read(kind) or b"{}")
                offsets = {number: saved[number]["offset"] for number in sorted(saved, key=int)}
                topics.append({"stream": stream, "topic": topic, "partitions": offsets})
    return topics


def inventory_text(document: dict[str, Any]) -> str:
    size = f"{document['bytes'] / 2**20:,.1f} MiB"
    lines = [
        f"{document['directory']}: format {document['format']}, "
        f"commit {document['commit']:,}, {size}"
    ]
    lines += [f"Set aside, and yours to delete: {path}" for path in document["set_aside"]]
    for name, task in document["tasks"].items():
        rows = [
            (key.replace("_", " "), _value_text(value))
            for key, value in task.items()
            if key not in ("events", "offsets")
        ]
        for stream, outcomes in task["events"].items():
            rows.append((stream, ", ".join(f"{n:,} {what}" for what, n in outcomes.items())))
        for one in task["offsets"]:
            offsets = " ".join(f"{number}:{at}" for number, at in one["partitions"].items())
            rows.append(("next offsets", f"{one['topic']} ({one['stream']}) {offsets}"))
        lines += ["", f"Task {name}", *(f"  {key:<15}{value}" for key, value in rows)]
    return "\n".join(lines)


def _value_text(value: str | int | None) -> str:
    return "none yet" if value is None else value if isinstance(value, str) else f"{value:,}"
