"""Session logs of Claude Code and Codex: the right totals, however they are read."""

import json
from random import Random

import polars as pl
import pytest

from loupe_core import import_any, ingest, open_store
from loupe_core.store import Store
from tests.support.agent_logs import CLAUDE_MODEL, TOTALS, ClaudeSession, CodexSession, as_lines, write_session
from tests.support.cli import loupe
from tests.support.stores import content


def totals_of(store):
    runs, steps = open_store(store).runs().collect(), open_store(store).steps().collect()
    found = {name: runs[name].sum() for name in ("llm_calls", "tool_calls", "tool_errors")}
    return {"runs": runs.height} | found | {name: steps[name].sum() for name in TOTALS if name.endswith("tokens")}


def expected(*sessions):
    return {name: sum(session.totals[name] for session in sessions) for name in TOTALS}


def only_trace(rows):
    [trace] = import_any(as_lines(rows))
    return trace


def busy_sessions(rng):
    sessions = [ClaudeSession(rng, layout) for layout in ("inline", "files", "linked")]
    for session in sessions:
        for _ in range(3):
            session.turn(calls=rng.randint(2, 3), subagent=rng.random() < 0.7)
            if rng.random() < 0.6:
                session.resume()
    for version in ("old", "ids", "records"):
        sessions.append(session := CodexSession(rng, version))
        for _ in range(3):
            session.turn(calls=rng.randint(1, 3))
            if rng.random() < 0.4:
                session.subagent("explorer")
            if rng.random() < 0.7:
                session.fork(keep_times=rng.random() < 0.5)
    return sessions


def shown_content(store):
    run_ids = sorted(open_store(store).runs().collect()["id"])
    return [(step.input, step.output) for run_id in run_ids[::3] for step in open_store(store).trace(run_id).steps]


