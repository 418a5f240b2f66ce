"""Did one set of runs do worse than another? `docs/regressions.md` gives the method and its error rates.

`comparing` loads the runs, `matching` puts them in strata, and `judging` gives each of the `metrics` its verdict.
"""

from loupe_core.analysis.compare.comparing import compare
from loupe_core.analysis.compare.judging import Comparison, Criteria

__all__ = ["Comparison", "Criteria", "compare"]
