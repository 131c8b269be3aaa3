"""Why a record or row yields no event."""

from typing import Final

# Plain integers, so that kernels can write them into arrays. Zero means that all is well.
(
    TOMBSTONE,
    FILTERED,
    NOT_YET,
    EMPTY,
    UNDECODABLE,
    UNKNOWN_SCHEMA,
    BAD_SCHEMA,
    TOO_LARGE,
    TOO_DEEP,
    TOO_MANY_EVENTS,
    MISSING_ID,
    BAD_ID,
    MISSING_MODEL,
    BAD_MODEL,
    MISSING_PROBABILITY,
    BAD_PROBABILITY,
    MISSING_LABEL,
    BAD_LABEL,
    MISSING_TIME,
    BAD_TIME,
) = range(1, 21)

SKIPPED: Final = {TOMBSTONE: "tombstone", FILTERED: "filtered", NOT_YET: "not_yet", EMPTY: "empty"}
REJECTED: Final = {
    UNDECODABLE: "undecodable",
    UNKNOWN_SCHEMA: "unknown_schema",
    BAD_SCHEMA: "bad_schema",
    TOO_LARGE: "too_large",
    TOO_DEEP: "too_deep",
    TOO_MANY_EVENTS: "too_many_events",
    MISSING_ID: "missing_id",
    BAD_ID: "bad_id",
    MISSING_MODEL: "missing_model",
    BAD_MODEL: "bad_model",
    MISSING_PROBABILITY: "missing_probability",
    BAD_PROBABILITY: "bad_probability",
    MISSING_LABEL: "missing_label",
    BAD_LABEL: "bad_label",
    MISSING_TIME: "missing_time",
    BAD_TIME: "bad_time",
}

MAX_RECORD_BYTES = 16 << 20
MAX_EVENTS_PER_RECORD = 100_000
MAX_TEXT_BYTES = 1024


class NoEvent(Exception):  # noqa: N818 (skipping is no error)
    """One record yields nothing, for the reason given."""

    def __init__(self, reason: int) -> None:
        self.reason = reason
