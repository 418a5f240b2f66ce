"""Exported into an empty store, runs are the same runs."""

import json
import re
from pathlib import Path

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from loupe_core import ingest
from loupe_core.analysis.traces import open_runs
from loupe_core.outbound.export.otlp import BATCH_BYTES, BATCH_SPANS
from loupe_core.schema.spans import MEDIA_TOKENS
from tests.support.cli import loupe
from tests.support.model_replies import CHAT_MESSAGE
from tests.support.records import START, llm, run, step, tool, write
from tests.support.stores import selection_of

SAMPLES = Path(__file__).parents[3] / "samples"
PICTURE = [{"type": "text", "text": "What?"}, {"type": "image_url", "image_url": {"url": "data:,", "detail": "low"}}]
REQUEST = {"messages": [{"role": "user", "content": PICTURE, "name": "ada"}], "tools": None}


def recorded():
    cached = llm(cache_read_tokens=600, cache_write_tokens=300, cache_write_1h_tokens=100, reasoning_tokens=40)
    no_agent_step = [r | {"parent_idx": None} for r in run("flat", llm(), tool("look", 2, 3)) if r.get("idx") != 0]
    return [
        run("content", llm(input=REQUEST, output=CHAT_MESSAGE), tool("look", input='{"a": 1}', output=[1.5, None])),
        run("costs", cached, llm(cost_usd=0.5), llm(cost_usd=0), llm(model="unheard-of"), llm(service_tier="batch")),
        run(
            "embeds", step("retrieval", "embed", model="text-embedding-3-small", input_tokens=9), user="u", release="1"
        ),
        run("media", llm(model="gpt-realtime", cache_read_tokens=50, **dict.fromkeys(MEDIA_TOKENS, 9), web_searches=2)),
        run("unbilled", llm(), llm(unbilled="cached"), llm(parent=2, unbilled="cached"), llm(unbilled="reread")),
        run("nested twin", llm(input=REQUEST), llm(parent=1, output=CHAT_MESSAGE)),
        run("odd text", tool("\ud83d\0", input={"\udc00": 10**30}, output=float("nan"), error="\ud83d")),
        run("wrapper", llm(tokens=(2000, 200)), llm(parent=1), llm(parent=1)),
        run("failed", llm(error="Timeout", tokens=None), status="error", session="s", environment="ci"),
        run("recovered", tool("look", error="KeyError: 'x'"), agent="invoke_agent other", tags=["a", "b"]),
        run(
            "labelled",
            llm(attributes={"gen_ai.prompt.name": "greet", "gen_ai.prompt.version": 3, "tenant": "inner", "arm": "b"}),
            attributes={"tenant": "acme", "model": "not a call's", "plan": {"seats": 5}},
        ),
        run("crashed", llm(), status=None),
        run("no steps", status=None)[:1],
        run("fork", llm(replayed=True), llm(1, 2), parent_run_id="content", forked_from_step=2),
        no_agent_step,
    ]


def otlp(trace, number, parent, scope, start, end, name="chat", **attributes):
    span = {"traceId": trace * 32, "spanId": f"{trace}{number:015x}", "parentSpanId": f"{trace}{parent:015x}"}
    times = {f"{key}TimeUnixNano": (int(START.timestamp()) + s) * 10**9 for key, s in (("start", start), ("end", end))}
    if name == "chat":
        attributes = {"operation.name": "chat", "request.model": "gpt-4o", "usage.input_tokens": "50"} | attributes
    values = [{"key": f"gen_ai.{key}", "value": {"stringValue": value}} for key, value in attributes.items()]
    spans = [span | times | {"name": name, "attributes": values}]
    resource = {"attributes": [{"key": "service.name", "value": {"stringValue": "shop"}}]}
    return {"resourceSpans": [{"resource": resource, "scopeSpans": [{"scope": {"name": scope}, "spans": spans}]}]}


def traced():
    open_root = {"id": "o1", "traceId": "still-open", "type": "AGENT", "name": "bot", "startTime": START.isoformat()}
    return [
        otlp("a", 1, 9, "app", 0, 9, "under a caller that is traced elsewhere"),
        otlp("a", 2, 1, "framework", 1, 5),
        otlp("f", 1, 0, "in another trace", 2, 4, **{"response.id": "sibling-twin"}),
        otlp("a", 3, 1, "client", 2, 4, **{"response.id": "sibling-twin"}),
        otlp("a", 4, 1, "client", 2, 4, **{"response.id": "parallel"}),
        otlp("b", 2, 1, "root never arrived", 0, 1),
        otlp("c", 1, 2, "app", 0, 3, "cycle"),
        otlp("c", 2, 1, "app", 1, 2),
        {"id": "still-open", "name": "bot", "timestamp": START.isoformat(), "observations": [open_root]},
    ]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    write(folder / "traces" / "recorded.jsonl", *recorded())
    write(folder / "traces" / "traced.jsonl", traced())
    assert not ingest([folder / "traces", SAMPLES], folder / "store").problems
    return folder


def summary(store):
    return json.loads(loupe("summary", "--json", "--store", store).out, parse_float=lambda s: round(float(s), 10))


