"""The normal approximation overstates a sum of few rare events. This corrects it."""

import numpy as np

from monitor.arrays import Floats


def skew_corrected(z: Floats, skewness: Floats) -> Floats:
    """The size of z as the root deviance of a Poisson variable with this skewness γ.

    With u = γz, that is √(2[(1+u)ln(1+u) − u])/abs(γ), which tends to abs(z) as γ does to 0.
    """
    with np.errstate(all="ignore"):
        u = np.maximum(skewness * z, -0.99999)
        corrected = np.sqrt(2 * ((1 + u) * np.log1p(u) - u)) / np.abs(skewness)
    return np.where(np.abs(u) < 1e-4, np.abs(z), corrected)
