"""`loupe check`: the list of what needs attention. The overview and the notifications use the same list."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from urllib.parse import urlencode

from loupe_core.analysis.alerts import find_incidents, worst_first
from loupe_core.analysis.alerts.blind_spots import refused_input
from loupe_core.analysis.alerts.budgets import unwatched_budgets
from loupe_core.analysis.alerts.causes import Causes, find_causes, has_causes
from loupe_core.analysis.alerts.harmful_swaps import swap_standing
from loupe_core.analysis.alerts.incident import Incident, Kind, Silence
from loupe_core.analysis.alerts.timeline import at_last_look
from loupe_core.analysis.selection import Selection
from loupe_core.reports.alerts.wording import (
    Words,
    ending_of,
    ending_of_swap,
    ending_without_record,
    evidence_of,
    subject_of,
    title_of,
)
from loupe_core.reports.costs.budgets import unknown_budget_sentence
from loupe_core.reports.documents import Document
from loupe_core.reports.formatting import plural, timestamp
from loupe_core.reports.links import Link
from loupe_core.reports.parts import Lines
from loupe_core.reports.renames import suggest_alias
from loupe_core.reports.report import Block, Report

Call = Callable[..., Any]  # `call(function, *arguments)`. The dashboard passes one that caches.


@dataclass(frozen=True)
class Alert:
    """An open incident in words. `private_message` may leave the machine: it quotes no error and names no person."""

    incident: Incident
    title: str
    subject: str
    message: str
    private_message: str
    link: Link


class AlertDocument(Document, frozen=True):
    """`id` stays the same while the incident lasts. `usd` is the extra spend so far."""

    id: str
    kind: Kind
    agent: str | None
    since: datetime
    message: str
    url: str
    usd: float | None


class Alerts:
    """What is open at `selection.now`, worst first, and how each of the earlier incidents ended."""

    def __init__(self, selection: Selection, call: Call = lambda function, *arguments: function(*arguments)) -> None:
        self.selection, self._look = selection.all_time(), at_last_look(selection)
        # Refused input is never cached: it does not change the snapshot.
        found = [*call(find_incidents, self._look), *refused_input(selection)]
        in_order = worst_first([one for one in found if not one.ended], self._look.now)
        self.open = [self._alert(one, call) for one in in_order]
        self.endings = {one.id: ending_of(one) for one in found if one.ended}
        self.renames = [one.facts.rename for one in found if isinstance(one.facts, Silence) and one.facts.rename]

    def _alert(self, incident: Incident, call: Call) -> Alert:
        causes = call(find_causes, self._look, incident) if has_causes(incident) else Causes()
        tz = self.selection.tz
        full, private = (Words(tz, private).message(incident, causes) for private in (False, True))
        evidence = evidence_of(incident, causes, tz)
        return Alert(incident, title_of(incident), subject_of(incident), full, private, evidence)

    def why_gone(self, kind: str, topic: str) -> str:
        """For an incident that is neither open nor among the `endings`."""
        return ending_of_swap(swap_standing(self._look, topic)) if kind == "swap_worse" else ending_without_record(kind)

    def url(self, alert: Alert) -> str:
        """The address of the evidence. Without a `dashboard` in the settings, it is a path."""
        link = alert.link
        kept = [one.params() for one in self.selection.filters if link.keeps != "nothing"]
        params = {key: value for one in (*kept, link.params) for key, value in one.items() if value is not None}
        base = (self.selection.settings.notify.dashboard or "").rstrip("/")
        return f"{base}/{link.page}{'?' * bool(params)}{urlencode(params, doseq=True, safe='=,:')}"


class CheckReport(Report):
    def __init__(self, selection: Selection) -> None:
        super().__init__(selection)
        self.alerts = Alerts(selection)
        self.fails_gate = bool(self.alerts.open)
        self._has_runs = not selection.between(None, selection.now).runs().head(1).collect().is_empty()
        self._unwatched = unwatched_budgets(at_last_look(selection)) if self._has_runs else []

    def document(self) -> list[AlertDocument]:
        return [
            AlertDocument.from_row(
                vars(alert.incident), id=alert.incident.id, message=alert.message, url=self.alerts.url(alert)
            )
            for alert in self.alerts.open
        ]

    def blocks(self) -> Iterator[Block]:
        selection, count = self.alerts.selection, len(self.alerts.open)
        found = f"{plural(count, 'thing')} {'needs' if count == 1 else 'need'}" if count else "Nothing needs"
        yield Lines([f"{found} attention at {timestamp(selection.now, selection.tz, seconds=False)} {selection.tz}."])
        for alert in self.alerts.open:
            yield Lines([f"{alert.title}: {' '.join(alert.message.split())}", f"  {self.alerts.url(alert)}"])

    def messages(self) -> Iterator[str]:
        if not self._has_runs:  # Otherwise a misspelt filter would look like good news.
            yield "No run up to that time matches, so nothing was checked. `loupe runs` lists the store's runs."
        yield from map(unknown_budget_sentence, self._unwatched)
        yield from map(suggest_alias, sorted(self.alerts.renames, key=lambda one: one.old))
