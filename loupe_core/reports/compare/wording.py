"""Metrics and their changes in words, the same in the terminal, in a pull request and on the page."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

from loupe_core.analysis.compare import Comparison
from loupe_core.analysis.compare.judging import priority
from loupe_core.analysis.compare.metrics import COST, FAILURE_RATE, LATENCY, TOOL_ERROR_RATE, Result
from loupe_core.analysis.compare.verdicts import Verdict
from loupe_core.reports import formatting
from loupe_core.reports.formatting import UNKNOWN, duration, number, percent, plural, usd
from loupe_core.reports.parts import Tone

VERDICT_NAMES: dict[Verdict, str] = {
    "worse": "worse",
    "better": "better",
    "no_change": "no change",
    "inconclusive": "inconclusive",
}
VERDICT_TONES: dict[Verdict, Tone] = {"worse": "bad", "better": "good", "inconclusive": "muted"}

_MAX_NAMED = 3
_MAX_TOOLS = 2
# A metric is named only if none of these, which tend to move with it, is named already.
_IMPLIED_BY = {
    "latency_p95": {"latency_p50"},
    "tokens_per_run": {"cost_per_run"},
    "steps_per_run": {"cost_per_run", "tokens_per_run", "latency_p50"},
}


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


class _Phrase(NamedTuple):
    text: str
    needs_subject: bool = False  # Such as "40% faster".


def label(result: Result) -> str:
    return result.metric.score or _METRICS[result.metric.name].label.format(tool=result.tool or "tool")


def title(result: Result) -> str:
    if result.metric.score:
        return f"Score: {result.metric.score}"
    return label(result) if result.tool else _METRICS[result.metric.name].title


def value_text(result: Result, value: float | None) -> str:
    if not result.metric.score:
        return _METRICS[result.metric.name].format(value)
    if value is None or result.metric.is_rate:
        return percent(value) if result.metric.is_rate else UNKNOWN
    return f"{value:.2g}" if 0 < abs(value) < 0.1 else number(value, digits=2)


def before_and_after(result: Result) -> str:
    return f"{value_text(result, result.baseline)} → {value_text(result, result.candidate)}"


def movement(result: Result) -> str:
    """One metric, such as "median latency rose 31%"."""
    verb = "rose" if _has_risen(result) else "fell"
    if result.metric.is_rate or result.metric.score or result.change is None:
        before, after = (value_text(result, value) for value in (result.baseline, result.candidate))
        return f"{label(result)} {verb} from {before} to {after}"
    return f"{label(result)} {verb} {_size(result)}"


def movements(results: Iterable[Result], verdict: Verdict, *, subject: str | None = "runs are") -> str:
    """What a verdict rests on, such as "more runs fail (1.0% → 8.9%) and runs are 37% slower".

    With no `subject`, a text that starts with "37% slower" is left so.
    """
    moved = sorted((one for one in results if one.verdict == verdict), key=priority)
    texts: list[str] = []
    has_subject = subject is None
    for text, needs_subject in _phrases(moved, verdict):
        texts.append(f"{subject or 'runs are'} {text}" if needs_subject and not has_subject else text)
        has_subject = needs_subject
    return listed(texts, most=len(texts))


def _phrases(moved: Sequence[Result], verdict: Verdict) -> list[_Phrase]:
    phrases = []
    if scores := [f"{label(one)} {before_and_after(one)}" for one in moved if one.metric.score]:
        phrases.append(_Phrase(f"answers are {verdict} ({', '.join(scores[:_MAX_NAMED])})"))
    by_name = {one.metric.name: one for one in moved}
    for name in dict.fromkeys(one.metric.name for one in moved if not one.metric.score):
        results = [one for one in moved if one.metric.name == name]
        if _IMPLIED_BY.get(name, set()).isdisjoint(by_name):
            named = [one for one in results if one.tool] or results
            phrases += [_phrase(one, by_name.get("tokens_per_run")) for one in named[:_MAX_TOOLS]]
            if others := named[_MAX_TOOLS:]:
                phrases.append(_Phrase(f"the same holds for {plural(len(others), 'other tool')}"))
    return phrases


def _phrase(result: Result, tokens: Result | None) -> _Phrase:
    has_risen, name = _has_risen(result), result.metric.name
    more, slower = ("more", "slower") if has_risen else ("less", "faster")
    if result.metric is FAILURE_RATE:
        return _Phrase(f"{'more' if has_risen else 'fewer'} runs fail ({before_and_after(result)})")
    if result.metric is TOOL_ERROR_RATE:
        subject = f"{result.tool} fails" if result.tool else "tool calls fail"
        return _Phrase(f"{subject} {more} often ({before_and_after(result)})")
    if result.change is None or name in ("tokens_per_run", "steps_per_run"):
        return _Phrase(movement(result))
    if result.metric is LATENCY:
        return _Phrase(f"{_size(result)} {slower}", needs_subject=True)
    if result.metric is COST:
        is_cause = has_risen and tokens and (tokens.change or 0) >= result.change / 2
        cause = f" ({_size(tokens)} more tokens)" if tokens and is_cause else ""
        return _Phrase(f"{_size(result)} {'more expensive' if has_risen else 'cheaper'}{cause}", needs_subject=True)
    subject = f"{result.tool} is" if result.tool else "the slowest runs (p95) are"
    return _Phrase(f"{subject} {_size(result)} {slower}")


def _has_risen(result: Result) -> bool:
    return (result.change or (result.candidate or 0) - (result.baseline or 0)) > 0


def _size(result: Result) -> str:
    return formatting.change(result.change, signed=False)


def sizes(comparison: Comparison) -> str:
    baseline = plural(comparison.baseline_runs, "baseline run")
    return f"Compared {baseline} with {plural(comparison.candidate_runs, 'candidate run')}."


def margins(comparison: Comparison) -> str:
    margin, hundredths = comparison.criteria.margin, formatting.hundredths
    others = set()
    for metric in (one.metric for one in comparison.scores if one.metric.part or not one.metric.is_rate):
        unit = " pt for checks" if metric.is_rate else "% for scores"
        others.add(hundredths(metric.margin(margin)) + unit)
    parts = [f"{hundredths(TOOL_ERROR_RATE.margin(margin))} pt for rates", *sorted(others)]
    return f"{hundredths(margin)}% ({', '.join(parts)})"


def listed(phrases: Sequence[str], *, most: int = _MAX_NAMED) -> str:
    if len(rest := phrases[most:]) > 1:
        phrases = [*phrases[:most], f"{len(rest)} other metrics"]
    return " and ".join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))
