"""Find a CSV file's separator and its header, below any title."""

import csv
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from monitor.sources.files.columns import loose

SEPARATORS = ",;\t|"
SAMPLE_LINES = 120
MAX_TITLE_ROWS = 50


@dataclass(frozen=True, slots=True)
class Layout:
    separator: str
    header: list[str]
    header_row: int
    header_lines: int
    """The lines down to the header's end. A quoted name may take several."""
    width: int
    """The cells in a row: the header's, and any empty ones that end most rows."""


def find_layout(head: str, names: Iterable[str]) -> Layout | None:
    """The reading under which a row holds most of `names`, and then the most regular one."""
    wanted = {loose(name) for name in names}
    lines = [f"{line}\n" for line in head.split("\n", SAMPLE_LINES)[:SAMPLE_LINES]]
    sample = "".join(lines)
    separators = [separator for separator in SEPARATORS if separator in sample] or [","]
    readings = [_reading(lines, separator, wanted) for separator in separators]
    return max(readings, key=lambda reading: reading[0])[1]


def is_blank(cells: list[str]) -> bool:
    return not "".join(cells).strip()


def _reading(
    lines: list[str], separator: str, wanted: set[str]
) -> tuple[tuple[int, ...], Layout | None]:
    rows = _first_rows(lines, separator)
    if not rows:
        return (), None
    width, regular = Counter(len(cells) for _, _, cells in rows).most_common(1)[0]
    filled = width - all(is_blank(cells[-1:]) for _, _, cells in rows if len(cells) == width)

    def fitness(cells: list[str]) -> tuple[int, bool]:
        names = {loose(cell) for cell in cells} - {""}
        matches, full = len(wanted & names), len(cells) >= filled and 2 * len(names) > width
        # One match may be chance: a title such as `Model,fraud v1`, or a row about Idaho.
        return matches if matches >= min(2, len(wanted)) else 0, full

    row, line, header = max(rows[:MAX_TITLE_ROWS], key=lambda entry: fitness(entry[2]))
    below = [cells for number, _, cells in rows if number > row]
    padded = [cells for cells in below if len(cells) == width and is_blank(cells[len(header) :])]
    if width <= len(header) or len(padded) < sum(len(cells) == width for cells in below):
        width = len(header)
    score = (fitness(header)[0], len(header) > 1, regular, len(header))
    return score, Layout(separator, header, row, line, width)


def _first_rows(lines: list[str], separator: str) -> list[tuple[int, int, list[str]]]:
    """The number, last line and cells of each row that is not blank."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = []
    try:
        for number, cells in enumerate(reader, 1):
            if not is_blank(cells):
                rows.append((number, reader.line_num, cells))
    except csv.Error:
        pass  # An overlong cell ends the sample; reading proper rejects its row.
    return rows
