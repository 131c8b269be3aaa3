import csv
import gzip
import io
import json
import random
import sys
from collections import Counter
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest

from monitor.config.mapping import Mapping
from monitor.decode.ids import hash_ids
from monitor.errors import InputError
from monitor.sources.files import (
    ChunkDecoder,
    EventFile,
    delimited,
    json_values,
    parquet,
)
from tests.support.feeds import read_events

HEADER = "id,model,probability,time\n"
BODY = (
    "a,m1,0.25,2026-01-02T10:00:00Z\nb,m2,0.5,2026-01-02T11:00:00Z\nc,m1,1,2026-01-02T12:00:00Z\n"
)
CLEAN = HEADER + BODY
RECORDS = [
    row | {"probability": float(row["probability"])} for row in csv.DictReader(CLEAN.split())
]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)


def hour(number):
    return int(datetime(2026, 1, 2, number, tzinfo=UTC).timestamp()) * 10**6


EXPECTED = [("m1", 0.25, hour(10)), ("m2", 0.5, hour(11)), ("m1", 1.0, hour(12))]


def opened(content, name="file"):
    return EventFile(io.BytesIO(content.encode() if isinstance(content, str) else content), name)


def decode(content, name="file", stream="predictions", **mapping):
    with opened(content, name) as file:
        return [part for (part,) in file.read(stream, [Mapping(**mapping)])]


def column(parts, name):
    return [value for part in parts for value in getattr(part.events, name).tolist()]


def rejected(parts):
    rows = {}
    for part in parts:
        for reason, numbers in part.rejected.items():
            rows.setdefault(reason, []).extend(numbers.tolist())
    return rows


def as_parquet(frame, **options):
    buffer = io.BytesIO()
    frame.write_parquet(buffer, **options)
    return buffer.getvalue()


def each_line(change, text=CLEAN):
    return "".join(change(line) + "\n" for line in text.splitlines())


SAVED = {
    "clean": CLEAN,
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.rstrip(),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "header case and spaces": " ID ,Model,PROBABILITY , Time\n" + BODY,
    "title": "Scores, week 1\n\nExported,today,by,cron\n,,,\n" + CLEAN,
    "title of two lines": '"Scores\nweek 1"\n' + CLEAN,
    "blank rows": CLEAN.replace("\nb", "\n\n  \n,,,\nb") + "\n",
    "rows of separators": CLEAN + ",,,\n , , , \n",
    "repeated header": CLEAN.replace("\nb", f"\n{HEADER}b"),
    "separator after each row": HEADER + each_line(lambda line: line + ",", BODY),
    "index column": each_line(lambda line: ("," if line[0] == "i" else "7,") + line),
    "unmapped last cells left out": HEADER.replace("\n", ",note\n") + BODY,
    "all quoted": each_line(lambda line: '"' + line.replace(",", '","') + '"'),
    "spaces around quotes": each_line(lambda line: '"' + line.replace(",", '" , "') + '"'),
    "quoted separators and breaks": each_line(lambda line: '"x,\n""y""",' + line),
    "inch marks": each_line(lambda line: '5" disk,' + line),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "gzip of two members": gzip.compress(HEADER.encode(), mtime=0)
    + gzip.compress(BODY.encode(), mtime=0),
    "JSON Lines": LINES,
    "JSON Lines with BOM, CRLF and blanks": "\ufeff" + LINES.replace("\n", "\r\n \r\n"),
    "JSON array": json.dumps(RECORDS, indent=2),
    "JSON array with NaN": json.dumps([record | {"x": float("nan")} for record in RECORDS]),
    "indented JSON objects": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "Parquet": as_parquet(pl.read_csv(CLEAN.encode(), try_parse_dates=True)),
    "gzipped Parquet": gzip.compress(
        as_parquet(pl.DataFrame(RECORDS).rename({"id": "ID"})), mtime=0
    ),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_gives_the_clean_result(form):
    parts = decode(SAVED[form])
    models = [
        part.events.models.values[code] for part in parts for code in part.events.models.codes
    ]
    assert (
        list(zip(models, column(parts, "values"), column(parts, "times"), strict=True)) == EXPECTED
    )
    assert column(parts, "ids") == hash_ids(["a", "b", "c"]).tolist()
    assert not any(part.rejected or part.skipped for part in parts)


@pytest.mark.parametrize("form", ["gzip", "JSON Lines", "Parquet"])
def test_standard_input(form, monkeypatch):
    content = SAVED[form] if isinstance(SAVED[form], bytes) else SAVED[form].encode()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert column(list(read_events("-", "predictions", Mapping())), "values") == [0.25, 0.5, 1]


@pytest.mark.parametrize("content", ["", "\n\n", HEADER, HEADER.strip(), "[]"])
def test_a_file_without_rows_has_no_events(content):
    assert column(decode(content), "values") == []


@pytest.mark.parametrize(
    "line", ["x,0,75,", "x,0,75,1", "x", "x,0.75", 'x,"0.75,m', 'x,0.75,"m', "x,0.75,m,,"]
)
def test_a_row_that_does_not_line_up_is_rejected_alone(line):
    parts = decode(f"id,probability,model\na,0.1,m\n\n{line}\nb,0.2,m\nc,7,m\n")
    assert column(parts, "values") == [0.1, 0.2]
    assert column(parts, "offsets") == [2, 5]
    assert rejected(parts) == {"ragged_row": [4], "bad_probability": [6]}


def test_a_faulty_json_line_is_rejected_alone():
    parts = decode(
        b'{"id":1,"label":1}\n\n{"id":"\xff","label":1}\n{"id":\n{"id":2,"label":0}',
        "x.jsonl",
        "labels",
    )
    assert column(parts, "offsets") == [1, 5]
    assert rejected(parts) == {"undecodable": [3, 4]}


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 200)
    monkeypatch.setattr(delimited, "_HEAD_CHARACTERS", 200)
    monkeypatch.setattr(json_values, "BLOCK_BYTES", 200)
    monkeypatch.setattr(parquet, "SLICE_ROWS", 7)


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize("seed", range(20))
def test_cells_survive_any_cut_into_blocks(seed):
    rng = random.Random(seed)
    alphabet = rng.choice(["ab", 'ab,;"', 'aé,;"\n\t|'])
    rows = [
        [str(row), *("".join(rng.choices(alphabet, k=rng.randrange(9))) for _ in "xy")]
        for row in range(150)
    ]
    text = io.StringIO()
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    writer = csv.writer(text, delimiter=rng.choice(",;\t|"), quoting=quoting)
    writer.writerows([["id", "x", "y"], *rows])
    with opened(text.getvalue()) as file:
        chunks = list(file.chunks({"y": True, "id": True}))
    assert len(chunks) > 3
    assert pl.concat(chunk.frame for chunk in chunks).rows() == [(y or None, i) for i, _, y in rows]
    assert np.concatenate([chunk.rows for chunk in chunks]).tolist() == list(range(2, 152))


