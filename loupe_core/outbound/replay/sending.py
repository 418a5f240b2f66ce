"""Carry out a plan. Each answer is on disk before the next request of its thread, so a kill loses none that arrived."""

import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import groupby
from typing import Any

from loupe_core.analysis.replay.prices import costs_of
from loupe_core.analysis.replay.request import request_of
from loupe_core.analysis.replay.sample import RecordedCall
from loupe_core.analysis.replay.stored import CANDIDATE, CONTROL, JUDGE, Role, as_jsonl
from loupe_core.errors import LoupeError
from loupe_core.ingestion.receiver.inbox import Inbox
from loupe_core.outbound.chat import Refused
from loupe_core.outbound.replay.budget import Budget, OverBudget
from loupe_core.outbound.replay.judges import question_for_a_model, scores_from
from loupe_core.outbound.replay.plan import Plan, generous_limit, largest_call
from loupe_core.schema.spans import COUNTS

Json = dict[str, Any]

_ATTEMPTS, _FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 6, 1, 300
_BUSY = {408, 409, 429, 500, 502, 503, 504, 529}
_BAD_REQUEST = {400, 413, 422}  # The model cannot take this call, such as when it is too long. That is a result.
_MOST_FAILURES_IN_A_ROW = 8
_OPTIONAL = (
    "temperature",
    "top_p",
    "seed",
    "frequency_penalty",
    "presence_penalty",
    "stop",
    "reasoning_effort",
    "verbosity",
)


@dataclass
class Sent:
    """Of this run of the command. Retries of one request count once."""

    requests: int = 0
    failures: list[str] = field(default_factory=list)
    unanswered: int = 0  # The failures that are no result, such as an outage.
    reached_limit: bool = False


class _Stopped(Exception):
    pass


def send(plan: Plan, on_progress: Callable[[int], None]) -> Sent:
    """`on_progress` gets the number of the plan's items that are done. Requests under way finish after Ctrl-C."""
    work = [(call, [role for _, role in items]) for call, items in groupby(plan.missing, lambda item: item[0])]
    with Inbox(plan.selection.snapshot.store) as inbox, ThreadPoolExecutor(plan.options.concurrency) as pool:
        inbox.check()  # Before any money is spent.
        sender, done = _Sender(plan, inbox), 0
        try:
            futures = {pool.submit(sender.complete, call, roles): len(roles) for call, roles in work}
            for future in as_completed(futures):
                future.result()
                on_progress(done := done + futures[future])
        finally:
            sender.stopped.set()
    return sender.sent


