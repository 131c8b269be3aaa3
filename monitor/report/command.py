"""What `calmon report` does with its options."""

import json
from collections.abc import Mapping
from typing import Any

from monitor.errors import InputError
from monitor.report.build import Request, build_report
from monitor.report.files import read_table
from monitor.report.layout import Layout, Warn
from monitor.stats.options import Choices

_VALUE_SETTINGS = ("probability_scale", "date_order", "time_unit", "time_format", "time_zone")


def report_output(file: str, given: Mapping[str, Any], warn: Warn) -> str | bytes:
    request = Request(
        Choices(given["binning"], given["bins"], given["threshold"]),
        period=given["period"] or ("auto" if given["time"] else None),
        time_zone=given["time_zone"],
        champion=given["champion"],
        seed=given["seed"],
    )
    report = build_report(read_table(file, given["labels"], _layout(given), warn), request)
    if given["format"] == "json":
        return json.dumps(report.to_dict(), indent=2, allow_nan=False)
    if given["format"] == "html":
        from monitor.report.html import report_html

        return report_html(report).encode()  # The page declares UTF-8, whatever the locale.
    return str(report)


def _layout(given: Mapping[str, Any]) -> Layout:
    if not given["labels"]:
        if given["label_id"]:
            raise InputError("--label-id names a column of the file given by --labels")
        if not given["id"] and (given["label_time"] or given["missing_label"] == "negative"):
            raise InputError(
                "--label-time and --missing-label apply to a join, so give --labels or --id"
            )
    settings = {key: given[key] for key in _VALUE_SETTINGS if given[key] is not None}
    settings["label_values"] = {
        meaning: given[meaning] for meaning in ("positive", "negative", "pending") if given[meaning]
    }
    return Layout(
        probabilities=tuple(dict.fromkeys(given["probability"])),
        label=given["label"],
        model=given["model"],
        time=given["time"],
        timed=bool(given["time"] or given["period"]),
        cluster=given["cluster"],
        segments=given["segment"],
        id=given["id"],
        label_id=given["label_id"],
        label_time=given["label_time"],
        missing_is_negative=given["missing_label"] == "negative",
        settings=settings,
    )
