"""The choices that shape a task's statistics."""

from monitor.config.base import Strict


class StatisticsOptions(Strict):
    thresholds: tuple[float, ...] = ()
    """Probabilities at which to count rows and precision."""
