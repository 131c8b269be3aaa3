"""An event far ahead of the wall clock is a fault, such as a wrong time zone or unit."""

from monitor.events import Decoded
from monitor.times import HOUR

FUTURE_TIME = "future_time"
MOST_AHEAD = HOUR


def refuse_future(decoded: Decoded, now: int) -> Decoded:
    ahead = decoded.events.times > now + MOST_AHEAD
    if not ahead.any():
        return decoded
    rejected = decoded.rejected | {FUTURE_TIME: decoded.events.offsets[ahead]}
    return Decoded(decoded.events.select(~ahead), decoded.skipped, rejected)
