"""Seeded, untidy traffic, and what a plain reading of the join rule makes of it."""

import json
import random
from collections import Counter, defaultdict
from typing import NamedTuple

PANE = 300
MODELS = {"sound": 1.0, "timid": 0.4}
"""What each model multiplies the true probability by."""
COUNTRIES = ("DE", "FR", 'quote"d')


class Record(NamedTuple):
    stream: str
    payload: bytes | None
    event: dict | None = None
    fault: str | None = None


def _faulty(stream, event):
    def text(**changes):
        return json.dumps(event | changes).encode()

    value = "probability" if stream == "predictions" else "label"
    return [
        (None, "tombstone"),
        (b"", "undecodable"),
        (text()[:-9], "undecodable"),
        (b"\xff\xfe" + text(), "undecodable"),
        (b'{"id":' + b"[" * 20_000 + b"]" * 20_000 + b"}", "too_deep"),
        (text(id="x" * 50_000), "bad_id"),
        (text(id=None), "missing_id"),
        (text(**{value: {"nested": 1}}), f"bad_{value}"),
        (text(**{value: 7.5}), f"bad_{value}"),
        (text(time=0), "bad_time"),
        (text(time="9999-12-31T00:00:00Z"), "bad_time"),
        (text(time="2150-01-01T00:00:00Z"), "future_time"),
        *[(text(model="two\x00\nlines"), "bad_model")] * (stream == "predictions"),
        *[(text(probability=float("nan")), "bad_probability")] * (stream == "predictions"),
    ]


class Traffic:
    """Times are in seconds. All of one id's events lie well within the horizon."""

    def __init__(self, seed, start, ids_per_minute=100):
        self.random = random.Random(seed)
        self.start = self.now = start
        self._ids_per_minute, self._ids = ids_per_minute, 0
        self._due = defaultdict(list)

    def minute(self):
        """Some of its records are repeats, conflicts, corrections, early, orphaned or faulty."""
        for _ in range(self._ids_per_minute):
            self._ids += 1
            self._plan(f"id-{self._ids}", self.now + self.random.randrange(60))
        records = self._due.pop(self.now)
        self.random.shuffle(records)
        self.now += 60
        return records

    def _plan(self, id_, time):
        chance, p = self.random.random, self.random.uniform(0.02, 0.9)
        country, label = self.random.choice(COUNTRIES), int(chance() < p)
        for model, factor in MODELS.items() if chance() < 0.98 else ():
            event = {"id": id_, "model": model, "probability": p * factor, "country": country}
            self._add("predictions", event | {"time": time})
            if chance() < 0.02:
                self._add("predictions", event | {"time": time - 400, "probability": p / 3})
        if chance() < 0.95:
            given = time + self.random.randrange(1, 200)
            self._add("labels", {"id": id_, "label": label, "time": given})
            if chance() < 0.03:
                self._add("labels", {"id": id_, "label": 1 - label, "time": given + 90})

    def _add(self, stream, event):
        chance = self.random.random
        indent = 2 if chance() < 0.02 else None
        records = [Record(stream, json.dumps(event, indent=indent).encode(), event)]
        records *= 1 + (chance() < 0.05)
        if chance() < 0.01:
            payload, reason = self.random.choice(_faulty(stream, event))
            records.append(Record(stream, payload, fault=reason))
        for record in records:
            late = self.random.choices((0, 1, 4, 30), (90, 5, 4, 1))[0]
            self._due[max(self.now, event["time"] // 60 * 60) + 60 * late].append(record)


class Batch:
    """It shares no code with the daemon."""

    def __init__(self, records):
        self.outcomes, self.rejects = Counter(), Counter()
        seen, predictions, labels = set(), defaultdict(list), defaultdict(list)
        for stream, _, event, fault in records:
            if fault:
                self.outcomes[stream, "skipped" if fault == "tombstone" else "rejected"] += 1
                self.rejects[stream, fault] += fault != "tombstone"
            elif (identity := frozenset(event.items())) in seen:
                self.outcomes[stream, "duplicate"] += 1
            else:
                seen.add(identity)
                self.outcomes[stream, "accepted"] += 1
                if stream == "labels":
                    labels[event["id"]].append((event["time"], event["label"]))
                else:
                    prediction = event["time"], event["probability"], event["country"]
                    predictions[event["id"], event["model"]].append(prediction)
        self.conflicts = sum(len(rivals) - 1 for rivals in predictions.values())
        self.newest_label = max(max(given)[0] for given in labels.values())
        self.rows = defaultdict(list)
        """By pane start, model and segment: each standing probability, and its label or None."""
        for (id_, model), rivals in predictions.items():
            time, p, country = min(rivals)
            y = max(labels[id_])[1] if id_ in labels else None
            for segment in ("all", f"country={country}"):
                self.rows[time // PANE * PANE, model, segment].append((p, y))
