"""The ways from bytes and objects to columns lose and alter nothing."""

import json
import random
import sys

import msgspec
import numpy as np
import pytest

from monitor.decode.column import Opaque
from monitor.decode.json_parser import JsonParser
from monitor.decode.paths import Shape, getter
from monitor.decode.spans import Spans
from monitor.decode.structs import StructRows, routes_of

SCALARS = [
    None, True, False, 0, -1, 2**63 - 1, -(2**63), 2**63, 2**64 - 2, -0.0, 0.1, 1e308, 5e-324,
    "", "a", "é", "\0", "語" * 9, "😀", 'a "b"\n', "x" * 1000,
]  # fmt: skip
# More than ten fields, since Python orders slots by name.
PATHS = [(f"f{number}",) for number in range(12)] + [("a", "b", "c"), ("a", "list", 2), ("z",)]


def test_spans_are_the_values_they_were_made_of():
    rng = random.Random(1)
    values = [rng.choice([None, b"", b"ab", b"a", b"ab" + rng.randbytes(70)]) for _ in range(300)]
    spans = Spans.of(values)
    assert list(spans) == [spans[row] for row in range(300)] == values
    assert list(spans[7:90]) == values[7:90]
    prefixed = spans[spans.start_with(b"ab")].after(2)
    assert list(prefixed) == [value[2:] for value in values if value and value[:2] == b"ab"]
    text, bounds = spans.joined(b"lead")
    assert [part.tobytes() for part in np.split(text, bounds[:-1])] == [
        value or b"" for value in [b"lead", *values]
    ]


def test_a_glance_gives_the_values_that_the_standard_library_parses():
    rng = random.Random(1)

    def value():
        return rng.choice([*SCALARS, [1], {"a": 1}])

    def document():
        flat = {key: value() for key, *_ in rng.sample(PATHS, 11)}
        return flat | {"a": {"b": {"c": value()}, "list": [value()] * rng.randrange(5)}}

    bodies = [json.dumps(document(), ensure_ascii=row % 2).encode() for row in range(1200)]
    shape = Shape(PATHS)
    columns, unread = JsonParser(shape).glance(Spans.of(bodies))
    assert unread == []
    for path in PATHS:
        expected = [getter(path)(json.loads(body)) for body in bodies]
        expected = [Opaque if isinstance(each, list | dict) else each for each in expected]
        assert repr(columns[shape.leaves.index(path)].to_list()) == repr(expected)


@pytest.mark.parametrize("misfit", [2**64, -(2**63) - 1, "\udc00", "x" * 11])
def test_a_value_that_fits_no_column_is_left_for_the_whole_document(misfit):
    shape, read = Shape([("id",)]), np.ones(3, bool)
    rows = StructRows(routes_of(shape), read, room=12)
    rows.extend([shape.type(value) for value in ("ab", misfit, "cd")])
    assert rows.columns()[0].to_list()[::2] == ["ab", "cd"]
    assert read.tolist() == [True, False, True]


def test_reading_structs_keeps_and_drops_no_reference():
    shape = Shape([("id",)])
    row = msgspec.json.decode(b'{"id":"some text"}', type=shape.type)
    before = sys.getrefcount(row), sys.getrefcount(row.field0)
    rows = StructRows(routes_of(shape), np.ones(1000, bool), room=9000)
    rows.extend([row] * 1000)
    assert rows.columns()[0].to_list() == ["some text"] * 1000
    after = sys.getrefcount(row), sys.getrefcount(row.field0)
    assert after == before
