"""calmon tells a team when its models' probabilities stop being true."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from monitor.report.notebook import evaluate

__all__ = ["evaluate"]


def __getattr__(name: str) -> object:
    """Import `evaluate` on first use, so that the command line starts without NumPy."""
    if name != "evaluate":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from monitor.report.notebook import evaluate

    return evaluate
