"""Where a report's columns are in its files, and what to say when they do not fit."""

from collections.abc import Callable, Sequence
from collections.abc import Mapping as Settings
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from monitor.config.mapping import Mapping
from monitor.errors import InputError
from monitor.events import Stream
from monitor.report.gather import check_counts
from monitor.report.result import RowCounts
from monitor.sources.files import ChunkDecoder, EventFile
from monitor.sources.files.columns import loose

FLAGS = {
    "date_order": "--date-order day_first or --date-order month_first",
    "label_values": "--positive WORD and --negative WORD, or --pending WORD to skip it",
    "probability_scale": "--probability-scale 100",
    "time_format": "--time-format with a strptime pattern, such as %Y%m%d",
    "time_unit": "--time-unit s, ms, us or ns",
}

Warn = Callable[[str], None]


@dataclass(frozen=True, slots=True)
class Layout:
    """Where things are in the files. An unset column has its default name, or is not read."""

    probabilities: tuple[str, ...]
    label: str
    model: str | None
    time: str | None
    timed: bool
    """Times are needed, so the column must be there."""
    cluster: tuple[str, ...]
    segments: tuple[str, ...]
    id: tuple[str, ...]
    label_id: tuple[str, ...]
    label_time: str | None
    missing_is_negative: bool
    settings: Settings[str, Any]
    """Further keys of `Mapping`, which say how to read values."""

    def decoder(self, stream: Stream, **fields: str | tuple[str, ...] | None) -> ChunkDecoder:
        segments = self.segments if stream == "predictions" else ()
        try:
            mapping = Mapping.model_validate(
                {**self.settings, "fields": fields, "segments": segments}
            )
        except ValidationError as error:
            fault = error.errors()[0]
            option = str(fault["loc"][-1] if fault["loc"] else "segment").replace("_", "-")
            option = option.replace("label-values", "positive and --negative")
            # What follows a semicolon is advice on the config file.
            problem = fault["msg"].removeprefix("Value error, ").partition(";")[0]
            raise InputError(f"--{option}: {problem}") from None
        return ChunkDecoder(stream, mapping)

    def prediction_decoders(
        self, file: EventFile, id_: tuple[str, ...] | None
    ) -> list[ChunkDecoder]:
        fields: dict[str, Any] = {"id": id_, "cluster": self.cluster or None}
        if self.model or not (file.format == "json" or has_column(file, "model")):
            fields["model"] = self.model
        # The join uses a default time column if there is one. Otherwise times go unread.
        if self.timed or not id_:
            fields["time"] = (self.time or "time") if self.timed else None
        return [
            self.decoder("predictions", probability=column, **fields)
            for column in self.probabilities
        ]


def has_column(file: EventFile, column: str) -> bool:
    return loose(column) in map(loose, file.columns)


def require_columns(file: EventFile, layout: Layout, *, with_label: bool) -> None:
    """Where a default name is not there, say which option names the column."""
    defaults = {"probability": layout.probabilities == ("probability",)}
    defaults["label"] = with_label and layout.label == "label"
    defaults["time"] = layout.timed and not layout.time
    absent = [name for name, needed in defaults.items() if needed and not has_column(file, name)]
    if absent and file.columns:
        listed = ", ".join(repr(name[:60]) for name in file.columns[:30])
        raise InputError(
            f"{file.name}: there is no column {' or '.join(f'`{name}`' for name in absent)}; "
            f"give {' '.join(f'--{name} COLUMN' for name in absent)}. Its columns are: {listed}"
            f"{', ...' if len(file.columns) > 30 else '.'}"
        )


def check_file(file: EventFile, counts: RowCounts, column: str | None = None) -> None:
    subject = f"`{column}` in {file.name}" if column else file.name
    check_counts(counts, subject, lambda reason: file.explain(reason, FLAGS))


def warn_of_rejects(file: EventFile, counts: Sequence[RowCounts], warn: Warn) -> None:
    for reason in sorted({reason for own in counts for reason in own.rejected}):
        warn(f"{file.name}: some rows were rejected as {reason}: {file.explain(reason, FLAGS)}")
