"""Facts that a reader of a verdict needs to know. `reports/compare/notes.py` has a sentence for each."""

from typing import Literal, NamedTuple

# Why a metric has no figures, or not the verdict that its interval suggests.
Reason = Literal[
    "nothing_to_measure",
    "no_shared_agent",
    "few_runs_affected",
    "within_jitter",
    "both_zero",
    "baseline_zero",
    "rise_understated",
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


class OneSidedAgents(NamedTuple):
    """Agents that only one side has. Their runs are left out."""

    side: str
    agents: list[str]
    runs: int


class WeightedAgents(NamedTuple):
    agents: int


class MixShift(NamedTuple):
    """The agent whose share of the runs changed most."""

    agent: str
    baseline_share: float
    candidate_share: float


class SkippedRuns(NamedTuple):
    """Runs that pass a side's filter, but are not among its `comparable_runs`."""

    runs: int


class OtherModelRuns(NamedTuple):
    """Runs on one side of a swap whose main model is that of the other side. They are left out."""

    is_before_swap: bool
    model: str
    runs: int


class NotJudged(NamedTuple):
    error: str


Note = NoSharedAgent | OneSidedAgents | WeightedAgents | MixShift | SkippedRuns | OtherModelRuns | NotJudged
