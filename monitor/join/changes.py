"""What the join tells the sums: signed rows, each adding one fact or taking it back.

| kind                   | the fact                     | VALUE       | GIVEN                    |
|------------------------|------------------------------|-------------|--------------------------|
| `PREDICTED`            | a prediction stands          | probability | its place in the batch   |
| `NEGATIVE`, `POSITIVE` | it has this label            | probability | when that was first said |
| `PAIRED`               | two models scored one id     | e           | the second model         |
| `CONFLICT`             | a prediction does not stand  |             |                          |
| `LABEL`                | a distinct label exists      |             |                          |

TIME is the prediction's, or for `LABEL` the label's. CODE holds the kind, two flags, the cluster
group and the cell (for `PAIRED`, the first model). e is (y−p₂)² − (y−p₁)².
"""

from monitor.jit import inline

TIME, VALUE, GIVEN, CODE = range(4)
WORDS = 4
PREDICTED, NEGATIVE, POSITIVE, PAIRED, CONFLICT, LABEL = range(6)
KIND_MASK = 7
REMOVED = 8
MARKED = 16
"""On a `LABEL`: it has a prediction. On a labelled prediction: it is the first to use its label,
and so the one from which that label's delay is counted."""
GROUP_SHIFT = 8
CELL_SHIFT = 15
CODE_BITS = 40


@inline
def weight_of(code: int) -> int:
    return -1 if code & REMOVED else 1


@inline
def cell_in(code: int) -> int:
    return (code & ((1 << CODE_BITS) - 1)) >> CELL_SHIFT


@inline
def group_in(code: int) -> int:
    return (code & ((1 << CELL_SHIFT) - 1)) >> GROUP_SHIFT
