import base64
from itertools import compress

import pytest

from loupe_core.analysis.run.calls import calls_of
from loupe_core.analysis.run.detail import step_detail, step_named
from loupe_core.analysis.run.facets import read_run, steps_with
from loupe_core.analysis.run.messages import canonical, message_of
from tests.support.conversations import Agent, opened, said
from tests.support.records import run, tool


def detail_of(folder, steps, idx):
    [found] = opened(folder, run("r", *steps))
    return step_detail(found, calls_of(found.steps), idx)


def test_only_what_came_since_the_previous_call_is_new(tmp_path):
    content, call, _ = detail_of(tmp_path, Agent().use(("a", 1, "x")).use(("b", 2, "y"), ("c", 3, "z")).answer(), 6)
    assert call.previous == 3
    assert [message["content"] for message in compress(content.input["messages"], call.new)] == ["y", "z"]


def test_a_loop_with_a_trimmed_history_still_has_something_new(tmp_path):
    agent = Agent(window=4)
    for _ in range(4):
        agent.use(("poll", 1, "pending"))
    assert detail_of(tmp_path, agent.answer(), 9).conversation.new == [False] * 5 + [True]


def test_another_conversation_in_between_is_not_the_previous_call(tmp_path):
    main, aside = Agent().use(("a", 1, "x")), Agent("Write a title.")
    aside.clock, main.clock = 2, 3
    main.steps += aside.answer("Order")
    [found] = opened(tmp_path, run("r", *main.answer()))
    title, last = (step_detail(found, calls_of(found.steps), idx).conversation for idx in (3, 4))
    assert (title.previous, title.new) == (None, [True, True])
    assert (last.previous, last.new) == (1, [False, False, False, True])


def test_a_search_finds_where_text_enters_the_run_not_each_repeat_of_it(tmp_path):
    [found] = opened(tmp_path, run("r", *Agent().use(("a", 1, "Größe 42")).use(("b", 2, "y")).answer()))
    assert steps_with(read_run(found), "GRÖSSE") == [2, 3]


@pytest.mark.parametrize(
    ("text", "is_found"),
    [
        ('"order_id": 4711', True),
        ('"order_id":4711', True),
        ('{ "region": "eu", "order_id": 4711, "items": [ 1, 2 ] }', True),
        ('"order_id": 4712', False),
        ('"order_id": 4711, "region": "us"', False),
    ],
)
def test_json_is_found_as_the_panel_prints_it(tmp_path, text, is_found):
    [found] = opened(tmp_path, run("r", tool("find", input={"region": "eu", "order_id": 4711, "items": [1, 2]})))
    assert steps_with(read_run(found), text) == [1] * is_found


def test_a_step_is_named_by_its_span_id_before_its_idx(tmp_path):
    [found] = opened(tmp_path, run("r", tool("late", 5, 6), tool("early", 1, 2) | {"idx": 70}))
    assert found.steps["name"].to_list() == ["bot", "early", "late"]
    span_ids = found.steps["span_id"]
    assert [step_named(found, name) for name in (span_ids[1], span_ids[2], "2", "3", "-1", "²")] == [1, 2, 2] + [
        None
    ] * 3


def test_an_inline_image_is_a_short_note_that_tells_images_apart():
    def shown(data):
        url = f"data:image/png;base64,{base64.b64encode(data).decode()}"
        return message_of(said("user", [{"type": "image_url", "image_url": {"url": url}}])).text

    assert shown(b"a" * 3001).startswith("[image/png, 3,001 bytes, checksum ")
    assert shown(b"a" * 3001) != shown(b"b" * 3001)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ({"type": "tool", "content": "x", "tool_call_id": "c1", "id": "m1"}, '{"content":"x","type":"tool"}'),
        ({"id": 7, "role": "user", "call_id": "phone"}, '{"call_id":"phone","id":7,"role":"user"}'),
        ("{not json", "{not json"),
    ],
)
def test_only_the_ids_of_messages_are_bookkeeping(value, text):
    assert canonical(value) == text


@pytest.mark.parametrize(
    "odd", ["hi", ["hi"], {"content": {"hi": 1}}, {"tool_calls": "hi"}, {"tool_calls": [{"hi": 1}]}]
)
def test_a_malformed_message_keeps_its_text(odd):
    assert "hi" in str(message_of(odd))
