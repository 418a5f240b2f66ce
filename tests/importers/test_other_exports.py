"""LangSmith, LiteLLM, the OpenAI Agents SDK, Zipkin, and Claude Code's log records. All rows are synthetic."""

import io
import json
from datetime import UTC, datetime
from itertools import permutations
from random import Random

import polars as pl
import pytest
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

from loupe_core import detect_format, import_any, ingest, open_store
from tests.support.agent_logs import CLAUDE_MODEL, ClaudeSession, as_lines, write_session
from tests.support.cli import loupe
from tests.support.otel import START_NS, key_values, otlp_span, request
from tests.support.stores import content
from tests.support.trace_files import read

ASKED = [{"role": "user", "content": "Where is my parcel?"}]
START = START_NS / 1e9


def langsmith_runs():
    """A chain with a model call, a parser that passes its message on, and a tool that fails."""
    usage = {"input_tokens": 100, "output_tokens": 20, "total_tokens": 120, "input_token_details": {"cache_read": 40}}
    message = {"type": "ai", "content": "On its way.", "usage_metadata": usage}
    metadata = {"thread_id": "t1", "tenant": "acme", "LANGSMITH_ENDPOINT": "https://example.test"}

    def run(number, run_type, **fields):
        place = f"20261102T090000000000Zrun-0{f'.20261102T09000{number}000000Zrun-{number}' if number else ''}"
        return {
            **{"id": f"run-{number}", "trace_id": "run-0", "dotted_order": place, "run_type": run_type},
            **{"name": run_type, "parent_run_id": "run-0" if number else None, "extra": {"metadata": metadata}},
            **{
                "start_time": f"2026-11-02T09:00:0{number}",
                "end_time": f"2026-11-02T09:00:0{number + 1 if number else 9}",
            },
            **fields,
        }

    about_call = {"ls_model_name": "gpt-4o", "ls_provider": "openai", "lc_hub_repo": "support"}
    return [
        run(
            0, "chain", name="support-bot", outputs={"output": message}, prompt_tokens=100, total_cost=0.5, tags=["eu"]
        ),
        run(
            1,
            "llm",
            inputs={"messages": [[{"type": "human", "content": ASKED[0]["content"]}]]},
            outputs={"generations": [[{"message": message}]]},
            extra={"metadata": about_call},
        ),
        run(2, "parser", outputs=message),
        run(3, "tool", name="track", inputs={"parcel": 7}, error="TimeoutError()"),
    ]


def posts_and_patches():
    late = ("end_time", "outputs", "error")
    posts = [{key: value for key, value in run.items() if key not in late} for run in langsmith_runs()]
    kept = ("id", "trace_id", "dotted_order", "parent_run_id", *late)
    return posts, [{key: value for key, value in run.items() if key in kept} for run in langsmith_runs()]


def as_table(rows):
    def cell(value):
        return json.dumps(value) if isinstance(value, dict | list) else value

    return pl.from_dicts([{key: cell(value) for key, value in row.items()} for row in rows])


def as_parquet(rows):
    as_table(rows).with_columns(pl.col("start_time", "end_time").str.to_datetime()).write_parquet(file := io.BytesIO())
    return file.getvalue()


LANGSMITH = {
    "api": json.dumps({"runs": langsmith_runs(), "cursors": {"next": None}}),
    "nested": json.dumps(langsmith_runs()[0] | {"child_runs": langsmith_runs()[1:]}),
    "batch": json.dumps(dict(zip(("post", "patch"), posts_and_patches(), strict=True))),
    "csv": as_table(langsmith_runs()).write_csv(),
    "titles": as_table(langsmith_runs()).rename(lambda name: name.replace("_", " ").title()).write_csv(),
    "parquet": as_parquet(langsmith_runs()),
}