class _Sender:
    def __init__(self, plan: Plan, inbox: Inbox) -> None:
        self.plan, self.inbox, self.sent, self.stopped = plan, inbox, Sent(), threading.Event()
        limit = plan.options.max_usd
        self._budget = Budget(float("inf") if limit is None else limit, spent_usd=plan.spent_usd)
        self._lock = threading.Lock()
        self._paused_until = 0.0
        self._failures_in_a_row: Counter[str] = Counter()  # For each model.
        self._has_answered = {one.step["model"] for one in plan.stored.values() if not one.step["error"]}
        self._unsupported: set[tuple[str, str]] = set()  # Models, each with a setting that it refused.

    def complete(self, call: RecordedCall, roles: list[Role]) -> None:
        """Get the missing answers for one call. The judges need those of the candidate and the control."""
        stored = (self.plan.stored.get((call.key, Role(name))) for name in (CANDIDATE, CONTROL))
        outputs = {one.role.name: one.output for one in stored if one and not one.step["error"]}
        try:
            for role in roles:
                if role.name != JUDGE:
                    outputs[role.name] = self._replay(call, role)
                elif outputs.get(CANDIDATE) and (outputs.get(CONTROL) or not self.plan.options.control):
                    self._judge(call, role, outputs)
        except OverBudget:
            self.sent.reached_limit = True
            self.stopped.set()
        except _Stopped:
            pass
        except BaseException:
            self.stopped.set()
            raise

    def _replay(self, call: RecordedCall, role: Role) -> Any:
        body, dropped = request_of(call.content)
        added = None if isinstance(body.get("max_tokens"), int) and body["max_tokens"] > 0 else generous_limit(call)
        body |= {"max_tokens": added} if added else {}
        return self._ask(call, role, body, call.step["input_tokens"] or 0, dropped=dropped, added_limit=added)

    def _judge(self, call: RecordedCall, role: Role, outputs: dict[str, Any]) -> None:
        request, recorded = request_of(call.content).body, call.content.output
        if not role.is_command:
            answers = (outputs[CANDIDATE], recorded)[:: 1 if role.turn == "A" else -1]
            self._ask(call, role, question_for_a_model(request, *answers), 0)
            return
        self._wait()
        answer = outputs[role.turn] if role.turn == CANDIDATE or self.plan.options.control else recorded
        pair = {"run_id": call.key.run_id, "request": request, "recorded": recorded, "candidate": answer}
        started_at = datetime.now(UTC)
        scores = scores_from(str(self.plan.options.judge_command), pair)
        self._store(
            call, role, {"kind": "other", "started_at": started_at, "ended_at": datetime.now(UTC), "output": scores}
        )

    def _ask(self, call: RecordedCall, role: Role, body: Json, recorded_tokens: int, **details: Any) -> Any:
        """The answer, or None if there is none."""
        model, selection = self.plan.options.model_for(role, call), self.plan.selection
        self._wait()
        [largest] = costs_of([largest_call(model, body, recorded_tokens)], selection)
        with self._budget.reserve(largest or 0) as reservation:
            started_at = datetime.now(UTC)
            try:
                # The name that was asked for is stored, because the limit on spend used its price.
                step = self._with_retries(model, body) | {"model": model}
            except _Stopped:
                reservation.usd = 0
                raise
            except LoupeError as error:
                status = error.answer.status if isinstance(error, Refused) else None
                if status:  # With no answer at all, the call may have been billed.
                    reservation.usd = 0
                if status in _BAD_REQUEST and isinstance(error, Refused):
                    times = {"started_at": started_at, "ended_at": datetime.now(UTC)}
                    self._store(call, role, {**times, "model": model, "error": f"{status}: {error.answer.quote()}"})
                self._count(model, error, status)
                return None
            if step["input_tokens"] or step["output_tokens"]:
                [cost] = costs_of([{name: step[name] for name in ("model", "service_tier", *COUNTS)}], selection)
                reservation.usd = cost or 0
            refused = tuple(name for name in body if name not in (*step, "messages", "tools"))
            details["dropped"] = (*details.get("dropped", ()), *refused)
            self._store(call, role, step, counted_usd=reservation.usd, **details)
        self._count(model)
        return step["output"]

    def _with_retries(self, model: str, body: Json) -> Json:
        attempt = 0
        while True:
            self._wait()
            sent = {key: value for key, value in body.items() if (model, key) not in self._unsupported}
            try:
                return self.plan.options.endpoint.ask(model, sent)
            except Refused as error:
                answer, attempt = error.answer, attempt + (error.answer.status in _BUSY)
                if answer.status in _BAD_REQUEST and (setting := _refused_setting(answer.quote(), sent)):
                    self._unsupported.add((model, setting))
                    continue
                pause = _FIRST_PAUSE_SECONDS * 2 ** (attempt - 1) if answer.retry_after is None else answer.retry_after
                if answer.status not in _BUSY or attempt == _ATTEMPTS or pause > _LONGEST_PAUSE_SECONDS:
                    raise
                with self._lock:  # A rate limit is shared, so all threads wait.
                    self._paused_until = max(self._paused_until, time.monotonic() + pause)

    def _wait(self) -> None:
        while not self.stopped.is_set() and (seconds := self._paused_until - time.monotonic()) > 0:
            self.stopped.wait(seconds)
        if self.stopped.is_set():
            raise _Stopped

    def _store(self, call: RecordedCall, role: Role, step: Json, **details: Any) -> None:
        self.inbox.append(as_jsonl(self.plan.replay, call, role, step, **details), suffix=".jsonl")

    def _count(self, model: str, failure: LoupeError | None = None, status: int | None = None) -> None:
        """Raise the failure if more requests would be of no use."""
        with self._lock:
            self.sent.requests += 1
            if not failure:
                self._failures_in_a_row[model] = 0
                self._has_answered.add(model)
                return
            self.sent.failures.append(str(failure))
            self.sent.unanswered += status not in _BAD_REQUEST
            # A model that answers other calls refuses these for their content. A second run sends only such calls.
            self._failures_in_a_row[model] += not (status in _BAD_REQUEST and model in self._has_answered)
            is_setup_wrong = status and status not in _BUSY | _BAD_REQUEST
            if is_setup_wrong or self._failures_in_a_row[model] >= _MOST_FAILURES_IN_A_ROW:
                raise failure


def _refused_setting(reason: str, sent: Json) -> str | None:
    """Reasoning models refuse a temperature, and other models a reasoning effort. The error names the setting."""
    return next((name for name in _OPTIONAL if name in sent and any(f"{q}{name}" in reason for q in "'\"`")), None)
