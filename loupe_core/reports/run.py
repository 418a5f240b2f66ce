"""`loupe show` and the run page: one run's totals, its steps, and what stands out in it."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from loupe_core.analysis.run.calls import Calls, calls_of
from loupe_core.analysis.run.detail import Asker, Execution, asker_of
from loupe_core.analysis.run.failure import failure_of
from loupe_core.analysis.run.findings import (
    CostliestCall,
    Finding,
    RepeatedCalls,
    SerialCalls,
    SlowestStep,
    quick_findings,
)
from loupe_core.analysis.run.partners import Partner
from loupe_core.analysis.run.totals import duration_ms, totals, uncounted
from loupe_core.analysis.run.tree import tree
from loupe_core.analysis.scores.figures import means_of_runs, scores_of_run
from loupe_core.analysis.selection import Selection
from loupe_core.analysis.traces import OpenRun, find_run
from loupe_core.reports.documents import Document
from loupe_core.reports.formatting import (
    cost,
    duration,
    indented_name,
    number,
    percent,
    plural,
    timeline,
    timestamp,
    usd,
)
from loupe_core.reports.missing_input import MissingInputDocument
from loupe_core.reports.parts import Lines
from loupe_core.reports.report import Block, Report
from loupe_core.reports.scores import ScoreDocument, ScoredRun, run_scores_table, with_scores
from loupe_core.reports.table import Column, Row, Table
from loupe_core.schema.model import Run, Step

_MAX_TEXT = 200
_MAX_ERROR = 4000
_NO_MESSAGE = "error"  # What importers store for a failure without a message.
_COUNT_LABELS = {
    "steps": "Steps",
    "llm_calls": "Model calls",
    "tool_calls": "Tool calls",
    "errors": "Errors",
    "input_tokens": "Tokens in",
    "output_tokens": "Tokens out",
}
STEP_LABELS = {
    "model": "Model",
    "prompt": "Prompt",
    "subagent": "Sub-agent",
    "duration_ms": "Duration",
    "cost_usd": "Cost",
    "input_tokens": "Tokens in",
    "cache_read_tokens": "Cache read",
    "cache_write_tokens": "Cache write",
    "output_tokens": "Tokens out",
    "reasoning_tokens": "Reasoning",
}
_WHY_LEFT_OUT = {
    "twin": "Not counted: another span records the same call.",
    "wrapper": "Not counted: it only wraps the calls below it, and those are counted.",
    "totals": "Its tokens and cost are not counted: they repeat those of the steps below it.",
    "replayed": "Not counted: it was copied from the parent run, not made again.",
    "cached": "Not counted: the answer came from a cache, so no model was called and it cost nothing.",
    "reread": "Not counted: it fetched a stored response again, which costs nothing.",
}


class RunDocument(Document, frozen=True):
    """One run, and every step with its input and output."""

    run: ScoredRun
    steps: list[Step]
    scores: list[ScoreDocument]
    missing_input: MissingInputDocument


class RunReport(Report):
    def __init__(self, selection: Selection, run_id: str, *, with_content: bool = True) -> None:
        """Reading the content is slow, and only the document needs it."""
        super().__init__(selection)
        self._run, self._tz = find_run(selection, run_id), selection.tz
        run_id = self._run.run.id
        self._scores = scores_of_run(selection, run_id, self._run.steps)
        self._means = means_of_runs(selection, [run_id])[run_id]
        self._trace = self._run.trace() if with_content else None

    def document(self) -> RunDocument:
        trace = self._trace or self._run.trace()
        scores = [ScoreDocument.from_row(row) for row in self._scores.iter_rows(named=True)]
        return RunDocument(with_scores(trace.run, self._means), trace.steps, scores, self.missing_input)

    def blocks(self) -> Iterator[Block]:
        run = self._run.run
        facts = (run.name, run.outcome, timestamp(run.started_at, self._tz), run.id)
        attributes = ", ".join(f"{name}={value}" for name, value in run.attributes.items())
        yield Lines(
            [
                "  ".join(" ".join(fact.split()) for fact in facts),
                ", ".join(f"{one.label} {one.text_with_note}" for one in describe_totals(self._run).values()),
                *([f"Forked from {run.parent_run_id}{_at_step(run)}"] if run.parent_run_id else []),
                *([f"Attributes: {attributes}"] if attributes else []),
            ]
        )
        if run.error is not None:
            origin = " ".join(note.line for note in failure_notes(self._run, calls_of(self._run.steps)))
            yield Lines([*f"Error: {failure_text(run.error)}".splitlines(), origin])
        if self._scores.height:
            yield run_scores_table(self._scores, self._tz)
        yield _steps_table(self._run)
        findings = map(describe_finding, quick_findings(self._run))
        yield Lines([f"{one.title}: step {one.steps[0]}, {one.text}" for one in findings])
        yield Lines([note.line for note in run_notes(self._run)], "notes")


class Note(NamedTuple):
    """A sentence. With `step` or `run_id`, it ends in a link to that step or run."""

    text: str
    step: int | None = None
    run_id: str | None = None

    @property
    def line(self) -> str:
        if self.run_id is not None:
            return f"{self.text} run {self.run_id}."
        return self.text if self.step is None else f"{self.text} step {self.step}."


def failure_text(error: str) -> str:
    """A stack trace can be long, and its cause is at the start or the end."""
    if error == _NO_MESSAGE:
        return "The run failed, and its trace gives no message."
    if len(error) <= _MAX_ERROR:
        return error
    return f"{error[: _MAX_ERROR // 2]}\n[the JSON has the whole error]\n{error[-_MAX_ERROR // 2 :]}"


def failure_notes(run: OpenRun, calls: Calls) -> list[Note]:
    """Where the error of a failed run began."""
    if (failure := failure_of(run)) is None:
        return []
    notes = [Note("No step recorded this error.")] if failure.is_own else []
    if failure.origin is not None:
        start = "The top step's error began in" if failure.is_own else "It began in"
        if failure.error == _NO_MESSAGE:  # Nothing shows that the two errors are the same.
            start = "The last error before it began in"
        notes.append(Note(f"{start} {(failure.origin_label or '')[:_MAX_TEXT]}, at", failure.origin))
        notes += asker_notes(asker_of(run, calls, failure.origin))
    return notes


def asker_notes(asker: Asker | None) -> list[Note]:
    if asker is None:
        return []
    if asker.is_sure:
        return [Note("The model asked for this tool call in", asker.idx)]
    return [Note("The last model call before this tool call is", asker.idx)]


def run_notes(run: OpenRun) -> list[Note]:
    """What the run's totals and times leave out."""
    cached, elsewhere, wrong_clocks = uncounted(run)
    notes = [
        Note(f"Left out of the totals: {plural(count, 'call')} recorded twice, and counted in", run_id=other)
        for other, count in elsewhere.items()
    ]
    if cached:
        notes.append(Note(f"Left out of the totals: {plural(cached, 'call')} answered from a cache, at no cost."))
    if wrong_clocks:
        steps = plural(wrong_clocks, "step")
        notes.append(Note(f"Left out of the duration: {steps} with a wrong clock, over 90 days from the run."))
    return notes