@pytest.mark.parametrize("shape", LANGSMITH)
def test_langsmith_in_every_shape(shape):
    [trace] = import_any(LANGSMITH[shape])
    run, (_, call, _, tool) = trace.run, trace.steps
    assert (run.agent, run.session, run.outcome, run.tags) == ("support-bot", "t1", "recovered", ["eu", "langsmith"])
    assert (run.total_input_tokens, run.total_output_tokens, call.cache_read_tokens) == (100, 20, 40)
    assert run.total_cost_usd == pytest.approx((60 * 2.5 + 40 * 1.25 + 20 * 10) / 1e6)
    assert (run.attributes["tenant"], "LANGSMITH_ENDPOINT" in run.attributes) == ("acme", False)
    assert (call.input["messages"], call.output["content"], call.prompt) == (ASKED, "On its way.", "support")
    assert (tool.tool, tool.input, tool.error) == ("track", {"parcel": 7}, "TimeoutError()")


def test_langsmith_feedback_is_a_score():
    [span], _ = read(json.dumps(langsmith_runs()[0] | {"feedback_stats": {"correctness": {"n": 2, "avg": 0.5}}}))
    assert [(score.run_id, score.name, score.value) for score in span.scores] == [("run-0", "correctness", 0.5)]


def litellm_logs():
    """An answer, the same one from the cache, and a refused request: as standard payloads, and as spend logs."""
    usage = {"prompt_tokens": 100, "completion_tokens": 20, "prompt_tokens_details": {"cached_tokens": 40}}
    metadata = {"user_api_key_alias": "support-bot", "user_api_key_team_alias": "care", "usage_object": usage}
    shared = {"call_type": "acompletion", "model": "gpt-4o", "custom_llm_provider": "openai", "end_user": "u1"}
    shared |= {"prompt_tokens": 100, "completion_tokens": 20, "messages": ASKED, "status": "success"}
    shared["response"] = {"choices": [{"message": {"role": "assistant", "content": "On its way."}}]}
    failure = {"error_information": {"error_message": "RateLimitError"}}
    standard, spend = [], []
    for number, (request_id, cost) in enumerate([("chatcmpl-1", 0.002), ("chatcmpl-1_cache_hit17.5", 0), ("c3", 0)]):
        start, is_hit = START + 10 * number + 0.1236, number == 1
        row = shared | ({"status": "failure", "response": {}} if number == 2 else {})
        own = {"id": request_id, "trace_id": f"t{number}", "response_cost": cost, "cache_hit": is_hit or None}
        standard.append(row | own | failure | {"startTime": start, "endTime": start + 1, "metadata": metadata})
        times = (datetime.fromtimestamp(round(start + late, 3), tz=UTC).isoformat() for late in (0, 1))
        own = {"request_id": request_id, "session_id": f"t{number}", "spend": cost, "cache_hit": str(is_hit or None)}
        spend.append(row | own | {"startTime": next(times), "endTime": next(times), "metadata": metadata | failure})
    return standard, spend


LITELLM = {
    "standard": as_lines(litellm_logs()[0]),
    "spend": json.dumps({"data": as_table(litellm_logs()[1]).to_dicts(), "total": 3}),
    "csv": as_table(litellm_logs()[1]).write_csv(),
    "both": as_lines([*litellm_logs()[0], *litellm_logs()[1]]),
}


@pytest.mark.parametrize("shape", LITELLM)
def test_litellm_bills_one_of_three_requests(shape):
    answered, cached, refused = import_any(LITELLM[shape])
    run, call = answered.run, next(step for step in answered.steps if step.counted)
    assert (run.agent, run.user, run.attributes["team"], run.total_cost_usd) == ("support-bot", "u1", "care", 0.002)
    assert (run.total_input_tokens, call.cache_read_tokens) == (100, 40)
    assert (call.input["messages"], call.output["content"]) == (ASKED, "On its way.")
    assert not (cached.run.total_cost_usd or cached.run.total_input_tokens or refused.run.total_input_tokens)
    assert (refused.run.outcome, refused.run.error) == ("failed", "RateLimitError")


