"""A report's rows, from files."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from monitor.errors import InputError
from monitor.report.build import Table
from monitor.report.gather import LabelledRows, Scored, by_model
from monitor.report.layout import (
    Layout,
    Warn,
    check_file,
    has_column,
    require_columns,
    warn_of_rejects,
)
from monitor.report.result import RowCounts
from monitor.sources.files import EventFile


def read_table(path: str, labels_path: str | None, layout: Layout, warn: Warn) -> Table:
    if path == labels_path == "-":
        raise InputError("only one of the two files can be standard input")
    label_counts = None
    with EventFile(path) as file:
        require_columns(file, layout, with_label=not labels_path)
        if labels_path or layout.id:
            from monitor.report.joined import read_joined

            scored, counts, label_counts = read_joined(file, labels_path, layout, warn)
        else:
            scored, counts = _labelled(file, path, layout)
        warn_of_rejects(file, [column.counts for column in scored], warn)
    models, counts_by_model = by_model(scored)
    cluster = ", ".join(layout.cluster) or None
    return Table(models, counts, counts_by_model, label_counts, Path(file.name).name, cluster)


def _labelled(file: EventFile, path: str, layout: Layout) -> tuple[list[Scored], RowCounts]:
    """Read a file whose rows hold their own labels."""
    several = len(layout.probabilities) > 1
    pairable = not several and has_column(file, "id") and path != "-" and Path(path).is_file()
    gathered = LabelledRows(
        len(layout.probabilities), timed=layout.timed, keyed=several or pairable
    )
    labels = layout.decoder("labels", id=None, time=None, label=layout.label)
    for *predictions, outcomes in file.decode([*layout.prediction_decoders(file, None), labels], 0):
        gathered.add(predictions, outcomes)
    for index, column in enumerate(layout.probabilities):
        check_file(file, gathered.counts(index), column if several else None)
    scored = [gathered.pop(index, column) for index, column in enumerate(layout.probabilities)]
    if pairable:
        scored = [_keyed_by_id(scored[0], path, file.row, layout)]
    return scored, gathered.counts()


def _keyed_by_id(scored: Scored, path: str, last_row: int, layout: Layout) -> Scored:
    """Read the ids in a second pass, since only a file with several models needs them."""
    keys = None
    if len(scored.models.values) > 1:
        ids = np.arange(last_row + 1, dtype=np.uint64)  # A row with no id keeps a key of its own.
        with EventFile(path) as file:
            decoder = layout.decoder("labels", id="id", time=None, label=layout.label)
            for (decoded,) in file.decode([decoder], 0):
                if file.row > last_row:
                    ids = np.append(ids, np.arange(len(ids), file.row + 1, dtype=np.uint64))
                ids[decoded.events.offsets] = decoded.events.ids[:, 0]
        keys = ids[scored.rows.keys]
    return scored._replace(rows=replace(scored.rows, keys=keys))
