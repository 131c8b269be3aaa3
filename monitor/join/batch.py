"""The join rule applied once, to events that are all in memory."""

import numpy as np

from monitor.arrays import Floats, Ints
from monitor.events import Events
from monitor.join import changes, rows
from monitor.join.resolve import NO_FRONTIER, Found, Rule, resolve

_ANY_DISTANCE = 1 << 60


def join_once(predictions: Events, labels: Events) -> tuple[Ints, Floats]:
    """The indexes of the predictions that stand, in order, and each one's label or NaN."""
    assert predictions.models is not None
    packed = np.empty((len(predictions) + len(labels), rows.WORDS), np.int64)
    rows.pack(predictions, predictions.models.codes + 1, packed, 0)
    rows.pack(labels, None, packed, len(predictions))
    ordered, starts = rows.by_id(packed)
    models = np.arange(-1, len(predictions.models.values))
    rule = Rule(_ANY_DISTANCE, NO_FRONTIER, False, models, models << rows.GROUP_BITS)
    emitted = resolve(ordered, starts, Found.nothing(len(starts) - 1), rule).changes

    # With nothing stored, a prediction's label comes directly after it.
    kinds = np.append(emitted[:, changes.CODE] & changes.KIND_MASK, changes.LABEL)
    predicted = np.flatnonzero(kinds == changes.PREDICTED)
    following = kinds[predicted + 1]
    origins = emitted[predicted, changes.GIVEN]
    y = np.full(len(predictions), np.nan)
    y[origins[following == changes.NEGATIVE]] = 0
    y[origins[following == changes.POSITIVE]] = 1
    stands = np.zeros(len(predictions), bool)
    stands[origins] = True
    return np.flatnonzero(stands), y[stands]