def execution_note(execution: Execution | None) -> str | None:
    """What to know about the result that is shown under a tool call."""
    if execution is None:
        return None
    if not execution.is_sure:
        return "This result may belong to another call. No id or arguments confirm it, so it is matched by order."
    return f"After {plural(execution.failed_attempts, 'failed attempt')}." if execution.failed_attempts else None


class Total(NamedTuple):
    label: str
    text: str
    note: str = ""  # What the figure leaves out.

    @property
    def text_with_note(self) -> str:
        return f"{self.text} ({self.note})" if self.note else self.text


def total_format(key: str) -> Callable[[float | None], str]:
    return duration if key == "duration_ms" else usd if key == "cost_usd" else number


def describe_totals(run: OpenRun) -> dict[str, Total]:
    """With the keys of `totals`."""
    values, facts = totals(run), run.run
    spent = cost(facts.total_cost_usd, facts.unpriced_calls, facts.calls_without_usage)
    unfinished = "unfinished" if facts.outcome == "unfinished" else ""
    return {
        "duration_ms": Total("Duration", duration(values["duration_ms"]), unfinished),
        "cost_usd": Total("Cost", spent, _calls_without_cost(facts.unpriced_calls, facts.calls_without_usage)),
        **{key: Total(label, number(values[key])) for key, label in _COUNT_LABELS.items()},
    }


class FindingText(NamedTuple):
    kind: str
    title: str
    text: str
    steps: list[int]


