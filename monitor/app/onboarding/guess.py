"""The best guess at each source's mapping, with its doubts."""

from collections.abc import Callable
from typing import Any

from monitor.app.onboarding import roles
from monitor.app.onboarding.profiles import Profile, profiles_of
from monitor.app.onboarding.samples import Sample
from monitor.config.presets import PRESETS
from monitor.decode.json_parser import parse_json
from monitor.decode.reasons import NoEvent
from monitor.events import Stream
from monitor.sources.files.examples import Raw

UNKNOWN = "CHANGE_ME"


class Guess:
    """`keys` go into the config, and `remarks` beside them, by dotted key."""

    def __init__(self, stream: Stream, sample: Sample) -> None:
        self.stream = stream
        self.keys: dict[str, Any] = dict(sample.keys)
        self.remarks: dict[str, str] = {}
        self.segments: list[str] = []
        """Fields that would make sound segments."""
        self.only_positives = False
        self.trouble = "" if sample.records else sample.trouble
        self._preset: dict[str, Any] = PRESETS.get(self.keys.get("preset", ""), {})
        self._fields: dict[str, Any] = {}
        self.keys["fields"] = self._fields
        records = sample.records
        in_table = any(record.in_table for record in records)
        self._unused = profiles_of([record.document for record in records], in_table)
        self._keys = _key_profiles(records)
        if self._preset.get("fields", {}).get("id"):
            self._unused, self._keys = [], []
            self.remarks["preset"] = "Sets the fields; `calmon check` shows the ids that it makes."
        if stream == "predictions":
            self._guess_probability()
            self._guess_model()
        else:
            self._guess_label()
        self._guess_time()
        self._unused += self._keys

    @property
    def possible_ids(self) -> list[Profile]:
        return roles.ranked(self._unused, roles.id_fit)

    def guess_id(self, others: list[Profile]) -> Profile | None:
        coarse = roles.coarser_ids(self.possible_ids, others)
        chosen = self._choose(
            "id", lambda one: roles.id_fit(one, others) / (1 + 9 * (one in coarse))
        )
        if self.stream == "predictions":
            self.segments = [one.location for one in roles.ranked(self._unused, roles.segment_fit)]
        return chosen

    def _choose(self, role: str, fit: Callable[[Profile], float]) -> Profile | None:
        if role in self._fields or role in self._preset.get("fields", {}):
            return None
        candidates = roles.ranked(self._unused, fit)
        if not candidates:
            if role not in ("model", "time"):
                self._fields[role] = UNKNOWN
                self.remarks[f"fields.{role}"] = f"No field looks like the {role}."
            return None
        chosen, *others = candidates
        self._unused.remove(chosen)
        self._fields[role] = chosen.outside or chosen.location
        if others:
            self.remarks[f"fields.{role}"] = (
                f"Or: {', '.join(str(one.outside or one.location) for one in others[:3])}"
            )
        return chosen

    def _guess_probability(self) -> None:
        chosen = self._choose("probability", roles.probability_fit)
        each = chosen.each if chosen else None
        self._keep_within(each)
        if chosen is None:
            return
        if roles.is_percentage(chosen):
            self.keys["probability_scale"] = 100
            self.remarks["probability_scale"] = "The scores look like percentages."
        siblings = [one for one in self._unused if one.steps[:-1] == chosen.steps[:-1]]
        if isinstance(chosen.steps[-1], int):
            self._guess_class(chosen)
        elif not (each or chosen.in_table) and roles.are_rival_scores([chosen, *siblings]):
            self.keys["each"] = chosen.parent
            self.remarks["each"] = "Each entry is one model's score."
            self._fields |= {"model": "row()", "probability": "item()"}
            self.remarks.pop("fields.probability", None)
            self._unused = [one for one in self._unused if one not in siblings]

    def _guess_class(self, scores: Profile) -> None:
        """Prefer a list of class names, whose order may differ from record to record."""
        self.remarks["fields.probability"] = "Confirm that this is the positive class."
        for classes in self._unused:
            names = [str(name) for name in classes.values if isinstance(name, str)]
            positive = [name for name in names if roles.meaning_of(name.lower()) == "positive"]
            if positive and isinstance(classes.steps[-1], int) and not scores.in_table:
                picked = f"pick({scores.parent}, {classes.parent}, '{positive[0]}')"
                self._fields["probability"] = picked
                return

    def _keep_within(self, each: str | None) -> None:
        """A field in any other list has no single value for an event."""
        self._unused = [field for field in self._unused if field.each in (None, each)]
        if each:
            self.keys["each"] = each
            self.remarks["each"] = "Each entry of this list is an event."

    def _guess_model(self) -> None:
        name = self._choose("model", roles.model_fit)
        version = next(
            (one for one in self._unused if roles.model_fit(one) and "version" in one.name), None
        )
        if name and version:
            self._unused.remove(version)
            self._fields["model"] = [name.location, version.location]
            self.remarks["fields.model"] = "Each version is a series of its own."

    def _guess_label(self) -> None:
        chosen = self._choose("label", roles.label_fit)
        self._keep_within(chosen.each if chosen else None)
        if chosen is None:
            if "label" in self._fields:
                self.remarks["fields.label"] += (
                    " If each record is a positive, write '`1`' and set `missing_label: negative`."
                )
            return
        groups: dict[str | None, list[str]] = {"positive": [], "negative": []}
        for word, _ in chosen.words.most_common():
            groups.setdefault(roles.meaning_of(word), []).append(word)
        unknown = groups.pop(None, [])
        self.only_positives = len(chosen.values) >= 50 and not (groups["negative"] or unknown)
        if chosen.words.keys() <= roles.DEFAULT_WORDS:
            return
        lacking = [meaning for meaning, words in groups.items() if not words]
        if len(unknown) == len(lacking) == 1:
            groups[lacking.pop()].append(unknown.pop())
        for meaning in lacking:
            groups[meaning] = (
                [f"{UNKNOWN}_{meaning}"] if unknown else [str(int(meaning == "positive"))]
            )
        self.keys["label_values"] = groups
        self.remarks["label_values"] = (
            f"Place these too, or they are rejected: {', '.join(word[:30] for word in unknown)}"
            if unknown
            else "Positive is the class whose probability is predicted."
        )

    def _guess_time(self) -> None:
        chosen = self._choose("time", lambda one: roles.time_fit(one, self.stream == "labels"))
        if chosen is None:
            if "time" not in self._preset.get("fields", {}):
                stand_in = (
                    "record's timestamp" if "topic" in self.keys else "file's modification time"
                )
                self.remarks["fields"] = f"No time was found, so the {stand_in} stands in."
            return
        orders = chosen.date_orders
        if orders and len(orders) == 1:
            self.keys["date_order"] = orders[0]
        elif orders:
            self.keys["date_order"] = UNKNOWN
            self.remarks["date_order"] = "day_first or month_first: the dates sampled fit both."


def guess_both(predictions: Sample, labels: Sample) -> tuple[Guess, Guess]:
    first, second = Guess("predictions", predictions), Guess("labels", labels)
    chosen = first.guess_id(second.possible_ids)
    second.guess_id([chosen] if chosen else [])
    return first, second


def _key_profiles(records: list[Raw]) -> list[Profile]:
    keys = [record.key for record in records if record.key]
    if not keys:
        return []
    if keys[0].startswith(b"{"):
        try:
            profiles = profiles_of([parse_json(key) for key in keys], in_table=False)
        except NoEvent:
            return []
        parts = [one for one in profiles if not one.each and one.presence > 0.5]
        locations = [f"from_json(key()).{part.location}" for part in parts]
        ids = [":".join(map(str, row)) for row in zip(*(p.values for p in parts), strict=False)]
        whole = locations[0] if len(locations) == 1 else locations
        return [Profile(("key",), ids, len(records), outside=whole)] if ids else []
    texts = [key.decode(errors="replace") for key in keys]
    if not all(text.isprintable() and "\ufffd" not in text for text in texts):
        return []
    return [Profile(("key",), texts, len(records), outside="key()")]
