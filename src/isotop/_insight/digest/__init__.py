"""What was unusual in a span of history, as sentences. docs/digest.md gives the rules."""

from isotop._insight.digest.finding import PlotFinding
from isotop._insight.digest.gather import findings

__all__ = ["PlotFinding", "findings"]