@pytest.mark.parametrize("seed", range(5))
def test_the_quick_way_and_the_csv_module_agree_on_damaged_files(seed, monkeypatch):
    rng = random.Random(seed)
    cells = ["a", "b", "", " c", '"d"', '"e,f"', '"g""h"']
    odd_cells = ['"i\nj"', 'k"', '"', '"l"m', ' "n,o"', " ", '""']

    def read(text):
        with opened(text) as file:
            (table,) = file.chunks({"x": True, "y": True})
        rows = [tuple((cell or "").strip() for cell in row) for row in table.frame.rows()]
        return rows, table.rows.tolist(), table.ragged.tolist(), table.last_row

    texts = []
    for _ in range(60):
        choice = cells + rng.sample(odd_cells, rng.randrange(2))
        widths = rng.choices([0, 1, 2, 3, 4], [1, 1, 1, rng.choice([3, 100]), 1], k=5)
        texts.append(
            "x,y,z\n" + "\n".join(",".join(rng.choices(choice, k=k)) for k in widths) + "\n"
        )
    quick = list(map(read, texts))
    monkeypatch.setattr(delimited._Parser, "quickly", lambda *_: None)
    for text, table in zip(texts, quick, strict=True):
        assert table == read(text), text


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize("write", ["write_csv", "write_ndjson", "write_parquet"])
def test_reading_resumes_after_a_row_and_reports_progress(write, tmp_path):
    frame = pl.DataFrame({"id": range(100), "probability": np.arange(100) / 100})
    getattr(frame, write)(path := tmp_path / "[odd] name*")
    fractions = []
    whole = list(read_events(path, "predictions", Mapping(), stamp=5, progress=fractions.append))
    assert column(whole, "values") == frame["probability"].to_list()
    assert set(column(whole, "times")) == {5}
    assert np.all(np.diff(column(whole, "stamps")) > 0)
    assert fractions == sorted(fractions)
    assert fractions[-1] == 1
    with EventFile(path) as file:
        decoders, row = [ChunkDecoder("predictions", Mapping())], column(whole, "offsets")[39]
        rest = [part for (part,) in file.decode(decoders, after_row=row)]
    assert column(rest, "values") == frame["probability"].to_list()[40:]


