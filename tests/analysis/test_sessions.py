"""Sessions are whole under any filter, and each turn shows only what is new in it."""

import json

import pytest

from loupe_core import ingest
from loupe_core.analysis.sessions import find_session, list_sessions, turns
from tests.support.cli import loupe
from tests.support.conversations import Agent, said
from tests.support.months import at, chat, priced_store
from tests.support.records import run, step, tool
from tests.support.storage import langfuse_call, langfuse_trace
from tests.support.stores import selection_of


def talk(*texts, reply=None, **fields):
    """A call whose request has a system prompt, then `texts`. Those that start with `>` are earlier replies."""
    history = [said("assistant", text[1:]) if text[0] == ">" else said("user", text) for text in texts]
    request = {"messages": [said("system", "Be brief."), *history]}
    return chat(input=request, output=reply and said("assistant", reply), **fields)


def with_own(records, given, result):
    records[1] |= {"input": given, "output": result}
    return records


CHAT = {"session": "chat", "user": "ana"}
SHAPES = {
    "text": ("Hi", "Hello"),
    "one field": ({"question": "Hi"}, {"answer": "Hello", "sources": []}),
    "arguments": ({"args": ["Hi"], "kwargs": {}}, "Hello"),
    "langgraph": (
        {"messages": [{"type": "human", "content": "Hi"}]},
        {"messages": [{"type": "human", "content": "Hi"}, {"type": "ai", "content": "Hello"}]},
    ),
}


@pytest.fixture(scope="module")
def selection(tmp_path_factory):
    guard = talk("Is this message safe? Hi", reply="safe")
    in_tool = [
        talk("Hi", reply="Hello"),
        tool("title", 1, 3),
        talk("Name it", reply="A greeting", start=1, end=2, parent=2),
    ]
    records = [
        run("c1", talk("Hi", reply="Hello"), at=at(10, 31, 23, 58), **CHAT),
        run("c2", talk("Hi", ">Hello", "Yes", error="Timeout"), at=at(11, 1, 0, 1), status="error", **CHAT),
        run("c3", talk("Hi", ">Hello", "Yes", "Still there?", reply="Sorry"), at=at(11, 1, 0, 2), **CHAT),
        run("c4", talk("Hi", ">Hello", "Yes", ">Sorry", "Yes", reply="Done"), at=at(11, 1, 0, 3), **CHAT),
        run("t", *Agent("Hi", model="large").use(("find", "x", "y")).answer("Hello"), session="chat with tools"),
        run("in tool", *in_tool, session="in tool"),
        with_own(run("data", talk("Hi", reply="Hello"), session="data"), {"a": 1, "b": 2}, {"c": 3, "d": 4}),
        with_own(run("only data", step("other", "sum"), session="only data"), {"a": 1, "b": 2}, {"c": 3, "d": 4}),
        *(with_own(run(name, guard, session=name), *values) for name, values in SHAPES.items()),
        run("no content", chat("unlisted"), session="no content"),
        run("alone", chat()),
        [
            {"type": "score", "run_id": "c3", "name": "thumbs_up", "value": 0, "comment": "Too slow"},
            {"type": "score", "run_id": "c3", "name": "topic", "label": "billing"},
        ],
    ]
    return priced_store(tmp_path_factory.mktemp("sessions"), records)


def conversation(selection, session_id, positions=range(9)):
    found = turns(selection, find_session(selection, session_id).run_ids, positions)
    return [(*turn.exchange.said, turn.exchange.reply) for turn in found]


def ask(selection, *arguments):
    return loupe(*arguments, "--store", selection.snapshot.store.root)


def test_a_turn_leaves_out_the_history_but_not_a_repeated_answer(selection):
    whole = [("Hi", "Hello"), ("Yes", ""), ("Still there?", "Sorry"), ("Yes", "Done")]
    assert conversation(selection, "chat") == whole
    assert conversation(selection, "chat", range(2, 4)) == whole[2:]


@pytest.mark.parametrize("session", ["chat with tools", "in tool", "data", *SHAPES])
def test_a_turn_has_the_words_of_the_user_and_the_final_answer(selection, session):
    assert conversation(selection, session) == [("Hi", "Hello")]


def test_other_data_is_shown_as_json(selection):
    assert [tuple(map(json.loads, turn)) for turn in conversation(selection, "only data")] == [
        ({"a": 1, "b": 2}, {"c": 3, "d": 4})
    ]


def test_langfuse_has_the_turn_in_its_trace_row(tmp_path):
    rows = langfuse_trace("t", sessionId="s", input="Hi", output="Hello") + langfuse_call("t", input="A template")
    (tmp_path / "export.jsonl").write_text(rows)
    ingest(tmp_path / "export.jsonl", tmp_path / "store")
    assert conversation(selection_of(tmp_path / "store"), "s") == [("Hi", "Hello")]


@pytest.mark.parametrize(("where", "others"), [("until=2026-11-01", 3), ("since=2026-11-01", 1), ("outcome=failed", 3)])
def test_a_filter_never_cuts_a_session(selection, where, others):
    arguments = ("sessions", "--where", f"user=ana,{where}")
    (found,) = ask(selection, *arguments, "--json").json
    assert (found["id"], found["user"], found["started_at"]) == ("chat", "ana", "2026-10-31T23:58:00Z")
    assert (found["runs"], found["failed_runs"], found["other_runs"], found["cost_usd"]) == (4, 1, others, 8)
    assert f"include {others} run" in ask(selection, *arguments).out


def test_the_list_sorts_searches_and_counts_runs_with_no_session(selection):
    listed = ask(selection, "sessions", "--sort", "cost", "--limit", 2, "--json")
    assert [(one["id"], one["cost_usd"]) for one in listed.json] == [("chat with tools", 40), ("chat", 8)]
    assert "1 run with no session id" in listed.err
    assert list_sessions(selection, search="still THERE").rows.select("id", "runs", "other_runs").rows() == [
        ("chat", 4, 0)
    ]
    assert ask(selection, "sessions", "--where", "user=nobody", "--sort", "cost", "--json").json == []
    assert "use started" in ask(selection, "sessions", "--sort", "size").err


def test_the_session_command(selection):
    found = ask(selection, "session", "chat", "--json").json
    assert ([one["id"] for one in found["runs"]], found["cost_usd"]) == (["c1", "c2", "c3", "c4"], 8)
    assert (found["turns"][1]["input"], found["turns"][1]["output"]) == ("Yes", None)
    text = ask(selection, "session", "chat").out
    assert (text.count("Hello"), text.count("Error  Timeout")) == (1, 1)
    assert [turn["scores"] for turn in found["turns"]] == [{}, {}, {"thumbs_up": 0}, {}]
    assert "thumbs_up 0  topic billing\n  User   Still there?\n  Agent  Sorry\n  Score  thumbs_up: Too slow" in text
    without = ask(selection, "session", "no con").out
    assert "No input or output was recorded" in without
    assert "leaves out 1 call with no known price" in without
    for name, message in (("cha", "Several sessions"), ("zzz", "No session's id"), ("", "No session's id")):
        refused = ask(selection, "session", name)
        assert (refused.status, message in refused.err) == (2, True)
