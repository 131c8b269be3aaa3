"""The quick way of writing gauges says exactly what prometheus-client would."""

import math

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily

from monitor.serve.metrics.columns import Column, ColumnGauge, Families, labels

names = st.text(st.sampled_from('ab\\"\n\r{},= é模%#'), max_size=8)


def gauge(values):
    rows = [labels(model=model) for model in values]
    column = Column(rows, labels(window="1d"), np.array(list(values.values()), dtype=float))
    return ColumnGauge("slope", "Help.", [column])


def lines(text):
    """With each value as a number, since 1e-05 and 0.00001 are the same."""
    parts = [line.rpartition(b" ") for line in text.split(b"\n") if line]
    return [(head, tail if head.startswith(b"#") else float(tail)) for head, _, tail in parts]


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.dictionaries(names, st.floats(), max_size=6))
def test_text_is_the_librarys_without_the_unknown_values(values):
    family = GaugeMetricFamily("calibration_slope", "Help.", labels=["model", "window"])
    for model, value in values.items():
        if math.isfinite(value):
            family.add_metric([model, "1d"], value)
    expected = generate_latest(Families([family])) if family.samples else b""
    assert lines(gauge(values).text()) == lines(expected)


def test_the_digest_changes_with_any_label_or_value():
    variants = [{"a": 1.0}, {"b": 1.0}, {"a": 1.0 + 1e-15}, {"a": math.nan}, {"a": 1.0, "b": 1.0}]
    assert len({gauge(values).digest() for values in variants}) == len(variants)
    assert gauge({"a": 1.0}).digest() == gauge({"a": 1.0}).digest()
