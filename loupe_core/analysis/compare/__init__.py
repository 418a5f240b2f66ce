"""Did one set of runs do worse than another? `docs/regressions.md` gives the method and its error rates."""

from loupe_core.analysis.compare.judging import Comparison, Criteria, compare

__all__ = ["Comparison", "Criteria", "compare"]
