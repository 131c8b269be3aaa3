"""Bits of text that pages, reports and the command line share."""


def counted(count: float, noun: str) -> str:
    """
    >>> counted(1, "row"), counted(1200.0, "row")
    ('1 row', '1,200 rows')
    """
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def printable(line: str) -> str:
    """Names come from the data, and must not reach a terminal as control codes."""
    return line if line.isprintable() else "".join(c if c.isprintable() else "?" for c in line)
