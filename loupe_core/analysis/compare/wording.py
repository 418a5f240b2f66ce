"""A comparison in words and table rows, the same in the terminal, in a pull request and on the page."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from loupe_core.analysis.compare.judging import Comparison
from loupe_core.analysis.compare.metrics import ALPHA, TOOL_ERROR_RATE, Result
from loupe_core.analysis.compare.verdicts import Verdict
from loupe_core.reports import formatting
from loupe_core.reports.formatting import UNKNOWN, plural

HEADERS = ("Metric", ">Baseline", ">Candidate", ">Change", ">Interval", "Verdict")
CAVEAT = "A before-and-after comparison cannot rule out other things that changed on the same day."

_MOST_NAMED = 3
_ECHOES = ("latency_p95", "tokens_per_run", "steps_per_run")  # They tend to move with the median and the cost.


class Row(NamedTuple):
    label: str
    baseline: str
    candidate: str
    change: str
    interval: str
    verdict: str


def label(result: Result) -> str:
    return result.metric.label if result.tool is None else result.metric.label.replace("tool", result.tool, 1)


def row(result: Result, comparison: Comparison) -> Row:
    verdict = result.verdict.replace("_", " ") if result.applies else "does not apply"
    if result.runs_needed:
        verdict += f" (~{result.runs_needed:,} more runs)"
    if not comparison.criteria.covers(result):
        verdict += ", not gated"
    interval = UNKNOWN
    if result.low is not None:
        interval = f"{_change(result, result.low)} to {'∞' if result.high is None else _change(result, result.high)}"
    name = label(result) if result.tool or result.metric.label[1].isdigit() else label(result).capitalize()
    show = result.metric.show
    return Row(name, show(result.baseline), show(result.candidate), _change(result, result.change), interval, verdict)


def rows(comparison: Comparison) -> list[Row]:
    return [row(result, comparison) for result in comparison.results]


def headline(comparison: Comparison) -> str:
    """The verdict in one sentence, and a second for what got worse outside the gate."""
    ungated = movements([one for one in comparison.results if not comparison.criteria.covers(one)], "worse")
    return _conclusion(comparison) + (ungated and f" Outside the gate, {ungated}.")


def _conclusion(comparison: Comparison) -> str:
    nothing = "no gated metric" if comparison.criteria.metrics else "nothing"
    verdict, deciding = comparison.verdict, comparison.deciding
    gains = movements(deciding, "better")
    if verdict == "worse":
        return f"Worse: {movements(deciding, 'worse')}{gains and f', though {gains}'}."
    if verdict == "no_change":
        scope = "gated" if comparison.criteria.metrics else "overall"  # A single tool's may still be open.
        return f"No change: no {scope} metric moved by more than {_margins(comparison)}."
    unknown = [label(one) for one in deciding if one.verdict == "inconclusive" and not one.runs_needed]
    blind = f"{_listed(unknown)} cannot be judged" if unknown else ""
    if verdict == "better":
        return f"Better: {gains}; {nothing} is shown to be worse{blind and f', but {blind}'}."
    needed = comparison.runs_needed
    remedy = f"about {needed:,} more runs a side would settle {'the rest' if blind else 'it'}" if needed else ""
    reasons = ", and ".join(filter(None, (blind, remedy))) or "no metric applies"
    return f"Inconclusive: {nothing} is shown to be worse or better; {reasons}."


def movements(results: Iterable[Result], verdict: Verdict) -> str:
    """Such as "median latency rose 31% and cost per run rose 167%"."""
    moved = [one for one in results if one.verdict == verdict]
    if len(moved) <= _MOST_NAMED + 1:
        return _listed([movement(one) for one in moved])
    named = sorted(moved, key=lambda one: one.metric.name in _ECHOES)[:_MOST_NAMED]
    return f"{movements(named, verdict)}; {len(moved) - _MOST_NAMED} more metrics are {verdict}"


def movement(result: Result) -> str:
    verb, show = _verb(result.verdict), result.metric.show
    if result.metric.is_rate or result.change is None:
        return f"{label(result)} {verb} from {show(result.baseline)} to {show(result.candidate)}"
    return f"{label(result)} {verb} {formatting.change(abs(result.change)).removeprefix('+')}"


def footnotes(comparison: Comparison) -> list[str]:
    labels: dict[str, list[str]] = {}
    for one in comparison.results:
        if one.note:
            labels.setdefault(one.note, []).append(label(one))
    return [
        *(f"On {_listed(names)}: {note[0].lower()}{note[1:]}" for note, names in labels.items()),
        *comparison.notes,
        f"All {len(comparison.results)} intervals hold together with {1 - ALPHA:.0%} confidence. "
        f"A change is material from {_margins(comparison)}.",
    ]


def sizes(comparison: Comparison) -> str:
    return f"{plural(comparison.baseline_runs, 'baseline run')}, {plural(comparison.candidate_runs, 'candidate run')}"


def markdown(comparison: Comparison, *, title: str) -> str:
    """For a pull request. Names from traces can neither break the table, link, nor mention anyone."""
    table = [
        _line(header.removeprefix(">") for header in HEADERS),
        _line("---:" if header.startswith(">") else "---" for header in HEADERS),
    ]
    for result in comparison.results:
        *cells, verdict = map(_escaped, row(result, comparison))
        table.append(_line([*cells, f"**{verdict}**" if result.verdict == "worse" else verdict]))
    notes = [f"- {_escaped(note)}" for note in (f"{sizes(comparison)}.", *footnotes(comparison), CAVEAT)]
    return "\n".join([f"### {_escaped(title)}", "", f"**{_escaped(headline(comparison))}**", "", *table, "", *notes])


def _verb(verdict: Verdict) -> str:
    return "rose" if verdict == "worse" else "fell"


def _change(result: Result, value: float | None) -> str:
    return (formatting.points if result.metric.is_rate else formatting.change)(value and round(value, 3))


def _margins(comparison: Comparison) -> str:
    margin = comparison.criteria.margin
    return f"{margin * 100:g}% ({TOOL_ERROR_RATE.margin(margin) * 100:g} pt for rates)"


def _listed(phrases: Sequence[str]) -> str:
    if len(phrases) > _MOST_NAMED + 1:
        phrases = [*phrases[:_MOST_NAMED], f"{len(phrases) - _MOST_NAMED} other metrics"]
    return " and ".join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _escaped(text: str) -> str:
    text = re.sub(r"[\\`*\[\]<>|~&$!]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))
    # No backslash stops a bare address, a mention, an issue number or an :emoji: from working. A word joiner does.
    return re.sub(r"[@#]|:(?=\S)|(?i:www)(?=\.)", "\\g<0>\u2060", text)
