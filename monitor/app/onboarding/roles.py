"""How well a field would serve as an event's id, model, probability, label or time.

Values decide whether it could, and its name which is likeliest. Zero means that it could not.
"""

import math
import re
import statistics
from collections.abc import Callable, Iterable

from monitor.app.onboarding.profiles import Profile
from monitor.config.mapping import LabelValues, word_of

MAX_LABEL_WORDS = 8
MAX_SEGMENT_VALUES = 30

_ID = "id ids uuid guid key ref reference no number request txn transaction"
_RECURRING = "customer user account client session device merchant card tenant store product"
_MODEL = "model variant challenger classifier scorer algorithm"
_PROBABILITY = "probability probabilities prob probs proba p pd score scores chance likelihood risk"
_PREDICTED = "pred predicted prediction predictions forecast confidence propensity output"
_NEGATIVE_CLASS = "0 neg negative false legit threshold cutoff"
_LABEL = "label target y outcome truth actual observed obs verdict result class status"
_SCORED = "time timestamp ts at date scored predicted created"
_KNOWN = "label labeled labelled decided observed resolved closed known outcome reported updated"
_POSITIVE = (
    "fraud fraudulent chargeback default defaulted churn churned positive pos bad spam click "
    "clicked converted conversion won win late returned abuse"
)
_NEGATIVE = "legit legitimate genuine good ok ham paid repaid retained negative neg lost clean"
_PENDING = "pending unknown open review undecided unresolved"

_DEFAULTS = LabelValues()
DEFAULT_POSITIVE = frozenset(map(word_of, _DEFAULTS.positive))
DEFAULT_WORDS = DEFAULT_POSITIVE | frozenset(map(word_of, _DEFAULTS.negative))


def ranked(profiles: Iterable[Profile], fit: Callable[[Profile], float]) -> list[Profile]:
    scored = [(fit(profile) * (1 + profile.presence), profile) for profile in profiles]
    return [profile for score, profile in sorted(scored, key=lambda one: -one[0]) if score > 0]


def probability_fit(field: Profile) -> float:
    named = 3 * _says(field, _PROBABILITY) + 1.5 * _says(field, _PREDICTED)
    if not field.numbers or (is_percentage(field) and not named):
        return 0
    top = 100 if is_percentage(field) else 1
    within = [number for number in field.numbers if 0 <= number <= top]
    if 2 * len(within) < len(field.numbers) or set(within) <= {0, 1}:
        return 0
    return (1 + named + (top == 1)) / (1 + _says(field, _NEGATIVE_CLASS))


def are_rival_scores(fields: list[Profile]) -> bool:
    """Whether an object holds a score per model, rather than per class."""
    if len(fields) < 2 or not fields[0].parent or not all(map(probability_fit, fields)):
        return False
    if any(meaning_of(str(field.steps[-1]).lower()) for field in fields):
        return False
    versioned = all(
        re.search(r"\d|champion|challenger|shadow", str(one.steps[-1])) for one in fields
    )
    return versioned and abs(sum(field.numbers[0] for field in fields) - 1) > 0.01


def is_percentage(field: Profile) -> bool:
    above = sum(1 < number <= 100 for number in field.numbers)
    signed = any(str(value).endswith("%") for value in field.values[:500])
    return 4 * above > len(field.numbers) or (signed and above > 0)


def label_fit(field: Profile) -> float:
    if len(field.words) > MAX_LABEL_WORDS or field.instants or _says(field, _PREDICTED):
        return 0
    meanings = [meaning_of(word) for word in field.words.elements()]
    understood = sum(map(bool, meanings)) / len(meanings)
    named = 2 * _says(field, _LABEL) + _says(field, f"{_POSITIVE} is")
    both = {"positive", "negative"} <= set(meanings)
    return named + 2 * understood + both if named or understood > 0.5 else 0


def meaning_of(word: str) -> str | None:
    """
    >>> [meaning_of(word) for word in ("fraud", "not_fraud", "pending", "blue")]
    ['positive', 'negative', 'pending', None]
    """
    if word in DEFAULT_POSITIVE or word in _POSITIVE.split():
        return "positive"
    if word in DEFAULT_WORDS or word in _NEGATIVE.split() or re.match(r"no[nt]?[ _-]", word):
        return "negative"
    return "pending" if word in _PENDING.split() else None


def time_fit(field: Profile, of_label: bool) -> float:
    named = _says(field, _SCORED) + 2 * (of_label and _says(field, _KNOWN))
    if not field.instants or (field.numbers and _says(field, _ID) and not named):
        return 0
    # A label is known, and a prediction made, after every other time that its record gives.
    lateness = statistics.median(field.instants) / 1e16
    return 1 + named + lateness - 0.9 * _says(field, "due expires expiry birth end")


def model_fit(field: Profile) -> float:
    if len(field.words) > 200 or probability_fit(field) or field.instants:
        return 0
    # `device_model` is a feature, whereas `meta.model.name` is not.
    others = set(field.name) - {*_MODEL.split(), "name", "id", "version", "meta", "metadata", "ml"}
    return _says(field, _MODEL) * (2 - _says(field, "version") - 2 * bool(others))


def id_fit(field: Profile, others: Iterable[Profile] = ()) -> float:
    """`others` are the other stream's fields: shared values outweigh any name."""
    named = _says(field, _ID) + (field.name == ["id"])
    whole = all(number.is_integer() for number in field.numbers)
    if not whole or (field.instants and not named) or "unnamed" in field.name:
        return 0
    distinct = len(field.words) / len(field.values)
    if distinct < (0.05 if named else 0.2) or not (
        named or field.outside or len(field.words) >= 10
    ):
        return 0
    shared = max((kinship(field, other) for other in others), default=0)
    doubt = (0.7 if field.outside else 1) * (0.6 if _says(field, _RECURRING) else 1)
    return (0.5 + named + shared) * distinct * doubt


def coarser_ids(fields: list[Profile], others: list[Profile]) -> list[Profile]:
    """Of the fields that both streams share, those that repeat more than one of the rest does.

    A sample of a large feed shows a customer only now and then twice, but a decision never.
    """
    shared = [field for field in fields if any(kinship(field, other) > 1 for other in others)]
    finest = max((len(field.words) for field in shared), default=0)
    return [field for field in shared if len(field.words) < 0.99 * finest]


def kinship(one: Profile, other: Profile) -> float:
    common = len(one.words.keys() & other.words.keys()) / min(len(one.words), len(other.words))
    return 8 * math.sqrt(common) + (one.name == other.name)


def segment_fit(field: Profile) -> float:
    count = len(field.words)
    textual = not (field.numbers or field.instants)
    return (
        (textual and not field.outside)
        * (2 <= count <= min(MAX_SEGMENT_VALUES, len(field.values) // 5))
        / count
    )


def _says(field: Profile, words: str) -> bool:
    return not set(words.split()).isdisjoint(field.name)
