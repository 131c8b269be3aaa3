"""Find the columns that a mapping names among those that a file has."""

import difflib
import re
import unicodedata
from collections.abc import Sequence

from monitor.sources.files.content import FileError

Wanted = dict[str, bool]
"""Column names, and whether each is required."""


def loose(name: str) -> str:
    """A name without the differences that people do not mean.

    >>> loose(" Event Time") == loose("event_time") == loose("eventTime")
    True
    """
    return re.sub(r"[\s_\-\ufeff]+", "", unicodedata.normalize("NFKC", name).casefold())


def match_columns(file: str, header: Sequence[str], wanted: Wanted) -> dict[str, int]:
    """Each wanted column's position. An exact name comes before a loose one."""
    positions = {}
    loose_header = [loose(name) for name in header]
    for name, required in wanted.items():
        exact = [index for index, other in enumerate(header) if other.strip() == name]
        found = exact or [index for index, other in enumerate(loose_header) if other == loose(name)]
        if len(found) > 1:
            numbers = " and ".join(str(index + 1) for index in found[:5])
            raise FileError(file, f"columns {numbers} are all called `{name}`; rename all but one")
        if found:
            positions[name] = found[0]
        elif required:
            raise no_such_column(file, name, header)
    return positions


def no_such_column(file: str, name: str, header: Sequence[str]) -> FileError:
    names = [other.strip()[:60] for other in header if other.strip()]
    close = difflib.get_close_matches(name, names, n=1)
    listed = ", ".join(map(repr, names[:30])) + (", …" if len(names) > 30 else "")
    hint = f"; did you mean {close[0]!r}?" if close else "."
    return FileError(file, f"there is no column `{name}`", f"{hint} Its columns are: {listed}.")
