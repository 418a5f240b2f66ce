import pytest

from loupe_core import ingest, open_store
from loupe_core.analysis.run.partners import family
from loupe_core.reports.run import describe_partner
from tests.support.cli import loupe
from tests.support.loopback import Reply, json_reply, scripted_server
from tests.support.model_replies import CHAT, CHAT_MESSAGE, MODEL
from tests.support.records import llm, run, tool, write
from tests.support.stores import selection_of, store_of

TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": {"type": "object"}}}]
FIRST = [{"role": "user", "content": "Weather?"}]
SECOND = [*FIRST, CHAT_MESSAGE, {"role": "tool", "tool_call_id": "call_1", "content": "Timeout"}]


@pytest.fixture
def store(tmp_path, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    records = run(
        "original",
        llm(0, 1, input={"messages": FIRST, "tools": TOOLS}, output=CHAT_MESSAGE),
        tool("weather", 1, 2, input={"city": "Oslo"}, error="Timeout"),
        llm(2, 3, input={"messages": SECOND, "tools": TOOLS}, output={"role": "assistant", "content": "No idea."}),
        llm(3, 4),
        llm(4, 5, input={"messages": FIRST}, attributes={"previous_response_id": "resp_1"}),
    )
    records[1]["output"] = "No idea."
    records[4]["name"] = "chat the-deployment"
    ingest(write(tmp_path / "runs.jsonl", records), tmp_path / "store")
    return tmp_path / "store"


def summary(store):
    return loupe("summary", "--json", "--store", store).json


def test_one_call_becomes_a_fork_that_adds_only_that_call(store):
    before = summary(store)
    with scripted_server(json_reply(CHAT)) as server:
        options = ("--model", "gpt-4o", "--base-url", f"{server.url}/v1/", "--store", store, "--json")
        result = loupe("rerun", "orig", "--step", 3, *options)
    [request] = server.requests
    assert (request.path, request.headers["Authorization"]) == ("/v1/chat/completions", None)
    assert request.json() == {"model": "gpt-4o", "messages": SECOND, "tools": TOOLS}

    fork = open_store(store).trace(result.json["run_id"])
    assert (fork.run.parent_run_id, fork.run.forked_from_step) == ("original", 3)
    assert (fork.run.agent, fork.run.model, fork.run.outcome) == ("bot", MODEL, "ok")
    assert [(step.counted, step.parent_idx) for step in fork.steps] == [
        (False, None),
        (False, 0),
        (False, 0),
        (True, 0),
    ]
    assert (fork.steps[0].output, fork.steps[3].output) == (None, CHAT_MESSAGE)
    assert (fork.steps[3].name, result.json["first_difference"]) == ("chat gpt-4o", {"a": 3, "b": 3})

    after = summary(store)
    assert (after["tool_calls"], after["tool_errors"]) == (before["tool_calls"], before["tool_errors"])
    assert after["llm_calls"] == before["llm_calls"] + 1
    assert after["cost_usd"] - before["cost_usd"] == pytest.approx((40 * 2.5 + 60 * 1.25 + 20 * 10) / 1e6)
    assert list((store / "inbox").glob("received-*")) == []


def test_a_fork_of_a_fork_counts_one_call_more_and_each_finds_the_other(store):
    before = summary(store)
    with scripted_server(json_reply(CHAT)) as server:
        options = ("--base-url", server.url, "--store", store, "--json")
        child = loupe("rerun", "original", "--step", 3, *options).json["run_id"]
        grandchild = loupe("rerun", child, "--step", 1, *options).json
    assert server.requests[1].json() == {"model": "gpt-4o-mini", "messages": FIRST, "tools": TOOLS}
    assert grandchild["first_difference"] == {"a": 1, "b": 1}
    after = summary(store)
    assert (after["llm_calls"], after["input_tokens"]) == (before["llm_calls"] + 2, before["input_tokens"] + 200)
    assert after["tool_errors"] == before["tool_errors"]
    middle = open_store(store).trace(child).run
    relatives = family(selection_of(store), middle)
    assert {one.run.id: describe_partner(middle, one) for one in relatives} == {
        "original": "Parent, at step 3",
        grandchild["run_id"]: "Fork, at step 1",
    }


def test_a_call_that_was_recorded_twice_before_the_fork_is_no_difference(tmp_path):
    outer, inner = llm(0, 1, input={"messages": FIRST}), llm(0, 1, parent=1, output=CHAT_MESSAGE)
    store_of(tmp_path, [run("twins", outer, inner, llm(2, 3, input={"messages": SECOND}))])
    with scripted_server(json_reply(CHAT)) as server:
        result = loupe("rerun", "twins", "--step", 3, "--base-url", server.url, "--store", tmp_path / "store", "--json")
    assert [row["change"] for row in result.json["rows"]] == ["same", "same", "same", "changed"]


def test_a_key_is_neither_printed_nor_stored(store, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret-1")
    with scripted_server(json_reply({"error": "Wrong key secret-1"}, 401), json_reply(CHAT)) as server:
        options = ("--step", 1, "--base-url", f"{server.url}/v1?key=secret-2", "--store", store)
        refused, answered = (loupe("rerun", "original", *options) for _ in range(2))
    assert (server.requests[0].path, answered.status) == ("/v1/chat/completions?key=secret-2", 0)
    assert "Wrong key ***" in refused.err
    stored = selection_of(store).snapshot.spans().collect().write_json()
    assert "secret" not in refused.err + answered.err + answered.out + stored


def test_the_usual_variables_and_the_recorded_model_are_the_defaults(store, monkeypatch):
    with scripted_server(json_reply(CHAT)) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", "test-key")
        result = loupe("rerun", "original", "--step", 3, "--store", store)
    [request] = server.requests
    assert (request.headers["Authorization"], request.json()["model"]) == ("Bearer test-key", "gpt-4o-mini")
    assert result.status == 0
    assert "Let me look." in result.out and "test-key" not in result.out + result.err


@pytest.mark.parametrize(
    ("idx", "reply", "message"),
    [
        (2, Reply(), "not a model call. Choose one that is, such as 1, 3, 4, 5."),
        (-1, Reply(), "not a model call"),
        (4, Reply(), "no recorded messages"),
        (5, Reply(), "a conversation that its provider keeps"),
        (1, json_reply({"error": {"message": "slow down"}}, 429), "slow down"),
        (1, json_reply({"choices": []}), "no chat completion"),
        (1, Reply(b"<html>"), "no chat completion"),
        (1, None, "No answer"),
    ],
)
def test_a_failure_is_not_retried_and_stores_nothing(store, idx, reply, message):
    with scripted_server(reply) as server:
        result = loupe("rerun", "original", "--step", idx, "--base-url", server.url, "--store", store)
    assert (result.status, len(server.requests), summary(store)["runs"]) == (2, int(idx == 1), 1)
    assert message in result.err


def test_no_call_is_made_if_its_answer_could_not_be_stored(store):
    (store / "inbox" / ".lock").mkdir(parents=True)
    with scripted_server(json_reply(CHAT)) as server:
        result = loupe("rerun", "original", "--step", 1, "--base-url", server.url, "--store", store)
    assert (result.status, server.requests) == (2, [])


def test_with_no_endpoint_named_nothing_is_sent(store):
    result = loupe("rerun", "original", "--step", 1, "--store", store)
    assert result.status == 2
    assert "--base-url" in result.err and "Sending" not in result.err
