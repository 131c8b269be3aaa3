"""Look at a topic, file or folder about which nothing is known, and recognise its format."""

import os
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from monitor.app.onboarding.envelopes import preset_of
from monitor.app.onboarding.messages import parsed
from monitor.config.kafka import Kafka
from monitor.config.mapping import Mapping
from monitor.decode.decoder import Decoder, Unavailable
from monitor.decode.records import Records
from monitor.errors import CalmonError, InputError
from monitor.sources.files import EventFile
from monitor.sources.files.chunks import Lines, Table
from monitor.sources.files.columns import loose
from monitor.sources.files.examples import Raw
from monitor.sources.folder.listing import list_files

SAMPLE_SIZE = 10_000
MAX_SAMPLED_FILES = 200


@dataclass
class Sample:
    keys: dict[str, Any]
    """The config keys that say where the source is and how it is encoded."""
    records: list[Raw] = field(default_factory=list)
    """Those that parsed as objects."""
    trouble: str = ""
    """Why there are none."""


def is_path(name: str) -> bool:
    """A topic's name has no slash, so `./NAME` always means a path."""
    return os.sep in name or Path(name).exists()


def sample_path(path: Path, config_folder: Path) -> Sample:
    if not path.exists():
        raise InputError(f"there is no file or folder {path}")
    folder = (path if path.is_dir() else path.parent).absolute()
    # A folder that is beside the config moves with it.
    beside = folder.is_relative_to(config_folder.absolute())
    keys = {"folder": str(folder.relative_to(config_folder.absolute()) if beside else folder)}
    if not path.is_dir():
        keys["pattern"] = "".join(f"[{one}]" if one in "*?[" else one for one in path.name)
        return _sample_files(keys, {path: {}})
    try:
        files = list_files(path, None)
    except OSError as error:
        raise InputError(f"cannot list {error.filename}: {error.strerror}") from None
    return _sample_files(
        keys, {path / one.name: one.constants for one in files[:MAX_SAMPLED_FILES]}
    )


def _sample_files(keys: dict[str, Any], files: dict[Path, dict[str, str | None]]) -> Sample:
    rows: list[Raw] = []
    lines: list[Records] = []
    for path, constants in files.items():
        if (room := SAMPLE_SIZE - len(rows) - sum(map(len, lines))) <= 0:
            break
        match _first_chunk(path, constants):
            case Table(frame):
                rows += [Raw(row, in_table=True) for row in frame.head(room).to_dicts()]
            case Lines(values, numbers, last_row):
                lines.append(Lines(values[:room], numbers[:room], last_row).records(stamp=0))
    sample = _unwrapped(keys, lines, {})
    sample.records += rows
    sample.trouble = "it has no rows of CSV, JSON Lines or Parquet"
    return sample


def _first_chunk(path: Path, constants: dict[str, str | None]) -> Table | Lines | None:
    with EventFile(path, constants=constants) as file:
        header = file.columns
        spellings = Counter(map(loose, header))
        names = [name for name in header if loose(name) and spellings[loose(name)] == 1]
        return next(file.chunks(dict.fromkeys([*names, *constants], True)), None)


def sample_messages(kafka: Kafka, topic: str, registry: dict[str, Any] | None) -> Sample:
    from monitor.sources.kafka.sample import sample_topic

    return recognise(topic, sample_topic(kafka, topic, SAMPLE_SIZE).records, registry)


def recognise(topic: str, batches: list[Records], registry: dict[str, Any] | None) -> Sample:
    """Try each encoding that the bytes allow, and keep the first that reads most of them."""
    values = [value for records in batches for value in records.values if value]
    if not values:
        return Sample({"topic": topic}, trouble="it is empty")
    headers = {name for records in batches for found in records.headers() for name in found}
    framed = "__value_schema_id" in headers or 2 * sum(one[0] < 2 for one in values) > len(values)
    encodings: list[dict[str, Any]] = [{"format": "json-schema"} if framed else {}]
    if framed and registry:
        encodings += [{"format": name, "registry": registry} for name in ("avro", "protobuf")]
    if "x-request-id" in headers:
        encodings.append({"preset": "seldon-v2"})
    readings, lacking = [], []
    for encoding in encodings:
        try:
            readings.append(_unwrapped({"topic": topic}, batches, encoding))
        except InputError as error:
            lacking.append(str(error))
        except Unavailable as error:
            raise CalmonError(str(error)) from None
        if 4 * len(readings[-1].records) > len(values):
            break
    best = max(readings, key=lambda reading: len(reading.records))
    if not best.records and framed and not registry:
        lacking.append("its messages name a schema, so give --registry URL")
    if not best.records and lacking:
        raise InputError(f"the topic {topic}: {lacking[0]}")
    best.trouble = "its messages are not JSON objects; set `format` and `schema_file`"
    return best


def _unwrapped(keys: dict[str, Any], batches: list[Records], encoding: dict[str, Any]) -> Sample:
    """The messages that are objects, less the envelope of any system that has a preset."""
    decoder = Decoder("predictions", Mapping.model_validate(encoding))
    found = [raw for records in batches for raw in parsed(decoder, records)]
    objects = [raw for raw in found if isinstance(raw.document, dict)]
    if "preset" not in encoding and (preset := preset_of(objects)):
        return _unwrapped(keys, batches, encoding | {"preset": preset})
    return Sample(keys | encoding, objects)
