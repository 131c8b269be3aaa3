"""An event far ahead of the wall clock is a fault, such as a wrong time zone or unit."""

from monitor.arrays import Mask
from monitor.events import Decoded, Events
from monitor.times import HOUR

FUTURE_TIME = "future_time"
MOST_AHEAD = HOUR


def too_far_ahead(events: Events, now: int) -> Mask:
    return events.times > now + MOST_AHEAD


def refuse_future(decoded: Decoded, now: int) -> Decoded:
    ahead = too_far_ahead(decoded.events, now)
    if not ahead.any():
        return decoded
    rejected = decoded.rejected | {FUTURE_TIME: decoded.events.offsets[ahead]}
    return Decoded(decoded.events.select(~ahead), decoded.skipped, rejected)
