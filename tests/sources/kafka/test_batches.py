"""The batch walker against kafka-python's own builder and iterator, and against damage."""

import os
import random
import struct
import subprocess
import sys
import tracemalloc
from pathlib import Path

import cramjam
import numpy as np
import pytest
from crc32c import crc32c
from kafka import codec
from kafka.record import MemoryRecords
from kafka.record.default_records import DefaultRecordBatchBuilder
from kafka.record.legacy_records import LegacyRecordBatchBuilder

from monitor.sources.kafka import batches, compression, walker
from monitor.sources.kafka.batches import BadBatchError, Fetched
from tests.support.kafka_reading import rows_of, stock_row

ENCODERS = {1: codec.gzip_encode, 2: codec.snappy_encode, 3: codec.lz4_encode, 4: codec.zstd_encode}


def sealed(batch):
    """With the length and checksum that its content calls for."""
    batch = bytearray(batch)
    struct.pack_into(">i", batch, 8, len(batch) - 12)
    struct.pack_into(">I", batch, 17, crc32c(batch[21:]))
    return bytes(batch)


def batch_of(base, records, *, attributes=0, producer=-1, encode=None):
    """Records are (offset delta, timestamp, key, value, headers)."""
    builder = DefaultRecordBatchBuilder(2, 0, False, producer, -1, -1, 1 << 30)
    for record in records:
        builder.append(*record)
    batch = builder.build()
    struct.pack_into(">q", batch, 0, base)
    struct.pack_into(">h", batch, 21, attributes)
    encode = encode or ENCODERS.get(attributes & 7, bytes)
    return sealed(batch[:61] + encode(bytes(batch[61:])))


def single(offset, value=b"value", **options):
    return batch_of(offset, [(0, 1000, None, value, [])], **options)


def random_batches(rng, codecs=range(5)):
    def blob():
        return rng.choice([None, b"", rng.randbytes(rng.choice([1, 20, 63, 64, 200, 9000]))])

    found, offset = [], rng.choice([0, 5, 2**40])
    for _ in range(rng.randint(1, 5)):
        # Compaction leaves gaps inside batches and between them.
        deltas = sorted(rng.sample(range(300), rng.choice([1, 1, 2, 8])))
        records = [
            (
                delta,
                rng.randrange(2**41),
                blob(),
                blob(),
                [(rng.choice(["", "id", "é"]), blob()) for _ in range(rng.choice([0, 0, 3]))],
            )
            for delta in deltas
        ]
        log_append_time = rng.choice([0, 8])
        found.append(batch_of(offset, records, attributes=rng.choice(codecs) | log_append_time))
        offset += deltas[-1] + rng.choice([1, 1, 50])
    return found


def stock(data, offset=0):
    records = (record for batch in MemoryRecords(data) for record in batch)
    return [stock_row(record) for record in records if record.offset >= offset]


def read(data, offset=0, aborted=()):
    """The rows, the offset reached and the fault, if any."""
    rows = []
    try:
        for chunk in Fetched(data, offset, aborted).chunks():
            assert chunk.start == offset <= chunk.end
            found = rows_of(chunk.records())
            assert all(offset <= row[0] < chunk.end for row in found)
            rows, offset = rows + found, chunk.end
    except BadBatchError as error:
        return rows, offset, str(error)
    return rows, offset, None


@pytest.mark.parametrize("chunk_bytes", [1, 5000, 1 << 20])
def test_records_equal_the_stock_iterators_from_any_offset(chunk_bytes, monkeypatch):
    monkeypatch.setattr(batches, "CHUNK_BYTES", chunk_bytes)
    rng = random.Random(chunk_bytes)
    for _ in range(100):
        parts = random_batches(rng, rng.choice([[0], range(5)]))
        # A response may end in part of a batch.
        data = b"".join(parts) + parts[0][: rng.randrange(len(parts[0]))]
        offset = rng.choice(stock(parts[0]))[0]
        expected = stock(data, offset)
        assert read(data, offset) == (expected, expected[-1][0] + 1, None)


def test_small_chunks_hold_the_same_records():
    data = b"".join(batch_of(row, [(0, 0, None, bytes(100_000), [])]) for row in range(20))
    whole, small = (list(Fetched(data, 0).chunks(small=small)) for small in (False, True))
    assert [len(chunk.records()) for chunk in whole] == [20]
    assert [len(chunk.records()) for chunk in small] == [8, 8, 4]
    assert [row for chunk in small for row in rows_of(chunk.records())] == stock(data)


def test_a_batch_emptied_by_compaction_is_passed():
    header = bytearray(batch_of(1, [(9, 0, None, b"", [])])[:61])
    struct.pack_into(">i", header, 57, 0)
    assert read(single(0) + sealed(header)) == (stock(single(0)), 11, None)


