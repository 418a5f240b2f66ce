"""An incident, and the facts that each kind has."""

import hashlib
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Literal

from loupe_core.analysis.compare import Comparison
from loupe_core.analysis.costs.budgets import BudgetStatus
from loupe_core.analysis.costs.month import Month
from loupe_core.analysis.renames import Rename
from loupe_core.analysis.swaps import Swap
from loupe_core.store.ledger import MissingInput

Kind = Literal[
    "spend_spike",
    "cache_drop",
    "score_drop",
    "failure_rise",
    "latency_rise",
    "failing_tool",
    "new_failure",
    "swap_worse",
    "budget",
    "no_data",
    "unpriced",
    "refused",
]
# accepted: it lasted so long that it is now the usual level. no_runs: nothing is left to measure it on.
# renamed: a silent agent goes on under a new name, so the incident ended as it opened.
Ending = Literal["recovered", "accepted", "no_runs", "renamed"]

SHORTEST = timedelta(hours=24)
LONGEST_DAYS = 28
MIN_USD = 5.0  # Less extra spend than this is not an incident.
USD_PER_HARMED_RUN = 1.0  # Only for putting incidents in order.
MINOR_HARM = 0.1  # What a slow or missing run counts, where a failed one counts 1.


@dataclass(frozen=True)
class Shift:
    """A measure of `runs` runs was at `level` until `last`, where `usual` was expected."""

    usual: float
    level: float
    runs: int
    last: datetime
    has_recovered: bool


@dataclass(frozen=True)
class Burst:
    """What was spent until `last`, against the usual amount for those hours."""

    spent_usd: float
    usual_usd: float
    runs: int
    usual_runs: float
    last: datetime


@dataclass(frozen=True)
class NewError:
    """`signature` is trace text, and may quote a prompt or an output."""

    kind: str
    name: str
    signature: str
    runs: int
    of_runs: int
    last: datetime


@dataclass(frozen=True)
class Silence:
    expected_runs: int
    resumed: datetime | None
    rename: Rename | None = None


@dataclass(frozen=True)
class HarmfulSwap:
    swap: Swap
    comparison: Comparison


@dataclass(frozen=True)
class UnpricedCalls:
    calls: int
    last: datetime


@dataclass(frozen=True)
class Overrun:
    status: BudgetStatus
    month: Month


Facts = Shift | Burst | NewError | Silence | HarmfulSwap | Overrun | UnpricedCalls | MissingInput


@dataclass(frozen=True)
class Incident:
    """Something that needs, or needed, attention.

    Attributes:
        subject: The tool, score, model or other thing that it is about, if the agent can have several of this kind.
        since: When it began.
        opened: When a check could first report it. None if that is not known: the state is only known for now.
        usd: The extra spend.
        harmed_runs: The extra runs that failed or scored worse. Runs with less harm count in part.
        stage: It rises when the incident gets worse in a way that is news, as when a budget runs out.
        first_since: The `since` of the incident that this one continues.
    """

    kind: Kind
    agent: str | None
    subject: str | None
    since: datetime
    facts: Facts
    opened: datetime | None = None
    ended: datetime | None = None
    ending: Ending | None = None
    usd: float | None = None
    harmed_runs: float = 0
    stage: int = 0
    first_since: datetime | None = None

    def continuing(self, earlier: "Incident") -> "Incident":
        """This incident under the id of an earlier one, which was still open when it came."""
        return replace(self, opened=earlier.opened, first_since=earlier.first_since or earlier.since)

    @property
    def topic(self) -> str:
        """The same for every incident of this kind, agent and subject. At most one of them is open."""
        return topic_of(self.kind, self.agent, self.subject)

    @property
    def id(self) -> str:
        day = (self.first_since or self.since).astimezone(UTC).date()
        return _digest(self.topic, str(day) if self.opened else None)

    @property
    def stops_all_traces(self) -> bool:
        return self.agent is None and isinstance(self.facts, Silence) and not self.facts.resumed

    @property
    def severity(self) -> float:
        if self.stops_all_traces:
            return float("inf")  # Without traces, no other check works.
        return (self.usd or 0) + USD_PER_HARMED_RUN * self.harmed_runs


def topic_of(kind: Kind, agent: str | None, subject: str | None) -> str:
    return _digest(kind, agent, subject)


def _digest(*parts: str | None) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]