def agents_trace():
    usage = {"input_tokens": 100, "output_tokens": 20, "input_tokens_details": {"cached_tokens": 40}}
    failure = {"message": "Error running tool", "data": {"tool_name": "track", "error": "no such parcel"}}
    reply = [{"role": "assistant", "content": "On its way."}]
    spans = [
        (None, {"type": "custom", "name": "task", "data": {"usage": {"input_tokens": 200, "output_tokens": 40}}}),
        (0, {"type": "agent", "name": "Triage"}),
        (1, {"type": "generation", "model": "gpt-4o", "input": ASKED, "output": reply, "usage": usage}),
        (1, {"type": "function", "name": "track", "input": '{"parcel": 7}'}),
        (1, {"type": "response", "response_id": "resp_1", "usage": usage}),
    ]
    head = {"object": "trace", "id": "trace_1", "workflow_name": "support-bot", "group_id": "t1"}
    return [head | {"metadata": {"tenant": "acme"}}] + [
        {"object": "trace.span", "id": f"span_{number}", "trace_id": "trace_1", "span_data": data}
        | {"parent_id": None if parent is None else f"span_{parent}", "error": failure if number == 3 else None}
        | {"started_at": f"2026-11-02T09:00:0{number}+00:00", "ended_at": "2026-11-02T09:00:09+00:00"}
        for number, (parent, data) in enumerate(spans)
    ]


def test_agents_sdk_totals_count_once_and_a_response_without_a_model_is_unpriced():
    [trace] = import_any(json.dumps({"data": agents_trace()}))
    run, (_, _, call, tool, _) = trace.run, trace.steps
    assert (run.agent, run.session, run.attributes) == ("support-bot", "t1", {"tenant": "acme"})
    assert (run.total_input_tokens, run.total_output_tokens, run.unpriced_calls) == (200, 40, 1)
    assert (call.input["messages"], call.output["content"], call.cache_read_tokens) == (ASKED, "On its way.", 40)
    assert (tool.input, tool.error) == ({"parcel": 7}, "Error running tool: no such parcel")


def test_agents_sdk_reports_a_bad_count():
    row = agents_trace()[-1]
    row["span_data"]["usage"]["input_tokens"] = "n/a"
    [span], reading = read(json.dumps(row))
    assert (span.output_tokens, len(reading.bad_fields)) == (20, 1)