def test_only_the_aborted_transactions_of_a_producer_are_dropped():
    def write(offset, producer):
        return single(offset, attributes=16, producer=producer)

    def end(offset, producer, *, commit):
        marker = (0, 0, struct.pack(">hh", 0, commit), bytes(6), [])
        return batch_of(offset, [marker], attributes=48, producer=producer)

    data = b"".join(
        [
            *(write(0, 7), end(1, 7, commit=True), write(2, 7), write(3, 8), single(4)),
            *(write(5, 7), end(6, 7, commit=False), write(7, 7), end(8, 8, commit=True)),
            end(9, 7, commit=True),
        ]
    )
    rows, reached, fault = read(data, 0, [(2, 7)])
    assert ([row[0] for row in rows], reached, fault) == ([0, 3, 4, 7], 10, None)


def test_one_checksum_call_passes_sound_batches_and_no_flipped_bit():
    def chained(data):
        array = np.frombuffer(data, np.uint8)
        starts = walker.find_batches(array)[0]
        return crc32c(walker.chain_checksums(array, starts, np.append(starts[1:], len(data))))

    before, middle, after = (single(offset, b"x" * offset) for offset in range(3))
    assert chained(before + middle + after) == 0
    for bit in range(17 * 8, len(middle) * 8):
        flipped = (int.from_bytes(middle, "little") ^ 1 << bit).to_bytes(len(middle), "little")
        assert chained(before + flipped + after) != 0


def legacy():
    builder = LegacyRecordBatchBuilder(1, 0, 1 << 20)
    builder.append(1, 1000, None, b"x" * 100)
    return bytes(builder.build())


@pytest.mark.parametrize(
    ("batch", "problem"),
    [
        (single(1)[:-3] + b"!!\0", "fails its checksum"),
        (sealed(single(1)[:-1]), "holds malformed records"),
        (sealed(single(1) + b"\0"), "holds malformed records"),
        (sealed(single(1)[:57] + b"\x7f\xff\xff\xff" + single(1)[61:]), "holds malformed records"),
        (single(1, attributes=5), "uses an unknown codec, number 5"),
        *((single(1, attributes=n, encode=bytes), "cannot be decompressed") for n in ENCODERS),
        (legacy(), "is in a format before Kafka 0.11"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_reading_stops_at_a_faulty_batch_and_names_it(batch, problem):
    assert read(single(0) + batch + single(2)) == (
        stock(single(0)),
        1,
        f"the batch at offset 1 {problem}",
    )
    rows, reached, fault = read(batch, 1)
    assert (rows, reached) == ([], 1)
    assert problem in fault


@pytest.mark.parametrize(
    ("number", "encode"),
    [*ENCODERS.items(), (2, lambda body: bytes(cramjam.snappy.compress_raw(body)))],
)
def test_a_batch_may_expand_up_to_the_limit_and_no_further(number, encode, monkeypatch):
    monkeypatch.setattr(compression, "MAX_BATCH_BYTES", 1 << 20)
    large = bytes((1 << 20) - 20)
    assert read(single(0, large, attributes=number, encode=encode))[0][0][3] == large
    bomb = single(0, bytes(32 << 20), attributes=number, encode=encode)
    tracemalloc.start()
    fault = read(bomb)[2]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert fault == "the batch at offset 0 expands to more than 1 MiB"
    assert peak < 4 << 20


def damaged(rng, batch):
    batch = bytearray(batch)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(min(len(batch), rng.choice([61, 90, 10**6])))
        junk = rng.choice(
            [rng.randbytes(1), b"\xff" * 9 + b"\x01", b"\xfe\xff\xff\x7f", b"\1", b""]
        )
        batch[at : at + rng.choice([len(junk), len(junk), 1, 10**6 * (at > 61)])] = junk
    # Mostly with a good checksum, so that the damage reaches the walker.
    return sealed(batch) if len(batch) > 61 and rng.random() < 0.9 else bytes(batch)


def fuzz(rounds):
    rng, faults = random.Random(7), 0
    for _ in range(rounds // 10):
        *sound, last = random_batches(rng, [0, 0, 0, 0, 1, 2, 3, 4] if rng.random() < 0.3 else [0])
        before = b"".join(sound)
        expected = stock(before)
        for _ in range(10):
            rows, _, fault = read(before + damaged(rng, last))
            offsets = [row[0] for row in rows]
            assert rows[: len(expected)] == expected
            assert offsets == sorted(set(offsets))
            faults += fault is not None
    assert rounds / 4 < faults < rounds


def test_damaged_batches_never_lead_a_kernel_out_of_bounds(tmp_path):
    checked = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path), "PYTHONPATH": "."}
    done = subprocess.run(
        [sys.executable, __file__, "5000"],
        cwd=Path(__file__).parents[3],
        env=os.environ | checked,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


if __name__ == "__main__":
    fuzz(int(sys.argv[1]))