@pytest.mark.parametrize("seed", [0, 5, 21])
def test_pieces_order_repeats_resumes_and_forks_change_nothing(tmp_path, seed):
    rng = Random(seed)
    sessions = busy_sessions(rng)
    files = {name: as_lines(rows) for session in sessions for name, rows in session.files.items()}
    whole, pieces, growing = tmp_path / "whole", tmp_path / "pieces", tmp_path / "growing"
    for session in sessions:
        write_session(tmp_path / "logs", session)
    assert not ingest(tmp_path / "logs", whole).problems
    assert totals_of(whole) == expected(*sessions)

    rounds = 4
    sizes = {
        name: [*sorted(rng.sample(range(-len(data) // 2, len(data)), rounds - 1)), None] for name, data in files.items()
    }
    for number in range(rounds):
        for name, data in files.items():
            if (size := sizes[name][number]) is None or size > 0:
                (growing / name).parent.mkdir(parents=True, exist_ok=True)
                (growing / name).write_bytes(data[:size])
        if growing.exists():
            ingest(growing, pieces)
    assert content(pieces) == content(whole)
    assert shown_content(pieces) == shown_content(whole)
    assert not ingest([growing, tmp_path / "logs"], pieces).problems
    assert content(pieces) == content(whole)


@pytest.mark.parametrize("layout", ["inline", "linked"])
def test_a_claude_code_turn_is_a_run_with_its_sub_agent_below_the_tool(tmp_path, layout):
    session = ClaudeSession(Random(1), layout)
    session.turn("Find the bug", calls=2, subagent=True)
    ingest(write_session(tmp_path / "logs", session), store := tmp_path / "store")
    [run_id] = open_store(store).runs().collect()["id"]
    trace = open_store(store).trace(run_id)

    run, steps = trace.run, trace.steps
    assert (run.agent, run.session, run.release) == ("claude-code", session.id, "2.1.200")
    assert run.attributes == {"project": "shop", "branch": "main"}
    tree = [(step.name if step.kind != "llm" else "call", step.parent_idx) for step in steps]
    assert tree == [
        *[("claude-code", None), ("call", 0), ("Task", 0)],
        *[("Explore", 2), ("call", 3), ("Bash", 3), ("call", 3), ("call", 0)],
    ]
    thought, said, used = (row["message"]["content"][0] for row in session.rows[2:5])
    assert steps[0].input == "Find the bug"
    assert (steps[1].output["reasoning_content"], steps[1].output["content"]) == (thought["thinking"], said["text"])
    assert json.loads(steps[1].output["tool_calls"][0]["function"]["arguments"]) == used["input"] == steps[2].input
    assert steps[2].output == session.rows[-3]["message"]["content"][0]["content"]
    assert open_store(store).steps().filter(kind="llm", subagent="Explore").collect().height == 2


def test_side_questions_count_only_their_own_call(tmp_path):
    session = ClaudeSession(Random(2))
    for _ in range(2):
        session.turn()
        session.side_question()
    ingest(write_session(tmp_path / "logs", session), store := tmp_path / "store")
    assert totals_of(store) | {"runs": 0} == expected(session) | {"runs": 0}
    assert open_store(store).runs().filter(~pl.col("trivial")).collect().height == 4


def test_a_copy_that_starts_inside_a_turn_adds_no_call(tmp_path):
    session = ClaudeSession(Random(3), "files")
    session.turn(calls=4)
    session.resume()
    del session.rows[:6]
    ingest(write_session(tmp_path / "logs", session), store := tmp_path / "store")
    assert [totals_of(store)[name] for name in TOTALS[1:5]] == [session.totals[name] for name in TOTALS[1:5]]


def test_equal_calls_of_parallel_sessions_all_count(tmp_path):
    """Bedrock gives no request ids."""
    for name in ("a", "b"):
        session = ClaudeSession(Random(3))
        session.turn(calls=1)
        for row in session.rows[1:]:
            row |= {"sessionId": name, "promptId": name, "requestId": None}
            row["message"]["id"] = f"msg_bdrk_{name}"
        write_session(tmp_path / "logs" / name, session)
    ingest(tmp_path / "logs", store := tmp_path / "store")
    assert totals_of(store) == expected(session, session)


def test_api_errors_are_no_calls_and_the_last_one_fails_the_run():
    session = ClaudeSession(Random(4))
    session.turn(calls=1)
    overloaded = {"status": 529, "headers": {"cookie": "x"}, "error": {"error": {"message": "Overloaded"}}}
    session.add(session.rows, "system", {"subtype": "api_error", "error": overloaded})
    assert only_trace(session.rows).run.outcome == "recovered"
    reply = {"model": "<synthetic>", "content": [{"type": "text", "text": "API Error: 500"}], "usage": {}}
    session.add(session.rows, "assistant", {"isApiErrorMessage": True}, **reply)
    trace = only_trace(session.rows)
    assert (trace.run.outcome, sum(step.kind == "llm" for step in trace.steps)) == ("failed", 1)
    assert [step.error for step in trace.steps if step.kind == "other"] == ["529 Overloaded", "API Error: 500"]


def test_a_local_command_makes_no_run():
    session = ClaudeSession(Random(5), "files")
    session.turn(calls=1)
    for said in ("<command-name>/cost</command-name>", "<local-command-stdout>$1</local-command-stdout>"):
        session.add(session.rows, "user", content=said)
    assert len(only_trace(session.rows).steps) == 2


def test_all_that_anthropic_bills_is_read():
    session = ClaudeSession(Random(6))
    session.turn(calls=1)
    advice = {"type": "advisor_message", "model": "claude-opus-4-6", "input_tokens": 700, "output_tokens": 70}
    session.rows[-1]["message"]["usage"] = {
        **{"input_tokens": 1, "cache_creation_input_tokens": 30, "cache_read_input_tokens": 400, "output_tokens": 5},
        **{"cache_creation": {"ephemeral_1h_input_tokens": 20}, "speed": "fast", "service_tier": "standard"},
        "iterations": [{"type": "compaction", "input_tokens": 1000, "output_tokens": 100}, advice],
    }
    call, advisor = only_trace(session.rows).steps[1:]
    assert (call.model, call.input_tokens, call.output_tokens) == (CLAUDE_MODEL, 1431, 105)
    assert (call.cache_write_1h_tokens, call.service_tier) == (20, "fast")
    assert (advisor.model, advisor.input_tokens, advisor.output_tokens) == ("claude-opus-4-6", 700, 70)


@pytest.mark.parametrize("make", [ClaudeSession, CodexSession])
def test_a_bad_row_or_count_costs_only_itself(tmp_path, make):
    session = make(Random(7))
    session.turn(calls=3)
    text = as_lines([*session.rows, session.rows[-1] | {"timestamp": "soon"}])
    (log := tmp_path / "a.jsonl").write_bytes(text.replace(b'"output_tokens":', b'"output_tokens":-'))
    [problems] = ingest(log, tmp_path / "store").problems.values()
    assert any("timestamp is 'soon'" in problem for problem in problems)
    assert any("output_tokens is -" in problem for problem in problems)
    assert totals_of(tmp_path / "store")["input_tokens"] == session.totals["input_tokens"]


def test_a_codex_turn_is_a_run_with_its_sub_agent(tmp_path):
    session = CodexSession(Random(8), "records")
    session.turn("Run the tests", calls=2)
    session.subagent("explorer")
    ingest(write_session(tmp_path / "logs", session), store := tmp_path / "store")
    trace = open_store(store).trace(session.turn_id)
    run, (top, call, tool, answer, subagent, *inner) = trace.run, trace.steps
    assert (run.agent, run.session, run.model) == ("codex", session.id, "gpt-5")
    assert run.attributes == {"project": "shop", "branch": "main"}
    assert (top.input, subagent.name, subagent.parent_idx) == ("Run the tests", "explorer", 0)
    assert json.loads(call.output["tool_calls"][0]["function"]["arguments"]) == tool.input
    assert tool.output.startswith("Chunk ID")
    assert answer.output["content"] == session.rows[-4]["payload"]["content"][0]["text"]
    assert {step.parent_idx for step in inner} == {subagent.idx}


def test_codex_counters_alone_give_the_calls():
    session = CodexSession(Random(9), "old")
    session.turn()
    for row in session.rows:
        (row["payload"].get("info") or {}).pop("last_token_usage", None)
    assert only_trace(session.rows).run.total_input_tokens == session.totals["input_tokens"]


def test_a_gap_in_the_codex_counters_adds_no_call():
    session = CodexSession(Random(9))
    session.turn()
    next(filter(None, (row["payload"].get("info") for row in session.rows)))["total_token_usage"]["input_tokens"] = None
    repeat = [row["payload"] for row in session.rows if row["payload"].get("info")][1]
    repeat["info"] = repeat["info"] | {"total_token_usage": repeat["info"]["last_token_usage"]}
    assert only_trace(session.rows).run.total_input_tokens == session.totals["input_tokens"]


def test_a_codex_compaction_counts_though_the_counters_leave_it_out():
    session = CodexSession(Random(10), "records")
    session.turn(calls=1)
    session.add("token_usage_record", response_id="resp_c", usage={"input_tokens": 200_000, "output_tokens": 900})
    assert only_trace(session.rows).run.total_input_tokens == session.totals["input_tokens"] + 200_000


def test_a_codex_error_fails_its_turn():
    session = CodexSession(Random(11))
    session.turn(calls=1)
    session.rows[-1]["payload"]["error"] = {"message": "You have hit your usage limit."}
    run = only_trace(session.rows).run
    assert (run.outcome, run.error) == ("failed", "You have hit your usage limit.")


@pytest.mark.parametrize(
    ("output", "error"),
    [
        ("Exit code: 2\nWall time: 1 seconds\nOutput:\nno such file", "Exit code 2\nno such file"),
        ("Exit code: 0\nWall time: 1 seconds\nOutput:\nExit code: 1", None),
        (json.dumps({"output": "boom", "metadata": {"exit_code": 127}}), "Exit code 127\nboom"),
        (json.dumps({"output": '{"exit_code": 1}', "metadata": {"exit_code": 0}}), None),
        ("apply_patch verification failed: no match", "apply_patch verification failed: no match"),
        ([{"type": "input_text", "text": "Script failed\nTypeError"}], "Script failed\nTypeError"),
    ],
)
def test_the_result_of_a_codex_tool_shows_a_failure(output, error):
    session = CodexSession(Random(12))
    session.turn(calls=2)
    next(row for row in session.rows if "output" in row["payload"])["payload"]["output"] = output
    assert [step.error for step in only_trace(session.rows).steps if step.kind == "tool"] == [error]


@pytest.fixture
def marked_logs(tmp_path):
    """All content has the word `confidential`. The logs stop in the middle of a reply, and after a new prompt."""
    options = {"text": lambda rng: f"confidential {rng.getrandbits(40):x}"}
    claude, codex = ClaudeSession(Random(1), **options), CodexSession(Random(2), **options)
    for session, cut in ((claude, 3), (codex, 7)):
        session.turn(calls=9)
        session.turn(calls=2)
        del session.rows[-cut:]
        write_session(tmp_path / "logs", session)
    return tmp_path / "logs"


def holds_content(store):
    spans = Store.at(store).snapshot().spans().collect()
    catalog = b"".join(path.read_bytes() for path in store.glob("catalog.sqlite*"))
    return "confidential" in str([*spans.rows(), *content(store)]) or b"confidential" in catalog


def test_no_content_and_prune_leave_none_and_export_keeps_the_totals(tmp_path, marked_logs):
    full, bare, copy = tmp_path / "full", tmp_path / "bare", tmp_path / "copy"
    ingest(marked_logs, full)
    ingest(marked_logs, bare, content=False)
    assert totals_of(full)["tool_errors"]
    assert (holds_content(full), holds_content(bare)) == (True, False)

    exported = tmp_path / "out.json"
    assert loupe("export", "--store", full, "--out", exported).status == 0
    ingest(exported, copy)
    assert totals_of(copy) == totals_of(bare) == totals_of(full)

    assert loupe("prune", "--store", full, "--where", "attr.project=shop", "--payloads-only", "--yes").status == 0
    assert not holds_content(full)
    assert totals_of(full) == totals_of(bare)
    for command in (["summary"], ["costs", "--month", "2026-09"]):
        printed = loupe(*command, "--store", full)
        assert "not what a subscription costs" in printed.out + printed.err


def test_erasing_a_session_takes_a_prompt_that_has_no_answer_yet(tmp_path):
    session = ClaudeSession(Random(1))
    session.turn(calls=1)
    session.turn("confidential", calls=0)
    ingest(write_session(tmp_path / "logs", session), store := tmp_path / "store")
    assert holds_content(store)
    assert loupe("prune", "--store", store, "--where", f"session={session.id}", "--yes").status == 0
    assert not holds_content(store)