def zipkin_spans():
    def span(own, parent, service, **fields):
        ids = {"traceId": "a" * 16, "id": own * 16} | ({"parentId": parent * 16} if parent else {})
        times = {"timestamp": START_NS // 1000 + int(own) * 1000, "duration": 5000}
        return ids | times | {"name": "get", "localEndpoint": {"serviceName": service}} | fields

    call = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4o", "gen_ai.usage.input_tokens": "100"}
    call["gen_ai.input.messages"] = json.dumps(ASKED)
    return [
        span("1", None, "shop", tags={"tenant": "acme", "session.id": "t1"}),
        span("2", "1", "shop", kind="CLIENT"),
        span("2", "1", "parcels", kind="SERVER", shared=True, tags={"error": "no such parcel"}),
        span("3", "1", "shop", tags=call),
    ]


def test_zipkin_keeps_both_halves_of_a_shared_span():
    [trace] = import_any(json.dumps([zipkin_spans()]))
    assert not read(json.dumps([{"traceId": "a" * 16, "id": "1" * 16, "name": "late", "localEndpoint": {}}]))[
        1
    ].problems
    run, (_, client, server, call) = trace.run, trace.steps
    assert (run.service, run.session, run.attributes["tenant"], run.total_input_tokens) == ("shop", "t1", "acme", 100)
    assert (server.parent_idx, server.error, client.error) == (client.idx, "no such parcel", None)
    assert call.input["messages"] == ASKED


ROWS = {
    "langsmith": [row for rows in posts_and_patches() for row in rows],
    "litellm": [row for rows in litellm_logs() for row in rows],
    "openai-agents": agents_trace(),
    "zipkin": zipkin_spans(),
}


@pytest.mark.parametrize("format", ROWS)
def test_a_bad_time_costs_only_its_row(format):
    assert detect_format(as_lines(ROWS[format])) == format
    bad = dict.fromkeys(("start_time", "startTime", "started_at", "timestamp"), "soon")
    spans, reading = read(as_lines([ROWS[format][1] | bad, *ROWS[format]]), "a.jsonl")
    assert (len(spans), ["'soon'" in problem.text for problem in reading.problems]) == (len(ROWS[format]), [True])


def figures(store):
    summary = loupe("summary", "--json", "--store", store).json
    return {key: summary[key] for key in ("llm_calls", "input_tokens", "output_tokens", "cost_usd", "tool_errors")}


def test_order_repeats_content_and_export_change_no_total(tmp_path):
    rows = [row for rows in ROWS.values() for row in rows]
    whole, pieces, bare, copy = (tmp_path / name for name in ("whole", "pieces", "bare", "copy"))
    (file := tmp_path / "all.jsonl").write_bytes(as_lines(rows))
    assert not ingest(file, whole).problems
    shuffled = Random(1).sample(rows * 2, 2 * len(rows))
    for number in range(3):
        (piece := tmp_path / f"{number}.jsonl").write_bytes(as_lines(shuffled[number::3]))
        assert not ingest(piece, pieces).problems
    assert content(pieces) == content(whole)

    ingest(file, bare, content=False)
    assert loupe("export", "--store", whole, "--out", tmp_path / "out.json").status == 0
    ingest(tmp_path / "out.json", copy)
    assert figures(whole)["input_tokens"] == 500
    assert figures(bare) == figures(copy) == figures(whole)
    assert loupe("prune", "--store", whole, "--where", "tag=litellm", "--yes").status == 0
    assert figures(whole)["input_tokens"] == 400


def api_requests(*records):
    """Each record is an event's name, its time in nanoseconds, and attributes."""
    logs = [
        {"timeUnixNano": str(at), "body": {"stringValue": f"claude_code.{name}"}}
        | {"attributes": key_values({"event.name": name, "session.id": "s1", "prompt.id": "p1", **attributes})}
        for name, at, attributes in records
    ]
    resource = {"attributes": key_values({"service.name": "claude-code", "team.id": "care"})}
    return {"resourceLogs": [{"resource": resource, "scopeLogs": [{"logRecords": logs}]}]}


@pytest.mark.parametrize(
    "encode", [json.dumps, lambda logs: ParseDict(logs, ExportLogsServiceRequest()).SerializeToString()]
)
def test_api_request_records_are_the_calls_of_a_turn(encode):
    usage = {"model": CLAUDE_MODEL, "input_tokens": "5", "cache_read_tokens": "95", "output_tokens": "20"}
    call = ("api_request", START_NS, usage | {"cost_usd": "0.25", "duration_ms": "1500"})
    failure = ("api_error", START_NS + 10**9, {"model": CLAUDE_MODEL, "error": "Overloaded", "duration_ms": 10})
    [trace] = import_any(encode(api_requests(call, call, ("tool_result", START_NS, {}), failure)))
    run, (first, _) = trace.run, trace.steps
    assert (run.agent, run.session, run.attributes["team.id"], run.error) == ("claude-code", "s1", "care", "Overloaded")
    assert (run.total_input_tokens, run.total_cost_usd, first.prompt) == (100, 0.25, None)
    assert (first.ended_at - first.started_at).total_seconds() == 1.5


@pytest.mark.parametrize("order", [*permutations(["log", "span", "record"])][::3])
def test_a_call_in_a_session_log_a_span_and_a_log_record_counts_once(tmp_path, order):
    session = ClaudeSession(Random(1))
    session.turn(calls=1)
    row, end = session.rows[-1], int(session.now.timestamp() * 1000) * 10**6
    stated = {"model": CLAUDE_MODEL, "input_tokens": session.totals["input_tokens"], "request_id": row["requestId"]}
    stated |= {"output_tokens": session.totals["output_tokens"], "duration_ms": 900}
    times = {"startTimeUnixNano": str(end - 10**9), "endTimeUnixNano": str(end)}
    span = otlp_span(stated | {"gen_ai.response.id": row["requestId"]}, name="claude_code.llm_request", **times)
    write_session(tmp_path / "log", session)
    (tmp_path / "span").write_text(json.dumps(request(span, resource={"service.name": "claude-code"})))
    (tmp_path / "record").write_text(json.dumps(api_requests(("api_request", end, stated | {"cost_usd": 0.25}))))
    for name in order:
        assert ingest(tmp_path / name, tmp_path / "store").spans
    found = figures(tmp_path / "store")
    assert (found["llm_calls"], found["input_tokens"], found["cost_usd"]) == (1, session.totals["input_tokens"], 0.25)
    assert open_store(tmp_path / "store").runs().filter(trivial=False).collect().height == 1