def test_several_mappings_share_a_pass_and_count_a_row_once():
    decoders = [
        *(ChunkDecoder("predictions", Mapping(fields={"probability": name})) for name in "pq"),
        ChunkDecoder("labels", Mapping()),
    ]
    with opened("id,p,q,label\n1,0.1,0.2,yes\n2,x,x,maybe\n3,0.3,0.4,0\n") as file:
        (parts,) = file.decode(decoders)
    assert [part.events.values.tolist() for part in parts] == [[0.1, 0.3], [0.2, 0.4], [1, 0]]
    assert file.rejected == Counter(bad_probability=1)


def test_a_value_that_looks_like_a_field_name_makes_no_header():
    with opened("state,chance,won\nAK,0.7,1\nID,0.9,1\n") as file:
        assert file.columns == ["state", "chance", "won"]


def test_a_path_leads_into_a_parquet_column():
    content = as_parquet(pl.DataFrame({"id": [1], "out": [{"scores": [0.3, 0.7]}]}))
    assert column(decode(content, fields={"probability": "out.scores[1]"}), "values") == [0.7]


REFUSED = [
    ("id,probabilty\n1,0.5\n", "no column `probability`; did you mean 'probabilty'? Its columns"),
    ('{"id": 1, "score": 0.5}\n', "no column `probability`. Its columns are: 'id', 'score'"),
    ("id,Probability,PROBABILITY\n1,0.5,0.6\n", "columns 2 and 3 are all called `probability`"),
    ("id,probability\n1,0.5\n2,55\n", "row 3, `probability` is '55'"),
    ("id,probability\n1,55\n", "`probability_scale: 100`"),
    ("id,probability,time\n1,0.5,03/04/2026\n", "`time` is '03/04/2026'"),
    ('{"id": 1, "probability": 0.5, "time": "03/04/2026"}', "`date_order: "),
    (CLEAN.encode("utf-16"), "not UTF-8"),
    (CLEAN.encode("utf-16-le"), "not UTF-8"),
    (CLEAN.replace("m1", "é").encode("latin-1"), "not UTF-8"),
    (b'{"id": "\xe9", "probability": 0.5}', "not UTF-8"),
    (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "gzip data is cut short"),
    (SAVED["Parquet"][:-20], "Parquet is cut short"),
    (json.dumps(RECORDS)[:-1], "bad JSON on line 1"),
    ('[{"a":' + "[" * 100_000, "nested too deeply"),
    (b"PK\x03\x04rest", "Excel workbook"),
    (gzip.compress(HEADER.encode() + b"x" * (22 << 20), 1, mtime=0), "a row is longer than 16 MiB"),
    (gzip.compress(b"{" + b"x" * (22 << 20), 1, mtime=0), "a row is longer than 16 MiB"),
]


@pytest.mark.parametrize(("content", "message"), REFUSED, ids=[each[1] for each in REFUSED])
def test_a_refusal_names_the_file_and_the_cause(content, message, tmp_path):
    path = tmp_path / "export"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    with pytest.raises(InputError) as refusal:
        list(read_events(path, "predictions", Mapping()))
    assert str(refusal.value).startswith(f"{path}: ")
    assert message in str(refusal.value)


@pytest.mark.parametrize("name", ["absent.csv", "."])
def test_a_path_that_is_no_file(name, tmp_path):
    with pytest.raises(InputError, match="cannot read it"):
        EventFile(tmp_path / name)


def test_five_percent_of_rows_may_be_rejected_and_advice_can_name_a_flag():
    with opened("id,label\n" + "1,1\n" * 19 + "2,fraud\n") as file:
        list(file.read("labels", [Mapping()]))
        file.check()
    advice = file.explain("bad_label", {"label_values": "--positive WORD"})
    assert advice.startswith("row 21, `label` is 'fraud': ")
    assert advice.endswith("give --positive WORD")


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize("row_group", [1, 3, 7, 20, 100])
def test_parquet_rows_keep_their_numbers_in_row_groups_of_any_size(tmp_path, row_group):
    frame = pl.DataFrame({"id": list(map(str, range(100))), "probability": np.arange(100) / 100})
    frame.write_parquet(path := tmp_path / "scores", row_group_size=row_group)
    parts = list(read_events(path, "predictions", Mapping()))
    assert column(parts, "values") == frame["probability"].to_list()
    assert column(parts, "offsets") == list(range(1, 101))
    assert len(parts) <= 25
    assert max(len(part.events) for part in parts) <= 14
