import gzip
import json
import os
import threading
import time

import polars as pl
import pytest

from monitor.config.sources import Source
from monitor.events import SourceKey
from monitor.sources.files import delimited
from monitor.sources.folder import FolderReader, ledger, listing

KEY = SourceKey("fraud", "predictions", "drop")


def rows(*numbers):
    """Each row's probability is its number in thousandths, so that deliveries can be told apart."""
    return "".join(f"{number},{number / 1000}\n" for number in numbers)


def table(*numbers):
    return "id,probability\n" + rows(*numbers)


class Daemon:
    """Drives a reader as the daemon does, and keeps only what JSON keeps across a restart."""

    def __init__(self, folder):
        self.folder, self.reader, self.saved = folder, None, None
        self.numbers, self.deliveries = [], []

    def start(self, **options):
        self.stop()
        source = Source(**{"folder": self.folder, "quiet_for": "20ms"} | options)
        positions = {KEY: json.loads(self.saved)} if self.saved else {}
        self.reader = FolderReader({KEY: source}, positions, threading.Event())

    def stop(self):
        if self.reader:
            self.reader.close()

    def poll(self):
        for delivery in self.reader.poll():
            self.deliveries.append(delivery)
            self.numbers += (delivery.decoded.events.values * 1000).round().astype(int).tolist()
        self.saved = json.dumps(self.reader.positions()[KEY])

    def run_until(self, condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline, self.reader.health()
            time.sleep(0.003)
            self.poll()

    def catch_up(self):
        """The numbers that arrived since the last call."""
        barrier = self.reader.barrier("fraud")
        self.run_until(lambda: barrier.state() == "reached")
        numbers, self.numbers = self.numbers, []
        return numbers

    @property
    def health(self):
        return self.reader.health()[0]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "drop").mkdir()
    return tmp_path / "drop"


@pytest.fixture
def daemon(folder):
    daemon = Daemon(folder)
    daemon.start()
    yield daemon
    daemon.stop()


def test_every_format_is_read_and_unfinished_or_hidden_files_are_not(folder, daemon):
    (folder / "day=1").mkdir()
    (folder / "_temporary").mkdir()
    (folder / "a.CSV").write_text(table(1))
    (folder / "day=1/b.jsonl.gz").write_bytes(
        gzip.compress(b'{"id": 2, "probability": 0.002}', mtime=0)
    )
    pl.DataFrame({"id": [3], "probability": [0.003]}).write_parquet(folder / "c.parquet")
    (folder / os.fsdecode(b"caf\xe9.csv")).write_text(table(4))
    (folder / "empty.csv").touch()
    for name in (".d.csv", "e.csv.tmp", "_temporary/f.csv", "README.md", "~$g.csv"):
        (folder / name).write_text(table(9))
    assert sorted(daemon.catch_up()) == [1, 2, 3, 4]
    assert (daemon.health.fault, daemon.health.lag) == (None, 0)


def test_a_pattern_chooses_files(folder, daemon):
    daemon.start(pattern="part-*")
    for number, name in enumerate(["part-0", "part-1.tmp", "other.csv"]):
        (folder / name).write_text(table(number))
    assert daemon.catch_up() == [0]


def test_folder_names_supply_the_columns_of_a_partitioned_table(folder, daemon):
    daemon.start(fields={"model": "model", "time": "day"})
    for model in ("v1", "v%3A2"):
        (part := folder / f"Model={model}" / "day=1970-01-02").mkdir(parents=True)
        pl.DataFrame({"id": [1], "probability": [0.001]}).write_parquet(part / "0.parquet")
    assert daemon.catch_up() == [1, 1]
    events = [delivery.decoded.events for delivery in daemon.deliveries]
    assert sorted(one.models.values for one in events) == [["v1"], ["v:2"]]
    assert events[0].times.tolist() == [86_400 * 10**6]


def test_a_folder_has_one_name_however_it_is_reached(folder, monkeypatch):
    monkeypatch.chdir(folder)
    assert {Source(folder=path).name for path in (".", "../drop/", folder)} == {"drop"}
    assert Source(folder=".", name="reviews").name == "reviews"


def test_removing_a_waiting_file_releases_the_barrier(folder, daemon):
    daemon.start(quiet_for="1h")
    (folder / "a.csv").write_text(table(1))
    barrier = daemon.reader.barrier("fraud")
    daemon.run_until(lambda: daemon.health.lag == 1)
    (folder / "a.csv").unlink()
    daemon.run_until(lambda: barrier.state() == "reached")
    assert daemon.numbers == []


def test_the_modification_time_stands_in_and_orders_the_files(folder, daemon):
    daemon.stop()
    for name, seconds in (("a.csv", 1_700_000_002), ("b.csv", 1_700_000_001)):
        (folder / name).write_text(table(seconds % 10))
        os.utime(folder / name, (seconds, seconds))
    daemon.start()
    assert daemon.catch_up() == [1, 2]
    assert daemon.deliveries[0].decoded.events.times.tolist() == [1_700_000_001 * 10**6]


def rewrite(path):
    path.write_bytes(path.read_bytes())


def pack(path):
    path.with_suffix(".csv.gz").write_bytes(gzip.compress(path.read_bytes(), mtime=0))
    path.unlink()


@pytest.mark.parametrize("while_stopped", [False, True])
@pytest.mark.parametrize(
    "change",
    [
        lambda path: None,
        lambda path: path.rename(path.with_name("b.csv")),
        lambda path: path.with_name("copy.csv").write_bytes(path.read_bytes()),
        rewrite,
        pack,
    ],
)
def test_a_file_counts_once(folder, daemon, change, while_stopped):
    (folder / "a.csv").write_text(table(1, 2))
    assert daemon.catch_up() == [1, 2]
    if while_stopped:
        daemon.stop()
    change(folder / "a.csv")
    if while_stopped:
        daemon.start()
    assert daemon.catch_up() == []


