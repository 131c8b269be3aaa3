"""What counts as a probability, a label and a name."""

import math
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from monitor.arrays import Bytes, Floats, Mask
from monitor.config.mapping import MAX_NAME_LENGTH, LabelValues, word_of
from monitor.decode import reasons
from monitor.decode.column import FLOAT, INTEGER, Column, Opaque
from monitor.events import Names

_BLANKS = {"", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n", "-", "."}
_NUMBER = re.compile(r"([+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d{1,4})?)\s*(%?)", re.ASCII)
_SPACES = re.compile(r"[ \xa0\u2000-\u200a\u202f\u3000]+")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_ZERO_FRACTION = re.compile(r"(-?\d+),0+")


def is_blank(value: Any) -> bool:
    """Whether a file's cell holds one of the usual spellings of "no value"."""
    return word_of(value) in _BLANKS


def number_in(text: str, from_file: bool) -> tuple[str, bool] | None:
    """The number that a score's text spells, and whether it has a percent sign."""
    if from_file:
        # No probability has thousands, so a comma can only be a decimal one.
        text = " ".join(text.replace(",", ".").split())
    match = _NUMBER.fullmatch(text.strip())
    return (match[1], bool(match[2])) if match else None


def read_probabilities(column: Column, scale: float, from_file: bool) -> tuple[Floats, Bytes]:
    """Each row's probability, and its fault if any."""
    values = column.numbers.view(np.float64).copy()
    faults = np.zeros(len(values), np.uint8)
    unusual = (column.kinds != FLOAT) | np.isnan(values)
    if unusual.any():
        whole = column.kinds == INTEGER
        values[whole] = column.numbers[whole]
        rows = np.flatnonzero(unusual & ~whole)
        codes, cells = column.take(rows).distinct()
        scores = [_score(cell, scale, from_file) for cell in cells]
        values[rows] = np.array([score for score, _ in scores])[codes]
        faults[rows] = np.array([fault for _, fault in scores], np.uint8)[codes]
    if scale != 1:
        values /= scale
    faults[~((values >= 0) & (values <= 1))] = reasons.BAD_PROBABILITY
    values += 0.0  # Turns -0.0 into 0.0, so that equal probabilities have equal bits.
    return values, faults


def _score(cell: Any, scale: float, from_file: bool) -> tuple[float, int]:
    if from_file and is_blank(cell):
        return 0.0, reasons.EMPTY
    if not word_of(cell):
        return 0.0, reasons.MISSING_PROBABILITY
    if not isinstance(cell, str) or not (number := number_in(cell, from_file)):
        return 0.0, reasons.BAD_PROBABILITY
    digits, percent = number
    if not percent or scale == 100:
        return float(digits), 0
    # Moving the point gives the very float that the same probability gives as a fraction.
    mantissa, _, exponent = digits.lower().partition("e")
    return float(f"{mantissa}e{int(exponent or 0) - 2}") * scale, 0


class LabelReader:
    def __init__(self, words: LabelValues, from_file: bool) -> None:
        self._from_file = from_file
        self._meanings = {"": (0.0, reasons.MISSING_LABEL), "nan": (0.0, reasons.NOT_YET)}
        if from_file:
            self._meanings |= dict.fromkeys(_BLANKS, (0.0, reasons.EMPTY))
        self._meanings |= {word_of(word): (0.0, reasons.NOT_YET) for word in words.pending}
        self._meanings |= {word_of(word): (0.0, 0) for word in words.negative}
        self._meanings |= {word_of(word): (1.0, 0) for word in words.positive}

    def read(self, column: Column) -> tuple[Floats, Bytes]:
        """Each row's 0 or 1, and its fault if any."""
        codes, cells = column.distinct()
        meanings = [self._meaning(word_of(cell)) for cell in cells]
        labels = np.array([label for label, _ in meanings], np.float64)
        return labels[codes], np.array([fault for _, fault in meanings], np.uint8)[codes]

    def _meaning(self, word: str) -> tuple[float, int]:
        if self._from_file and (match := _ZERO_FRACTION.fullmatch(word)):
            word = match[1]
        return self._meanings.get(word, (0.0, reasons.BAD_LABEL))


def among(column: Column, words: frozenset[str]) -> Mask:
    codes, cells = column.distinct()
    return np.array([word_of(cell) in words for cell in cells], np.bool_)[codes]


MISSING_NAME, BAD_NAME = -1, -2


def read_names(parts: Sequence[Column]) -> Names:
    """Model names or segment values, with the codes above for rows that have none."""
    codes, cells = parts[0].distinct()
    names = [_name(cell) for cell in cells]
    for part in parts[1:]:
        more_codes, cells = part.distinct()
        more = [_name(cell) for cell in cells]
        pairs, codes = np.unique(codes * len(more) + more_codes, return_inverse=True)
        names = [_join(names[pair // len(more)], more[pair % len(more)]) for pair in pairs.tolist()]
    known: dict[str, int] = {}
    merged = [
        known.setdefault(name, len(known)) if isinstance(name, str) else name for name in names
    ]
    return Names(np.array(merged, np.int64)[codes], list(known))


def _name(cell: Any) -> str | int:
    if cell is None or cell == "NaN" or (isinstance(cell, float) and math.isnan(cell)):
        return MISSING_NAME
    if cell is Opaque:
        return BAD_NAME
    # One name saved on two systems may differ in its accents' encoding or in its kind of space.
    name = unicodedata.normalize("NFC", cell.strip()) if isinstance(cell, str) else word_of(cell)
    name = _SPACES.sub(" ", name)
    if len(name) > MAX_NAME_LENGTH or _CONTROL.search(name):
        return BAD_NAME
    return name or MISSING_NAME


def _join(first: str | int, second: str | int) -> str | int:
    if isinstance(first, int):
        return first
    return second if isinstance(second, int) else _name(f"{first}:{second}")
