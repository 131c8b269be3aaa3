"""The strict model and the value types that every part of the config shares."""

import os
from datetime import date, datetime
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationInfo

from monitor import times


class Strict(BaseModel):
    """Attribute docstrings become the descriptions in the configuration reference."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        coerce_numbers_to_str=True,
        hide_input_in_errors=True,
        defer_build=True,
    )


def _duration(value: Any) -> int:
    duration = 0 if str(value) == "0" else times.parse_duration(str(value))
    if duration > 36_500 * times.DAY:
        raise ValueError("expected a duration of at most 36500d")
    return duration


def _positive(duration: int) -> int:
    if not duration:
        raise ValueError("expected a duration above zero, such as 30s, 5m, 12h or 7d")
    return duration


def _instant(value: Any) -> int:
    try:
        text = value.isoformat() if isinstance(value, date) else str(value)
        return times.from_datetime(datetime.fromisoformat(text))
    except ValueError:
        raise ValueError("expected an ISO 8601 time, such as 2026-01-01T00:00:00Z") from None


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return folder / os.path.expanduser(path)  # noqa: PTH111 - Path's own raises on ~nobody


def switched(value: Any) -> Any:
    """Let `true` stand for a section with its defaults, and `false` for none."""
    return {} if value is True else None if value is False else value


def listed(value: Any) -> Any:
    """Let one item stand for a list of one."""
    return value if isinstance(value, list | tuple) else [value]


Duration = Annotated[int, BeforeValidator(_duration)]
PositiveDuration = Annotated[Duration, AfterValidator(_positive)]
Instant = Annotated[int, BeforeValidator(_instant)]
LocalPath = Annotated[Path, AfterValidator(_beside_config)]
"""A relative path starts at the config file's folder, wherever the command is run."""