def test_new_content_under_an_old_name_size_and_time_is_read(folder, daemon):
    for number in (1, 2):
        (folder / "a.csv").write_text(table(number))
        os.utime(folder / "a.csv", (1_700_000_000, 1_700_000_000))
        assert daemon.catch_up() == [number]


def test_only_the_new_rows_of_a_grown_file_are_read(folder, daemon):
    (folder / "a.csv").write_text(table(1, 2).rstrip())
    assert daemon.catch_up() == [1, 2]
    (folder / "new.tmp").write_text(table(1, 2, 3))
    (folder / "new.tmp").rename(folder / "a.csv")
    assert daemon.catch_up() == [3]
    daemon.stop()
    with (folder / "a.csv").open("a") as file:
        file.write(rows(4))
    (folder / "a.csv").rename(folder / "rotated.csv")
    daemon.start()
    assert daemon.catch_up() == [4]


def test_a_file_that_stalls_in_mid_line_waits_and_holds_the_barrier(folder, daemon):
    daemon.start(quiet_for="500ms")
    (folder / "slow.csv").write_text("id,probability\n125,0.1")
    (folder / "whole.csv").write_text(table(7))
    barrier = daemon.reader.barrier("fraud")
    daemon.run_until(lambda: daemon.numbers and daemon.health.lag == 1)
    assert (daemon.numbers, barrier.state()) == ([7], "pending")
    assert daemon.reader.barrier("another task").state() == "reached"
    with (folder / "slow.csv").open("a") as file:
        file.write("25\n")
    daemon.run_until(lambda: barrier.state() == "reached")
    assert daemon.numbers == [7, 125]


def test_a_large_file_resumes_where_the_last_commit_left_it(folder, daemon, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 300)
    monkeypatch.setattr(delimited, "_HEAD_CHARACTERS", 300)
    (folder / "a.csv").write_text(table(*range(1000)))
    for name in ("a", "b", "c"):
        before = len(daemon.numbers)
        daemon.run_until(lambda before=before: len(daemon.numbers) > before)
        daemon.stop()
        (folder / f"{name}.csv").rename(folder / f"{chr(ord(name) + 1)}.csv")
        daemon.start()
    assert len(daemon.numbers) < 1000
    assert daemon.catch_up() == list(range(1000))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"private,0.5\n", "there is no column `id`"),
        (gzip.compress(table(5).encode(), mtime=0)[:-5], "gzip data is cut short"),
        (b"PAR1 unfinished", "Parquet is cut short"),
        (b"id,probability\n" + b"1,private\n" * 20, "rejected as bad_probability"),
    ],
)
def test_a_faulty_file_is_reported_and_stops_no_other(folder, daemon, content, cause):
    (folder / "bad.csv").write_bytes(content)
    (folder / "good.csv").write_text(table(1))
    barrier = daemon.reader.barrier("fraud")
    daemon.run_until(lambda: daemon.health.fault and daemon.numbers)
    assert (daemon.health.fault, barrier.state()) == ("blocked", "failed")
    assert daemon.health.detail.startswith("bad.csv: ")
    assert cause in daemon.health.detail
    assert "private" not in daemon.health.detail
    (folder / "bad.csv").write_text(table(2))
    assert daemon.catch_up() == [1, 2]
    assert daemon.health.fault is None


def test_a_file_that_did_not_fit_the_mapping_is_read_once_the_mapping_is_mended(folder, daemon):
    (folder / "a.csv").write_text("id,probability\n" + "1,50\n" * 30 + "2,0.5\n" * 300)
    daemon.run_until(lambda: daemon.health.fault)
    daemon.start(probability_scale=100)
    assert daemon.catch_up() == [500] * 30 + [5] * 300


def test_faulty_rows_are_rejects_and_hold_nothing_up(folder, daemon):
    (folder / "a.csv").write_text(table(*range(100)) + "1,-4\n" * 30)
    assert daemon.catch_up() == list(range(100))
    assert len(daemon.deliveries[0].decoded.rejected["bad_probability"]) == 30


def test_a_folder_that_goes_away_is_a_fault_and_is_not_read_twice(folder, daemon):
    (folder / "a.csv").write_text(table(1))
    assert daemon.catch_up() == [1]
    folder.rename(folder.with_name("away"))
    daemon.run_until(lambda: daemon.health.fault == "missing")
    assert daemon.reader.barrier("fraud").state() == "failed"
    folder.with_name("away").rename(folder)
    assert daemon.catch_up() == []


def test_positions_follow_the_folder_and_survive_renaming_it_all(folder, daemon, monkeypatch):
    monkeypatch.setattr(ledger, "REMEMBERED", 2)
    for night in range(3):
        for number in range(10 * night, 10 * night + 10):
            (folder / f"{number}.csv").write_text(table(number))
        assert len(daemon.catch_up()) == 10
        daemon.stop()
        for path in list(folder.iterdir()):
            path.rename(path.with_name(f"done-{path.name}"))
        daemon.start()
        assert daemon.catch_up() == []
        for path in list(folder.iterdir()):
            path.unlink()
        daemon.catch_up()
        assert len(json.loads(daemon.saved)) == 2


def test_too_many_files_are_refused(folder, daemon, monkeypatch):
    monkeypatch.setattr(listing, "MAX_FILES", 2)
    for number in range(3):
        (folder / f"{number}.csv").write_text(table(number))
    daemon.run_until(lambda: daemon.health.fault)
    assert "over 2 files" in daemon.health.detail
