"""A task's progress, which is the total of what the partitions and the inputs report."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from monitor.engine.progress import RECENT_REJECTS, Progress, SourceProgress
from monitor.fleet.entries import INPUT, TALLY
from monitor.fleet.ledger import Checkpoint
from monitor.fleet.mirror import Mirror


def progress_of(task: str, mirror: Mirror, cuts: Mapping[int, int]) -> Progress:
    return _total(
        part for writer, cut in cuts.items() for part in _parts(task, mirror, writer, cut)
    )


def _parts(task: str, mirror: Mirror, writer: int, cut: int) -> Iterator[Progress]:
    for key in mirror.keys(writer, task):
        if key.kind == TALLY and (tally := mirror.load(writer, key, Progress, cut)):
            yield tally
        elif key.kind.startswith(INPUT) and (one := mirror.load(writer, key, Checkpoint, cut)):
            yield one.progress


def _total(parts: Iterable[Progress]) -> Progress:
    whole = Progress()
    for part in parts:
        for stream, outcomes in part.outcomes.items():
            for outcome, count in outcomes.items():
                whole.count(stream, outcome, count)
        for stream, sources in part.sources.items():
            known = whole.sources.setdefault(stream, {})
            for name, source in sources.items():
                _add_source(known.setdefault(name, SourceProgress()), source)
        whole.note_join(part.conflicts, part.shortest_delay)
        whole.series_overflow += part.series_overflow
        whole.losses += part.losses
        whole.recent_rejects += part.recent_rejects
    whole.losses.sort()
    whole.recent_rejects = whole.recent_rejects[-RECENT_REJECTS:]
    return whole


def _add_source(whole: SourceProgress, part: SourceProgress) -> None:
    if part.newest is not None and part.oldest is not None:
        whole.newest = part.newest if whole.newest is None else max(whole.newest, part.newest)
        whole.oldest = part.oldest if whole.oldest is None else min(whole.oldest, part.oldest)
    whole.rejects = dict(Counter(whole.rejects) + Counter(part.rejects))
    whole.losses += part.losses
    whole.lost_records += part.lost_records
    whole.oldest_by_truncated_partition |= part.oldest_by_truncated_partition
