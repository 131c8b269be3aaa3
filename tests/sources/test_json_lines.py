"""Lines are found in bulk, yet just as Python finds them."""

import json
import random

from monitor.config.mapping import Mapping
from tests.support.feeds import read_events


def test_rows_are_numbered_as_splitlines_numbers_them(tmp_path):
    rng = random.Random(1)
    record = json.dumps({"id": "a", "label": 1, "time": 1_773_129_600}).encode()
    parts = [record, b"  " + record, record + b"\t", b"", b" ", b"\x0b\x0c"] * 50 + [b"\x00", b"{"]
    for round_ in range(5):
        text = record + b"".join(
            rng.choice([b"\n", b"\r", b"\r\n"]) + rng.choice(parts) for _ in range(1000)
        )
        (path := tmp_path / f"{round_}.jsonl").write_bytes(text)
        (decoded,) = read_events(path, "labels", Mapping())
        lines = list(enumerate(text.splitlines(), 1))
        assert decoded.events.offsets.tolist() == [row for row, line in lines if record in line]
        assert decoded.rejected["undecodable"].tolist() == [
            row for row, line in lines if line.strip() and record not in line
        ]
