"""A verdict in words, the same in the terminal, in a pull request and on the page."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

from loupe_core.analysis.compare import Comparison
from loupe_core.analysis.compare.metrics import TOOL_ERROR_RATE, Result
from loupe_core.analysis.compare.verdicts import Verdict
from loupe_core.reports import formatting
from loupe_core.reports.formatting import duration, number, percent, plural, usd
from loupe_core.reports.parts import Cell, Tone

CAVEAT = "A before-and-after comparison cannot rule out other things that changed on the same day."
VERDICT_NAMES: dict[Verdict, str] = {
    "worse": "worse",
    "better": "better",
    "no_change": "no change",
    "inconclusive": "inconclusive",
}
VERDICT_TONES: dict[Verdict, Tone] = {"worse": "bad", "better": "good", "inconclusive": "muted"}

_MAX_NAMED = 3
_SECONDARY = ("latency_p95", "tokens_per_run", "steps_per_run")  # They tend to move with the median and the cost.


class MetricText(NamedTuple):
    label: str  # In a sentence. `{tool}` is a tool's name, or the word "tool".
    title: str  # In a table.
    format: Callable[[float | None], str]


_METRICS = {
    "latency_p50": MetricText("median latency", "Median latency", duration),
    "latency_p95": MetricText("p95 latency", "p95 latency", duration),
    "cost_per_run": MetricText("cost per run", "Cost per run", usd),
    "tokens_per_run": MetricText("tokens per run", "Tokens per run", number),
    "steps_per_run": MetricText("steps per run", "Steps per run", partial(number, digits=1)),
    "failure_rate": MetricText("failure rate", "Failure rate", percent),
    "tool_error_rate": MetricText("{tool} error rate", "Tool error rate", percent),
    "tool_latency": MetricText("{tool} latency", "Tool latency", duration),
}


class Headline(NamedTuple):
    verdict: Verdict
    explanation: str

    def cells(self) -> list[Cell]:
        name = VERDICT_NAMES[self.verdict].capitalize()
        return [Cell(f"{name}:", tone=VERDICT_TONES.get(self.verdict)), Cell(f" {self.explanation}")]

    def __str__(self) -> str:
        return "".join(cell.text for cell in self.cells())


def label(result: Result) -> str:
    return _METRICS[result.metric.name].label.format(tool=result.tool or "tool")


def title(result: Result) -> str:
    return label(result) if result.tool else _METRICS[result.metric.name].title


def value_text(result: Result, value: float | None) -> str:
    return _METRICS[result.metric.name].format(value)


def headline(comparison: Comparison) -> Headline:
    """The verdict in one sentence, and a second one for what got worse outside the gate."""
    ungated = movements([one for one in comparison.results if not comparison.criteria.covers(one)], "worse")
    return Headline(comparison.verdict, _explanation(comparison) + (ungated and f" Outside the gate, {ungated}."))


def _explanation(comparison: Comparison) -> str:
    nothing = "no gated metric" if comparison.criteria.metrics else "nothing"
    verdict, deciding = comparison.verdict, comparison.deciding
    gains = movements(deciding, "better")
    if verdict == "worse":
        return f"{movements(deciding, 'worse')}{gains and f', though {gains}'}."
    if verdict == "no_change":
        scope = "gated" if comparison.criteria.metrics else "overall"  # A single tool's may still be inconclusive.
        return f"no {scope} metric moved by more than {margins(comparison)}."
    unknown = [label(one) for one in deciding if one.verdict == "inconclusive" and not one.runs_needed]
    unjudged = f"{listed(unknown)} cannot be judged" if unknown else ""
    if verdict == "better":
        return f"{gains}; {nothing} is shown to be worse{unjudged and f', but {unjudged}'}."
    needed = comparison.runs_needed
    remedy = f"about {needed:,} more runs per side would decide {'the rest' if unjudged else 'it'}" if needed else ""
    reasons = ", and ".join(filter(None, (unjudged, remedy))) or "no metric applies"
    return f"{nothing} is shown to be worse or better; {reasons}."


def movements(results: Iterable[Result], verdict: Verdict) -> str:
    """Such as "median latency rose 31% and cost per run rose 167%"."""
    moved = [one for one in results if one.verdict == verdict]
    ranked = sorted(moved, key=lambda one: one.metric.name in _SECONDARY)
    if len(rest := ranked[_MAX_NAMED:]) <= 1:
        return listed([movement(one) for one in moved])
    return f"{movements(ranked[:_MAX_NAMED], verdict)}; {len(rest)} more metrics are {verdict}"


def movement(result: Result) -> str:
    verb = "rose" if result.verdict == "worse" else "fell"
    if result.metric.is_rate or result.change is None:
        before, after = (value_text(result, value) for value in (result.baseline, result.candidate))
        return f"{label(result)} {verb} from {before} to {after}"
    return f"{label(result)} {verb} {formatting.change(result.change, signed=False)}"


def sizes(comparison: Comparison) -> str:
    baseline = plural(comparison.baseline_runs, "baseline run")
    return f"Compared {baseline} with {plural(comparison.candidate_runs, 'candidate run')}."


def margins(comparison: Comparison) -> str:
    margin = comparison.criteria.margin
    return f"{formatting.hundredths(margin)}% ({formatting.hundredths(TOOL_ERROR_RATE.margin(margin))} pt for rates)"


def listed(phrases: Sequence[str]) -> str:
    if len(rest := phrases[_MAX_NAMED:]) > 1:
        phrases = [*phrases[:_MAX_NAMED], f"{len(rest)} other metrics"]
    return " and ".join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))
