"""Whether one source's records are understood."""

from collections.abc import Iterator

from monitor.app.onboarding.notes import Level, Note, share
from monitor.app.onboarding.scan import Scan
from monitor.phrases import counted
from monitor.sources.files.event_file import MAX_REJECTED_SHARE

SHOWN_FAULTS = 5


def source_notes(scan: Scan) -> Iterator[Note]:
    for fault in scan.file_faults[:SHOWN_FAULTS]:
        yield Note("error", fault)
    if len(scan.file_faults) > SHOWN_FAULTS:
        yield Note("error", f"{len(scan.file_faults) - SHOWN_FAULTS:,} more cannot be read")
    if not scan.outcomes:
        if not scan.file_faults:
            yield Note("warning", "it holds nothing to read yet, so its mapping is untested")
        return
    yield _extent(scan)
    for event in scan.shown:
        yield Note("detail", "  ".join(f"{name}={_shown(name, event[name])}" for name in event))
    if scan.skipped:
        reasons = ", ".join(f"{count:,} {why}" for why, count in scan.skipped.most_common())
        yield Note("ok" if scan.events else "warning", f"skipped: {reasons}")
    too_many = scan.rejected.total() > MAX_REJECTED_SHARE * scan.outcomes
    level: Level = "error" if too_many else "warning"
    for reason, count in scan.rejected.most_common():
        rejected = f"{count:,} rejected as {reason} ({share(count, scan.outcomes)})"
        yield Note(level, f"{rejected}, {scan.explanations[reason]}")


def _extent(scan: Scan) -> Note:
    whole = counted(scan.size, "file" if scan.source.folder else "record")
    events = counted(scan.events, scan.stream.removesuffix("s"))
    if scan.complete:
        text = f"read {whole}: {events}"
    else:
        text = f"read the oldest part of {whole}: {events}. A larger --seconds reads on"
    # Labels may all be undecided as yet, but a filter that passes nothing is a mistake.
    useless = not scan.events and not scan.rejected and scan.skipped.keys() <= {"filtered", "empty"}
    return Note("error" if useless else "ok", text)


def _shown(name: str, value: str | float) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    return value if name == "time" else repr(value[:60])
