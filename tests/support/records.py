"""Builders of small traces. Times are seconds after the run's start."""

import json
from datetime import UTC, datetime, timedelta

START = datetime(2026, 11, 2, 9, tzinfo=UTC)


def step(kind, name, start=0, end=1, *, parent=0, **fields):
    """`parent` is an idx: a run's own agent step is 0, and its other steps follow from 1."""
    return {"kind": kind, "name": name, "start": start, "end": end, "parent_idx": parent, **fields}


def llm(start=0, end=1, *, model="gpt-4o-mini", tokens=(1000, 100), **fields):
    usage = {"input_tokens": tokens[0], "output_tokens": tokens[1]} if tokens else {}
    return step("llm", f"chat {model}", start, end, model=model, **usage, **fields)


def tool(name, start=0, end=1, **fields):
    return step("tool", name, start, end, **fields)


def run(run_id, *steps, agent="bot", at=START, status="ok", error=None, **fields):
    """The Loupe JSONL records of one run. With `status=None` it has crashed, and has no `run_end`.

    With `error`, the run fails, and its own agent step does not.
    """

    def time(seconds):
        return (at + timedelta(seconds=seconds)).isoformat()

    last = max((one["end"] for one in steps), default=1)
    records = [{"type": "run_start", "id": run_id, "name": agent, "started_at": time(0), "tags": [], **fields}]
    for idx, one in enumerate([step("agent", agent, 0, last, parent=None), *steps]):
        rest = {key: value for key, value in one.items() if key not in ("start", "end")}
        times = {"started_at": time(one["start"]), "ended_at": time(one["end"])}
        records.append({"type": "step", "run_id": run_id, "idx": idx, **times, **rest})
    if status:
        records.append({"type": "run_end", "id": run_id, "ended_at": time(last), "status": status})
    if error:
        records[-1] |= {"status": "error", "error": error}
    return records


def scored(*runs, comment="synthetic"):
    """The same runs, each with a score."""
    score = {"type": "score", "name": "correctness", "value": 0.5, "comment": comment}
    return [[*records, {**score, "run_id": records[0]["id"]}] for records in runs]


def jsonl(*runs):
    return "".join(json.dumps(record) + "\n" for records in runs for record in records)


def write(path, *runs):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(jsonl(*runs), encoding="utf-8")
    return path


def daily(days, *steps, name="", count=8, minutes_apart=0, **fields):
    """The same run, `count` times on each of `days` after `START`."""
    return [
        run(f"{name}{day}-{n}", *steps, at=START + timedelta(days=day, minutes=n * minutes_apart), **fields)
        for day in days
        for n in range(count)
    ]
