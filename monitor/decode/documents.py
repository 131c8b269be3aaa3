"""Parse JSON the way producers write it."""

import json
from typing import Any

import msgspec

from monitor.decode.reasons import TOO_DEEP, UNDECODABLE, NoEvent

_STRICT = msgspec.json.Decoder().decode
_LENIENT = json.JSONDecoder().decode


def parse_json(value: bytes) -> Any:
    try:
        return _STRICT(value)
    except (ValueError, RecursionError):
        return parse_lenient_json(value)


def parse_lenient_json(value: bytes) -> Any:
    """Also accepts what Python writes and msgspec refuses: NaN, Infinity and lone surrogates."""
    try:
        return _LENIENT(value.decode().removeprefix("\ufeff"))
    except ValueError:
        raise NoEvent(UNDECODABLE) from None
    except RecursionError:
        raise NoEvent(TOO_DEEP) from None
