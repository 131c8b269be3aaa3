"""What a check finds, line by line."""

from typing import Literal, NamedTuple

Level = Literal["heading", "detail", "ok", "warning", "error", "outage"]
"""An `error` is the config's or the data's fault, and an `outage` a server's."""


class Note(NamedTuple):
    level: Level
    text: str


def share(part: int, whole: int) -> str:
    """Never rounds a few to none, or most to all.

    >>> share(1, 10_000), share(9_999, 10_000), share(1, 8)
    ('under 0.1%', 'over 99.9%', '12.5%')
    """
    if 0 < part < whole and not 0.001 <= part / whole <= 0.999:
        return "under 0.1%" if 2 * part < whole else "over 99.9%"
    return f"{100 * part / max(whole, 1):.1f}".removesuffix(".0") + "%"
