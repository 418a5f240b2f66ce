"""Facts that a reader of a verdict needs to know. `reports/compare/notes.py` has a sentence for each."""

from datetime import date
from typing import Literal, NamedTuple

from loupe_core.analysis.compare.days import Method

# Why a metric has no figures, or not the verdict that its interval suggests.
Reason = Literal[
    "nothing_to_measure",
    "not_on_both_sides",
    "few_runs_affected",
    "within_jitter",
    "both_zero",
    "baseline_zero",
    "rise_understated",
    "unknown_direction",
    "no_control",
]
GapKind = Literal["unpriced", "uncosted", "untallied"]  # The flags of `Side.runs`.


class Gap(NamedTuple):
    """Runs whose figure for a metric is too low, because some of their calls lack a price or usage."""

    side: str
    kind: GapKind
    runs: int
    of_runs: int


class NoSharedAgent(NamedTuple):
    """The sides have no agent in common, so they are compared without weights."""


class OneSided(NamedTuple):
    """Values of a dimension that only one side has. Their runs are left out."""

    side: str
    dimension: str
    values: list[str]
    runs: int


class Weighted(NamedTuple):
    """Both sides have the same mix of these dimensions."""

    dimensions: list[str]


class NotWeighted(NamedTuple):
    """A dimension that should have had the same mix on both sides, but they have almost no value in common."""

    dimension: str


class MixShift(NamedTuple):
    """The value of a weighted dimension whose share of the runs changed most."""

    dimension: str
    value: str
    baseline_share: float
    candidate_share: float


class Timing(NamedTuple):
    """How the variance between days was found. `other_runs` were left out, as the other side did not run then."""

    method: Method
    baseline_days: int
    candidate_days: int
    other_runs: int = 0


class Pairing(NamedTuple):
    dimension: str
    pairs: int
    unpaired_runs: int


class MissingTasks(NamedTuple):
    """Many of the baseline's tasks have no candidate run."""

    tasks: int
    of_tasks: int


class UnendedRuns(NamedTuple):
    """Many candidate runs are left out because they have no end yet. They may have crashed."""

    runs: int
    of_runs: int


class RecoveredCalls(NamedTuple):
    """The share of each side's runs that survived a failed first call, if the candidate's is surely higher."""

    baseline_share: float
    candidate_share: float


class ScoreCoverage(NamedTuple):
    """The share of each side's runs with a score. `late_runs` are left out, as their scores are still arriving."""

    score: str
    baseline_share: float
    candidate_share: float
    late_runs: int


class SkippedRuns(NamedTuple):
    """Runs that pass a side's filter, but are not among its `comparable_runs`."""

    runs: int


class OtherSideRuns(NamedTuple):
    """Runs in one side's period that belong to the other side's model or prompt. They are left out."""

    side: str
    values: list[str]
    runs: int


class CutShort(NamedTuple):
    """A side of a swap stops at another change of the same agent."""

    side: str
    dimension: str
    day: date


class NotRandom(NamedTuple):
    """A roll-out that follows a dimension such as the tenant. It is judged by before and after."""

    dimension: str


class NotJudged(NamedTuple):
    error: str


Concern = MissingTasks | UnendedRuns | RecoveredCalls  # Harm that no metric can show. It forbids `better`.
Note = (
    Concern
    | NoSharedAgent
    | OneSided
    | Weighted
    | NotWeighted
    | MixShift
    | Timing
    | Pairing
    | ScoreCoverage
    | SkippedRuns
    | OtherSideRuns
    | CutShort
    | NotRandom
    | NotJudged
)
