"""An incident in words: what, since when, how much, the likely cause, and where to look."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from loupe_core.analysis.alerts.causes import Causes, NewVersion
from loupe_core.analysis.alerts.harmful_swaps import LONGEST_WEEKS, Standing
from loupe_core.analysis.alerts.incident import (
    LONGEST_DAYS,
    Burst,
    HarmfulSwap,
    Incident,
    Kind,
    NewError,
    Overrun,
    Shift,
    Silence,
    UnpricedCalls,
)
from loupe_core.analysis.failures.groups import group_id
from loupe_core.analysis.standouts import Standout
from loupe_core.reports.compare.headline import headline, is_trade_off
from loupe_core.reports.costs.budgets import budget_link, budget_name, budget_sentence
from loupe_core.reports.formatting import day, duration, number, percent, plural, usd
from loupe_core.reports.links import Link, Value, link
from loupe_core.reports.missing_input import SOURCES_PAGE, describe_missing_input
from loupe_core.reports.standouts import standout_name
from loupe_core.reports.swaps import describe_swap, swap_link
from loupe_core.schema.filter import Filter
from loupe_core.store.ledger import MissingInput

TITLES: dict[Kind, str] = {
    "spend_spike": "Spend spike",
    "cache_drop": "Cache drop",
    "score_drop": "Worse scores",
    "failure_rise": "More failures",
    "latency_rise": "Slower runs",
    "failing_tool": "Failing tool",
    "new_failure": "New error",
    "swap_worse": "Harmful model swap",
    "budget": "Budget",
    "no_data": "No traces",
    "unpriced": "Unpriced calls",
    "refused": "Refused input",
}

_MAX_NAME, _MAX_VERSIONS = 80, 4
_NOW = ("", "has", "is", "are")
_CONTEXT = timedelta(days=7)  # A link to a chart also shows the days before.
# The parts of an error that cannot be a quotation: the exception's type and an HTTP status.
_ERROR_TYPE = re.compile(r"(?:[a-z_]+\.)*[A-Z]\w*(?:Error|Exception|Timeout)(?=:|$)|HTTP [45]\d\d\b")
# Values of other dimensions may be personal data or pieces of a prompt.
_IMPERSONAL = re.compile(
    r"(?i)(environment|service|tag|release|model|provider|prompt)$"
    r"|attr\.(.*[._ ])?(tenant|customer|account|org|organi[sz]ation|team|plan|region|feature)([._ ]?(id|name))?$"
)


class Words(NamedTuple):
    """The wording of one check. With `private`, it leaves out trace text that may quote a prompt or name a person."""

    tz: str
    private: bool = False

    def message(self, incident: Incident, causes: Causes) -> str:
        return " ".join([self._finding(incident), *self._causes(incident, causes)])

    def _finding(self, incident: Incident) -> str:
        agent, since = _name(incident.agent or ""), self._time(incident.since)
        match incident.facts:
            case Shift() as shift:
                return self._shift(incident, shift)
            case Burst(spent_usd, usual_usd, runs, usual_runs, last):
                return (
                    f"{agent} spent {usd(spent_usd)} {self._period(incident.since, last)}, in {plural(runs, 'run')}. "
                    f"Usual for that time of the week: {usd(usual_usd)}, in {_about_runs(usual_runs)}."
                )
            case NewError() as error:
                share = f"{error.runs:,} of {plural(error.of_runs, 'run')}"
                where = "" if error.name == incident.agent else f" in {_name(error.name)}"
                return f"{agent} has had a new error{where} since {since}, in {share}{self._error_text(error)}"
            case Silence(expected, resumed):
                source = f"from {agent}" if incident.agent else "from any agent"
                missed = f" There are usually {_about_runs(expected)} in that time." if expected > 1 else ""
                if resumed:
                    return f"No run came {source} {self._period(incident.since, resumed)}.{missed} Runs have resumed."
                check = "it still runs and" if incident.agent else "the agents still run, that they export and"
                return f"No run has come {source} since {since}.{missed} Check that {check} that Loupe gets the traces."
            case HarmfulSwap(swap, comparison):
                # The notes can name a value of any dimension that the settings adjust for.
                verdict = headline(replace(comparison, notes=()) if self.private else comparison)
                return " ".join([f"{describe_swap(swap)}.", verdict.decision, *verdict.remarks])
            case Overrun(status, month):
                return budget_sentence(status, month)
            case UnpricedCalls(calls):
                model = _name(incident.subject or "an unnamed model")
                return (
                    f"No price is known for {plural(calls, 'call')} to {model} since {since}, "
                    "so spend is shown too low. Add the model to the price file."
                )
            case MissingInput() as missing:
                return str(describe_missing_input(missing).note)

    def _shift(self, incident: Incident, shift: Shift) -> str:
        before, after = _level(incident.kind, shift.usual), _level(incident.kind, shift.level)
        way = "rose" if shift.level > shift.usual else "fell"
        when = (
            self._period(incident.since, shift.last) if shift.has_recovered else f"since {self._time(incident.since)}"
        )
        cost = f" That has cost {usd(incident.usd)} more than usual." if incident.usd else ""
        now = " It is back to normal now." if shift.has_recovered else ""
        runs = plural(shift.runs, "scored run" if incident.kind == "score_drop" else "run")
        return f"{_measure(incident)} {way} from {before} to {after}, in {runs} {when}.{cost}{now}"

    def _error_text(self, error: NewError) -> str:
        if not self.private:
            return f": {error.signature.rstrip('.')}."
        kind = _ERROR_TYPE.match(error.signature)
        return f": {kind[0]}." if kind else "."

    def _causes(self, incident: Incident, causes: Causes) -> Iterator[str]:
        if loop := causes.loop:
            tool = f" and called {_name(loop.tool)} {loop.tool_calls:,} times" if loop.tool else ""
            yield (
                f"Likely cause: a loop in {plural(len(loop.run_ids), 'run')}. "
                f"{'It' if len(loop.run_ids) == 1 else 'The most expensive'} made {loop.calls:,} model calls "
                f"(usually {number(loop.usual_calls)}){tool}."
            )
        if found := causes.standout:
            values, what = self._values(found), "the extra spend" if found.usd else _AFFECTED.get(incident.kind)
            part = f"{_whole(min(found.share, 1))} of {what}"
            when, has, is_, are = (" in the first week", "had", "was", "were") if causes.is_first_week else _NOW
            if causes.growth:
                old, new = map(_whole, causes.growth)
                also = f", and {has} {part}" if what else ""
                yield f"Likely cause: {values} grew from {old} to {new} of the agent's runs{when}{also}."
            elif found.usd:
                yield f"{part}{when} {is_} in {values}, which had {_whole(found.usual_share)} of the spend before."
            else:
                yield f"{part}{when} {are} in {values}, which {has} {_whole(found.usual_share)} of the agent's runs."
        if causes.versions:
            is_other = found and found.dimension.name not in {version.dimension for version in causes.versions}
            label = "At the same time," if loop or causes.growth or is_other else "Likely cause:"
            yield f"{label} {', and '.join(map(_version, causes.versions[:_MAX_VERSIONS]))}."

    def _values(self, found: Standout) -> str:
        if not self.private or _IMPERSONAL.match(found.dimension.name):
            return _name(standout_name(found))
        return f"{'one value' if len(found.values) == 1 else 'a group of values'} of {_name(found.dimension.name)}"

    def _time(self, moment: datetime) -> str:
        local = moment.astimezone(ZoneInfo(self.tz))
        return f"{day(local)} {local:%H:%M %Z}"

    def _period(self, since: datetime, until: datetime) -> str:
        first, last = (moment.astimezone(ZoneInfo(self.tz)) for moment in (since, until))
        if first.date() == last.date():
            return f"on {day(first)} between {first:%H:%M} and {last:%H:%M %Z}"
        return f"between {day(first)} {first:%H:%M} and {self._time(until)}"


_AFFECTED: dict[Kind, str] = {
    "failure_rise": "the failed runs",
    "latency_rise": "the slow runs",
    "score_drop": "the runs with bad scores",
    "failing_tool": "the runs in which it failed",
    "new_failure": "the runs with this error",
}


def title_of(incident: Incident) -> str:
    if isinstance(incident.facts, HarmfulSwap) and is_trade_off(incident.facts.comparison):
        return "Model swap with a trade-off"
    return TITLES[incident.kind]


def subject_of(incident: Incident) -> str:
    """A few words that distinguish this incident from others of its kind."""
    match incident.kind, incident.facts:
        case _, HarmfulSwap(swap):
            detail = f"{swap.old} to {swap.new}"
        case _, NewError(name=name, signature=signature):
            kind = _ERROR_TYPE.match(signature)
            detail = kind[0] if kind else name * (name != incident.agent)
        case _, Overrun(status, month):
            detail = f"{budget_name(status)}, {month.first:%B %Y}"
        case "no_data", _ if incident.agent is None:
            detail = "all agents"
        case _:
            detail = incident.subject or ""
    return ", ".join(_name(part) for part in (incident.agent, detail) if part)


def ending_of(incident: Incident) -> str:
    if isinstance(incident.facts, Silence) and (rename := incident.facts.rename):
        return f"It was probably renamed to {_name(rename.new)}."
    if incident.ending == "no_runs":
        return "There has been no run to measure it on for over a week."
    if incident.ending == "accepted" and incident.kind == "no_data":
        return f"It has still sent nothing after {LONGEST_DAYS} days, so Loupe assumes that it was retired."
    if incident.ending == "accepted":
        return "It has not recovered. It has lasted so long that Loupe now treats it as normal."
    if incident.kind == "no_data":
        return "Runs have resumed."
    return "It is back to normal." + (f" It cost {usd(incident.usd)} more than usual." if incident.usd else "")


def ending_of_swap(standing: Standing | None) -> str:
    if standing == "replaced":
        return "The new model is no longer in use."
    if standing == "old":
        return f"The new model is still in use. Loupe stops reporting a swap after {LONGEST_WEEKS} weeks."
    if standing == "current":
        return "The new model is still in use, but with more runs the harm is no longer clear."
    return "Loupe no longer follows this swap. That does not mean that it was undone: see loupe swaps."


def ending_without_record(kind: str) -> str:
    """For an incident that left the list, and whose end the check has no record of."""
    return {
        "budget": "The month is over, the budget has changed, or it is now expected to hold.",
        "no_data": "The traces have arrived, or the agent has a new name.",
        "unpriced": "The model has a price now, or has not been called for a week.",
        "refused": "No input is refused any more.",
    }.get(kind, "With the traces and prices that the store has now, it is not an incident.")


def evidence_of(incident: Incident, causes: Causes, tz: str) -> Link:
    first_day = incident.since.astimezone(ZoneInfo(tz)).date()
    runs: dict[str, Value] = {"agent": incident.agent, "since": str(first_day), "until": None}
    with_context = runs | {"since": str(first_day - _CONTEXT)}
    match incident.kind, incident.facts:
        case _, Burst():
            return link("run", id=causes.loop.run_ids[0]) if causes.loop else link("runs", **runs, sort="cost")
        case _, HarmfulSwap(swap):
            return swap_link(swap)
        case _, Overrun(status, month):
            return budget_link(status, month)
        case _, NewError() as error:
            return link("failures", **with_context, cause=group_id(vars(error)))
        case "failing_tool", _:
            return link("failures", **with_context, tool=incident.subject)
        case "failure_rise", _:
            return link("failures", **with_context)
        case _, Shift() as shift:
            return _before_and_after(incident, shift)
        case "no_data", _:
            return link("runs", **with_context) if incident.agent else SOURCES_PAGE
        case _, UnpricedCalls(last=last):
            return link("costs", month=f"{last.astimezone(ZoneInfo(tz)):%Y-%m}")
        case _:
            return SOURCES_PAGE


def _before_and_after(incident: Incident, shift: Shift) -> Link:
    first, since, last = (
        f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M}Z"
        for moment in (incident.since - 2 * _CONTEXT, incident.since, shift.last)
    )
    agent, until = incident.agent or "", {"until": last} if shift.has_recovered else {}
    baseline, candidate = Filter(agent=agent, since=first, until=since), Filter(agent=agent, since=since, **until)
    return link("compare", baseline=str(baseline), candidate=str(candidate), since=None, until=None)


def _version(version: NewVersion) -> str:
    what = f"the {version.dimension}" + (f" of {_name(version.subagent)}" if version.subagent else "")
    old, new = _name(version.old), _name(version.new)
    name, at, _ = old.partition("@")
    if version.dimension == "prompt" and at and new.startswith(name + at):
        what, old, new = f"the version of {what}", old.removeprefix(name + at), new.removeprefix(name + at)
    verb = "began to move" if version.is_partial else "changed"
    return f"{what} {verb} from {old} to {new} on {day(version.day)}"


def _measure(incident: Incident) -> str:
    agent, subject = _name(incident.agent or ""), _name(incident.subject or "")
    measure = {
        "spend_spike": "cost per run",
        "cache_drop": "cache hit rate",
        "score_drop": f"mean {subject} score",
        "failure_rise": "failure rate",
        "latency_rise": "typical run time",
        "failing_tool": f"error rate of the tool {subject}",
    }[incident.kind]
    return f"In {agent}, the {measure}"


def _level(kind: Kind, level: float) -> str:
    if kind == "spend_spike":
        return usd(level)
    if kind == "latency_rise":
        return duration(level)
    return number(level, digits=2) if kind == "score_drop" else percent(level)


def _about_runs(runs: float) -> str:
    return f"about {plural(round(runs), 'run')}" if runs >= 0.5 else "less than one run"


def _whole(share: float) -> str:
    return f"{share:.0%}"


def _name(text: str) -> str:
    return text if len(text) <= _MAX_NAME else text[: _MAX_NAME - 1] + "…"
