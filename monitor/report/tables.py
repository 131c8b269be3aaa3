"""Write a table that comes in parts as one CSV or Parquet file."""

import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

import polars as pl

from monitor.errors import CalmonError, InputError

_FORMATS = {".csv": "csv", ".parquet": "parquet", ".pq": "parquet"}
_WRONG_PATH = (FileNotFoundError, NotADirectoryError, PermissionError)
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"


def table_format(output: Path) -> str:
    if str(output) == "-":
        return "csv"
    if output.suffix.lower() not in _FORMATS:
        raise InputError(
            f"cannot tell a format from {output}: end it in .csv or .parquet, or use --format"
        )
    return _FORMATS[output.suffix.lower()]


def write_table(frames: Iterable[pl.DataFrame], output: Path, file_format: str) -> int:
    """Return the number of rows. A file is replaced only once the whole table is written."""
    if str(output) == "-" and file_format == "parquet" and sys.stdout.isatty():
        raise InputError("Parquet is not for a terminal: give --output FILE")
    try:
        with _opened(output) as file:
            return (_write_csv if file_format == "csv" else _write_parquet)(frames, file)
    except BrokenPipeError:
        raise  # Its reader, such as `head`, has had enough.
    except OSError as error:
        kind = InputError if isinstance(error, _WRONG_PATH) else CalmonError
        where = "standard output" if str(output) == "-" else output
        raise kind(f"cannot write {where}: {error.strerror or error}") from None


@contextmanager
def _opened(output: Path) -> Iterator[IO[bytes]]:
    if str(output) == "-":
        yield sys.stdout.buffer
    elif output.exists() and not output.is_file():
        with output.open("wb") as pipe:
            yield pipe
    else:
        target = output.resolve()
        with TemporaryDirectory(dir=target.parent, prefix=".calmon-") as folder:
            draft = Path(folder, "table")
            with draft.open("wb") as file:
                yield file
            draft.replace(target)


def _write_csv(frames: Iterable[pl.DataFrame], file: IO[bytes]) -> int:
    rows = 0
    for part, frame in enumerate(frames):
        # A spreadsheet would run a name such as `=1+1`, and takes a leading ' to mean text.
        guarded = frame.with_columns(pl.col(pl.String).str.replace(_FORMULA, "'$1"))
        text = guarded.write_csv(include_header=part == 0, datetime_format="%Y-%m-%dT%H:%M:%S%.fZ")
        file.write(text.encode())
        rows += len(frame)
    return rows


def _write_parquet(frames: Iterable[pl.DataFrame], file: IO[bytes]) -> int:
    """Polars cannot append to a Parquet file, so the parts wait on disk and not in memory."""
    with TemporaryDirectory(prefix="calmon-") as folder:
        rows, parts, whole = 0, list[Path](), Path(folder, "whole")
        for frame in frames:
            parts.append(Path(folder, str(len(parts))))
            frame.write_ipc(parts[-1], compression="lz4")
            rows += len(frame)
        pl.scan_ipc(parts, glob=False).sink_parquet(whole)
        with whole.open("rb") as written:
            shutil.copyfileobj(written, file)
    return rows
