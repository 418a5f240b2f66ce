import pytest

from tests.support.otel import opened, read

TRACEBACK = 'Traceback (most recent call last):\n  File "a.py", line 1\nKeyError: 7'
RAISED = [("exception", {"exception.type": "app.errors.Timeout", "exception.message": "no answer"})]
TOOL = {"gen_ai.tool.name": "f"}


@pytest.mark.parametrize(
    ("message", "attributes", "events", "expected"),
    [
        ("timed out", {"error.type": "Timeout"}, RAISED, "timed out"),
        ("", {}, RAISED, "Timeout: no answer"),
        ("Timeout", {}, RAISED, "Timeout: no answer"),
        ("Timeout: ", {}, [], "Timeout"),
        (TRACEBACK, {}, RAISED, "Timeout: no answer"),
        (TRACEBACK, {}, [], "KeyError: 7"),
        (f"KeyError(7){TRACEBACK}", {}, [], "KeyError(7)"),
        (
            "{'message': 'Tool broke', 'data': {'error': 'no disk'}}",
            {"error.type": "_OTHER"},
            [],
            "Tool broke: no disk",
        ),
        ("bad input {'a': 1}", {}, [], "bad input {'a': 1}"),
        ("TOOL_ERROR", TOOL | {"gen_ai.tool.call.result": '{"error": "no city"}'}, [], "no city"),
        ("TOOL_ERROR", TOOL, [], "TOOL_ERROR"),
        ("", {"error.type": "RateLimitError"}, [], "RateLimitError"),
        ("", {"error.type": "429"}, [], "HTTP 429"),
        ("", {"http.status_code": 404}, [], "HTTP 404"),
        ("", {"error.type": "_OTHER"}, [], "error"),
        (TRACEBACK, {"loupe.kind": "tool"}, [], TRACEBACK),
    ],
)
def test_the_most_useful_text_is_chosen(message, attributes, events, expected):
    assert read(attributes, events=events, status={"code": 2, "message": message}).error == expected


@pytest.mark.parametrize(
    ("status", "attributes", "events", "expected"),
    [
        ({"code": "STATUS_CODE_ERROR"}, {}, [], "error"),
        ({}, {"error.type": "Timeout"}, [], "Timeout"),
        ({"code": 1}, TOOL | {"tool.status": "error"}, [("gen_ai.choice", {"message": '[{"text": "No"}]'})], "No"),
        ({}, {"langfuse.observation.level": "ERROR", "langfuse.observation.status_message": "No"}, [], "No"),
        ({}, {}, RAISED, None),
        (None, {"langfuse.observation.level": "WARNING", "langfuse.observation.status_message": "Hm"}, [], None),
        ({"code": 1, "message": "fine"}, {"error.type": "Retried"}, [], None),
    ],
)
def test_what_counts_as_failure(status, attributes, events, expected):
    assert read(attributes, events=events, status=status).error == expected


def test_the_whole_status_message_is_kept():
    span = read(status={"code": 2, "message": TRACEBACK})
    assert opened(span).attributes["otel.status_description"] == TRACEBACK
