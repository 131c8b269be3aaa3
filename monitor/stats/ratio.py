"""Division in which "undefined" is an answer."""

import numpy as np

from monitor.arrays import Floats


def ratio(top: Floats, bottom: Floats) -> Floats:
    """NaN wherever the denominator is not above zero, or is so small that the result overflows."""
    with np.errstate(all="ignore"):
        quotient = top / bottom
    return np.where((bottom > 0) & np.isfinite(quotient), quotient, np.nan)