def describe_finding(finding: Finding) -> FindingText:
    match finding:
        case SlowestStep(idx, label, own_ms, share, has_sub_steps, includes_waits):
            outside = " outside its sub-steps" if has_sub_steps else ""
            text = f"{label} took {duration(own_ms)}{outside}, {percent(share)} of the run."
            if includes_waits:
                text += " That includes any wait for approval or for earlier tools."
            return FindingText("slowest", "Slowest", text, [idx])
        case CostliestCall(idx, label, cost_usd, share, unpriced_calls, calls_without_usage):
            left_out = _calls_without_cost(unpriced_calls, calls_without_usage)
            whole = f"the known cost ({left_out})" if left_out else "the run's cost"
            text = f"{label} cost {usd(cost_usd)}, {percent(share)} of {whole}."
            return FindingText("expensive", "Most expensive", text, [idx])
        case SerialCalls(steps, replies, saving_ms):
            asked_by = "one reply" if replies == 1 else f"{replies:,} replies"
            text = (
                f"{len(steps):,} tool calls from {asked_by} ran one after another. "
                f"Running them in parallel would save {duration(saving_ms)}."
            )
            return FindingText("serial", "Serial", text, steps)
        case RepeatedCalls(steps, tool):
            text = f"{tool} was called {len(steps):,} times with the same arguments."
            return FindingText("repeated", "Repeated", text, steps)


def describe_partner(run: Run, partner: Partner) -> str:
    """Why `partner` is worth comparing with `run`."""
    return {
        "parent": f"Parent{_at_step(run, ',')}",
        "fork": f"Fork{_at_step(partner.run, ',')}",
        "same_input_success": "Successful run with the same input",
        "same_input": "Same input, another model",
        "nearest_success": "Nearest successful run",
    }[partner.relation]


def step_figures(step: Row) -> dict[str, str]:
    """The text of those `STEP_LABELS` that the step has a value for."""
    figures = {
        **{key: step[key] and step[key][:_MAX_TEXT] for key in ("model", "prompt", "subagent")},
        "duration_ms": duration(step["duration_ms"]),
        "cost_usd": _cost_if_any(step["cost_usd"], step["unpriced"], step["without_usage"]),
    }
    figures |= {key: step[key] and number(step[key]) for key in STEP_LABELS if key not in figures}
    return {key: text for key, text in figures.items() if text}


def step_notes(step: Row) -> list[Note]:
    """Why the step is missing from totals."""
    notes = []
    if step["twin_of"] is not None or step["twin_run_id"] is not None:
        notes.append(Note(f"{_WHY_LEFT_OUT['twin']} It is counted in", step["twin_of"], step["twin_run_id"]))
    elif step["left_out"]:
        notes.append(Note(_WHY_LEFT_OUT[step["left_out"]]))
    if step["unpriced"]:
        notes.append(Note("No price is known for this call, so no total includes it. Add one to the price file."))
    if step["without_usage"]:
        notes.append(Note("This call reports no token counts, so its cost is unknown and no total includes it."))
    if step["wrong_clock"]:
        notes.append(Note("This step's clock is over 90 days from the run's, so the run's duration leaves it out."))
    return notes


def _steps_table(run: OpenRun) -> Table:
    def bar(start_ms: float, length_ms: float, has_wrong_clock: bool) -> str:
        return "(wrong clock)" if has_wrong_clock else timeline(start_ms, length_ms, duration_ms(run.run))

    columns = (
        Column("idx", "Step", "right"),
        Column("label", "Name", format=indented_name, extra_keys=("depth",)),
        Column("kind", "Kind"),
        Column("start_ms", "Timeline", format=bar, extra_keys=("duration_ms", "wrong_clock")),
        Column("duration_ms", "Duration", "right", duration),
        Column("total_tokens", "Tokens", "right", lambda tokens: "" if tokens is None else number(tokens)),
        Column("total_cost_usd", "Cost", "right", _cost_if_any, extra_keys=("unpriced_calls", "calls_without_usage")),
        Column("left_out", "Note", format=_short_note, extra_keys=("error", "prompt"), max_length=2 * _MAX_TEXT),
    )
    return Table(columns, tree(run.steps), if_empty="No step of this run has been recorded yet.")


def _cost_if_any(amount: float | None, unpriced_calls: int, calls_without_usage: int) -> str:
    has_calls = amount is not None or unpriced_calls or calls_without_usage
    return cost(amount, unpriced_calls, calls_without_usage) if has_calls else ""


def _short_note(left_out: str | None, error: str | None, prompt: str | None) -> str:
    notes = (
        prompt and f"prompt: {prompt}",
        left_out and f"not counted: {left_out}",
        error and f"error: {error[:_MAX_TEXT]}",
    )
    return "; ".join(filter(None, notes))


def _calls_without_cost(unpriced_calls: int, calls_without_usage: int) -> str:
    gaps = {"with no price": unpriced_calls, "with no token counts": calls_without_usage}
    return ", ".join(f"{plural(count, 'call')} {gap}" for gap, count in gaps.items() if count)


def _at_step(fork: Run, separator: str = "") -> str:
    return "" if fork.forked_from_step is None else f"{separator} at step {fork.forked_from_step}"