def traces(store, *, but=()):
    selection = selection_of(store)
    exclude = {"run": {"tags", "service", "status", *but}, "steps": {"__all__": {"attributes"}}}
    return [one.trace().model_dump(exclude=exclude) for one in open_runs(selection, selection.runs().collect()["id"])]


def exported(store, path, *options):
    assert loupe("export", "--store", store, "--out", path, *options).status == 0
    return path


def requests(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def spans_of(*requests):
    groups = [group for request in requests for group in request["resourceSpans"]]
    return [span for group in groups for span in group["scopeSpans"][0]["spans"]]


def attributes(span):
    return {item["key"]: next(iter(item["value"].values())) for item in span["attributes"]}


@pytest.mark.parametrize("name", ["runs.pb", "runs.jsonl"])
def test_the_same_summary_steps_and_messages(original, tmp_path, name):
    assert not ingest(exported(original / "store", tmp_path / name), tmp_path / "copy").problems
    assert summary(tmp_path / "copy") == summary(original / "store")
    assert summary(tmp_path / "copy")["reported_cost_usd"] == 0.5
    assert traces(tmp_path / "copy") == traces(original / "store")


def test_attributes_and_prompts_come_back(original, tmp_path):
    ingest(exported(original / "store", tmp_path / "runs.pb"), tmp_path / "copy")
    before, after = (
        {
            run_id: rest
            for run_id, *rest in selection_of(store).runs().select("id", "attributes", "prompts").collect().rows()
        }
        for store in (original / "store", tmp_path / "copy")
    )
    assert after == before
    assert after["labelled"] == [
        {"tenant": "acme", "model": "not a call's", "plan.seats": "5", "arm": "b"},
        ["greet@3"],
    ]


def test_agents_keep_their_names_under_another_service(original, tmp_path):
    ingest(exported(original / "store", tmp_path / "runs.pb", "--service-name", "imported"), tmp_path / "copy")
    assert traces(tmp_path / "copy", but=["name"]) == traces(original / "store", but=["name"])
    assert set(selection_of(tmp_path / "copy").runs().collect()["service"]) == {"imported"}


def test_a_store_that_reads_its_own_export_counts_nothing_twice(original, tmp_path):
    ingest([original / "traces", SAMPLES, exported(original / "store", tmp_path / "runs.pb")], tmp_path / "both")
    assert summary(tmp_path / "both") == summary(original / "store")


def test_ids_are_valid_unique_and_the_same_each_time(original, tmp_path):
    spans = spans_of(*requests(exported(original / "store", tmp_path / "all.json")))
    assert all(re.fullmatch("[0-9a-f]{32} [0-9a-f]{16}", f"{span['traceId']} {span['spanId']}") for span in spans)
    assert len({span["spanId"] for span in spans}) == len(spans)
    assert ("a" * 32, "a" + "0" * 14 + "1") in {(span["traceId"], span["spanId"]) for span in spans}
    some = spans_of(*requests(exported(original / "store", tmp_path / "some.json", "--where", "agent=bot")))
    assert 0 < len(some) < len(spans)
    assert all(span in spans for span in some)


@pytest.mark.parametrize(
    ("kind", "chat", "tokens"),
    [
        ("gen_ai.operation.name", "chat", "gen_ai.usage.input_tokens"),
        ("openinference.span.kind", "LLM", "llm.token_count.prompt"),
    ],
)
def test_a_backend_that_only_adds_up_gets_the_same_totals(original, tmp_path, kind, chat, tokens):
    spans = [attributes(span) for span in spans_of(*requests(exported(original / "store", tmp_path / "all.json")))]
    totals = summary(original / "store")
    assert sum(span.get(kind) == chat for span in spans) == totals["llm_calls"]
    assert sum(int(span.get(tokens, 0)) for span in spans) == totals["input_tokens"] + totals["embedding_tokens"]


def test_messages_are_in_both_conventions(original, tmp_path):
    spans = [attributes(span) for span in spans_of(*requests(exported(original / "store", tmp_path / "all.json")))]
    [call] = [span for span in spans if span.get("loupe.run.id") == "content" and span["loupe.kind"] == "llm"]
    [reply] = json.loads(call["gen_ai.output.messages"])
    assert [part["type"] for part in reply["parts"]] == ["reasoning", "text", "tool_call"]
    assert call["llm.input_messages.0.message.contents.1.message_content.image.image.url"] == "data:,"
    assert call["llm.output_messages.0.message.tool_calls.0.tool_call.function.name"] == "weather"


def test_batches_are_bounded_by_count_and_size(tmp_path):
    many = run("many", *(tool("look") for _ in range(BATCH_SPANS)))
    large = run("size", *(step("other", "read", output="x" * (BATCH_BYTES * 2 // 3)) for _ in range(2)))
    ingest(write(tmp_path / "in.jsonl", many, large), tmp_path / "store")
    batches = requests(exported(tmp_path / "store", tmp_path / "out.json"))
    assert [len(spans_of(request)) for request in batches] == [BATCH_SPANS, 3, 1]
    joined = ExportTraceServiceRequest.FromString(exported(tmp_path / "store", tmp_path / "out.pb").read_bytes())
    assert sum(len(group.scope_spans[0].spans) for group in joined.resource_spans) == BATCH_SPANS + 4
