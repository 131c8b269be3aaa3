"""A sound model's predictions and labels, in the shapes of an unknown system, and the CLI."""

import sys
from datetime import UTC, datetime, timedelta
from unittest import mock

import numpy as np
import polars as pl
import structlog

from monitor.cli import main
from monitor.sources.files import EventFile


def feeds(count=4_000, days=10, positive_delay_hours=5.5, seed=1):
    """Negatives are known after 50 minutes. The last prediction is a day old."""
    random = np.random.default_rng(seed)
    start = datetime.now(UTC).replace(tzinfo=None) - timedelta(days=days + 1)
    probabilities = random.beta(2, 4, count).round(4)
    positive = random.random(count) < probabilities
    scored_at = [start + timedelta(days=days * row / count) for row in range(count)]
    delays = [timedelta(hours=positive_delay_hours if one else 50 / 60) for one in positive]
    predictions = pl.DataFrame(
        {
            "customer_id": [f"c{number}" for number in random.integers(0, count // 3, count)],
            "txn": [f"t{number}" for number in range(count)],
            "amount": random.gamma(2, 20, count).round(2),
            "discount": random.random(count).round(2),
            "country": random.choice(["DE", "FR", "US"], count),
            "device_model": random.choice(["A1", "B2"], count),
            "model_name": "gbm",
            "fraud_score": probabilities,
            "scored_at": scored_at,
        }
    )
    labels = predictions.select(
        case_id=pl.Series([f"k{number}" for number in range(count)]),
        customer_id="customer_id",
        payment="txn",
        created_at="scored_at",
        decided_at=pl.col("scored_at") + pl.Series(delays),
        verdict=pl.Series(np.where(positive, "fraud", "legit")),
    )
    return predictions, labels


def calmon(capsys, *arguments):
    """Run a command in this process. Returns its exit code and all that it printed."""
    logging = structlog.get_config()
    try:
        with mock.patch.object(sys, "argv", ["calmon", *map(str, arguments)]):
            main()
    except SystemExit as stop:
        return stop.code, "".join(capsys.readouterr())
    finally:
        structlog.configure(**logging)


def read_events(path, stream, mapping, *, stamp=0, progress=lambda fraction: None):
    """A whole file, as `report` and `replay` read it."""
    with EventFile(path) as file:
        for (decoded,) in file.read(stream, [mapping], stamp=stamp):
            yield decoded
            progress(file.progress)
        file.check()
