"""Recognise the systems that have a preset."""

from collections import Counter
from typing import Any

from monitor.sources.files.examples import Raw


def preset_of(records: list[Raw]) -> str | None:
    """Requests, deletions and the like show no system, so a quarter of the records is enough."""
    counts = Counter(filter(None, map(_system, records)))
    return next((name for name, count in counts.most_common(1) if 4 * count >= len(records)), None)


def _system(record: Raw) -> str | None:
    document: dict[str, Any] = record.document
    if b"serving.inference.response" in ((record.headers or {}).get("ce_type") or b""):
        return "kserve-v2" if "outputs" in document else "kserve-v1"
    if "captureData" in document:
        return "sagemaker-capture"
    if "groundTruthData" in document:
        return "sagemaker-ground-truth"
    connect = document.keys() == {"schema", "payload"}
    payload = document["payload"] if connect else document
    if isinstance(payload, dict) and {"op", "after"} <= payload.keys():
        return "debezium"
    vector = document.get("probability")
    if isinstance(vector, dict) and {"type", "values"} <= vector.keys():
        return "spark"
    return "connect" if connect else None
