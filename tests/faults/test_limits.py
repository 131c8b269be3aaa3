"""docs/limits.md states the limits that the code has."""

import json
from pathlib import Path

from monitor.config import load, mapping
from monitor.config.task import Task
from monitor.decode import reasons, registry
from monitor.decode.decoder import Decoder
from monitor.engine import alert_log
from monitor.join import catalog, resolve
from monitor.report import result
from monitor.sources import future, http
from monitor.sources.files import content, json_values
from monitor.sources.folder import listing
from monitor.sources.kafka import compression
from monitor.times import parse_duration
from tests.support.decoding import records_of

NESTING = "JSON nesting"
IN_CODE = {
    "A record": reasons.MAX_RECORD_BYTES,
    "Events in a record": reasons.MAX_EVENTS_PER_RECORD,
    "An id, or any other mapped value": reasons.MAX_TEXT_BYTES,
    "A model's name or a segment's value": mapping.MAX_NAME_LENGTH,
    "An event's lead on the system clock": future.MOST_AHEAD,
    "Stored events with one id": resolve.MAX_EVENTS_PER_ID,
    "Series in a task, unless `max_series` is set": Task.model_fields["max_series"].default,
    "Combinations of a model and its segment values": catalog.MAX_CELLS,
    "Models on one id that are compared": resolve.MAX_PAIRED_MODELS,
    "Pairs of models that are compared": catalog.MAX_PAIRS,
    "A Kafka batch, unpacked": compression.MAX_BATCH_BYTES,
    "An HTTP body, unpacked": http.MAX_BODY_BYTES,
    "HTTP requests that await a commit": http.MAX_REQUESTS,
    "Their bodies together": http.MAX_BACKLOG_BYTES,
    "A row of a file": content.MAX_ROW_BYTES,
    "A JSON file that is one document": json_values.MAX_DOCUMENT_BYTES,
    "Files in a watched folder": listing.MAX_FILES,
    "A schema registry's answer": registry._MAX_ANSWER_BYTES,
    "Models, segments and periods in a report": result.MOST_RESULTS,
    "The config file": load.MAX_BYTES,
    "The age of an ended alert": alert_log.KEPT_FOR,
}


def stated():
    text = (Path(__file__).parents[2] / "docs" / "limits.md").read_text()
    table = text.split("## Stated limits")[1].split("\n## ")[0]
    rows = [line.split(" | ") for line in table.splitlines() if line.startswith("| ")]
    return {what.removeprefix("| "): amount(limit) for what, limit, _ in rows[1:]}


def amount(text):
    number, _, unit = text.replace(",", "").partition(" ")
    return int(number) << 20 * (unit == "MiB") if number.isdigit() else parse_duration(number)


def test_the_table_agrees_with_the_code():
    limits = stated()
    del limits[NESTING]
    assert limits == IN_CODE


def test_the_stated_nesting_is_read():
    inner = stated()[NESTING] - 1
    record = {"id": 1, "label": 1, "extra": json.loads("[" * inner + "]" * inner)}
    decoded = Decoder("labels", mapping.Mapping()).decode(records_of([json.dumps(record).encode()]))
    assert len(decoded.events) == 1
