"""Pauses, and tool results that flag an error, in every format."""

import json

import pytest

from tests.support import otel
from tests.support.records import jsonl, run, tool
from tests.support.trace_files import clean, observation


def from_otlp(result=None, error=None):
    attributes = {"gen_ai.tool.name": "f"} | ({"gen_ai.tool.call.result": result} if result else {})
    return otel.read(attributes, status={"code": 2, "message": error} if error else {})


def from_langfuse(result=None, error=None):
    level = {"level": "ERROR", "statusMessage": error} if error else {}
    [span] = clean(json.dumps(observation(type="TOOL", output=result, **level)))
    return span


def from_langfuse_metadata(result=None, error=None):
    level = {"level": "ERROR", "statusMessage": error} if error else {}
    metadata = {"attributes": {"spring.ai.kind": "tool_call", "spring.ai.tool.call.result": result}}
    [span] = clean(json.dumps(observation(type="SPAN", output=None, metadata=metadata, **level)))
    return span


def from_loupe(result=None, error=None):
    return next(span for span in clean(jsonl(run("r", tool("f", output=result, error=error)))) if span.kind == "tool")


in_every_format = pytest.mark.parametrize("read", [from_otlp, from_langfuse, from_langfuse_metadata, from_loupe])
MESSAGE = {"content": "No parcel", "tool_call_id": "c1", "status": "error"}


@in_every_format
@pytest.mark.parametrize(
    "result",
    [
        {"content": [{"type": "text", "text": "No parcel"}], "isError": True},
        {"result": {"content": "No parcel", "is_error": True}},
        MESSAGE,
        {"type": "tool", "data": MESSAGE},
        {"output": {"lc": 1, "type": "constructor", "kwargs": MESSAGE}},
        {"toolUseId": "c1", "status": "error", "content": [{"text": "No parcel"}]},
    ],
)
def test_a_result_that_flags_an_error_is_a_failure(read, result):
    for written in (result, json.dumps(result, indent=2), repr(result)):
        span = read(written)
        assert (span.error, span.error_is_content) == ("No parcel", True)


@in_every_format
@pytest.mark.parametrize(
    "result",
    [
        "meta=None content=[TextContent(type='text', text='No parcel')] structuredContent=None isError=True",
        "content='No parcel' name='f' tool_call_id='c1' status='error'",
    ],
)
def test_a_printed_result_can_flag_an_error(read, result):
    assert read(result).error == result


@in_every_format
@pytest.mark.parametrize(
    "result",
    [
        {"content": "Found", "isError": False, "cached": True},
        {"job": 7, "status": "error"},
        {"content": '{"isError": true}', "tool_call_id": "c1", "status": "success"},
        {"rows": [{"isError": True}]},
        "The docs say to set isError=True",
    ],
)
def test_data_that_mentions_an_error_is_no_failure(read, result):
    assert read(result).error is None


@in_every_format
def test_only_an_error_text_that_quotes_the_result_is_content(read):
    assert read({"error": "No account for Ann"}, error="No account for Ann").error_is_content
    assert read("Ann " * 300, error="Ann " * 300).error_is_content
    assert read("Ann " * 300, error="Ann " * 6 + "...").error_is_content
    assert read({"output": "No account for Ann"}, error="ToolError: No account for Ann").error_is_content
    assert read({"error": {"code": 4, "of": "Ann"}}, error='{"code": 4, "of": "Ann"}').error_is_content
    flagged = {"content": "Ann\n", "isError": True}
    assert read(flagged, error=json.dumps(flagged)).error_is_content
    assert not read("503", error="HTTP 503").error_is_content
    span = read({"content": "Ann", "isError": True}, error="Timeout")
    assert (span.error, span.error_is_content) == ("Timeout", False)


def test_an_error_text_taken_from_the_result_is_content():
    span = from_otlp("Ann" * 300, error="TOOL_ERROR")
    assert (len(span.error), span.error_is_content) == (500, True)
    span = from_otlp({"output": MESSAGE}, error="TOOL_ERROR")
    assert (span.error, span.error_is_content) == ("No parcel", True)


@in_every_format
@pytest.mark.parametrize(
    ("error", "failed"),
    [
        ("(Interrupt(value='Refund?', id='9d'),)", False),
        ("[Interrupt(value='Refund?')]", False),
        ("GraphInterrupt((Interrupt(value='Refund?'),))", False),
        ('GraphInterrupt: [{"value": "Refund?"}]', False),
        ("langgraph.errors.NodeInterrupt: too long", False),
        ("ParentCommand(Command(graph='__parent__', goto='billing'))", False),
        ("ApprovalRequired", False),
        ("KeyboardInterrupt", True),
        ("InterruptedError: system call", True),
        ("TypeError: GraphInterrupt is not serializable", True),
        ("Command 'ls' returned 2", True),
    ],
)
def test_a_pause_is_no_failure(read, error, failed):
    assert read(error=error).error == (error if failed else None)


@pytest.mark.parametrize(
    "exception",
    [
        {"exception.type": "langgraph.errors.GraphInterrupt", "exception.message": "[]"},
        {"exception.type": "Exception", "exception.message": "GraphInterrupt((Interrupt(value=1),))Traceback"},
    ],
)
def test_the_exception_shows_a_pause_on_any_step(exception):
    assert otel.read(events=[("exception", exception)], status={"code": 2, "message": "[]"}).error is None


@pytest.mark.parametrize(("raised", "error"), [("langgraph.errors.GraphInterrupt", None), ("KeyError", "[]")])
def test_langfuse_may_show_a_pause_only_in_its_metadata(raised, error):
    row = observation(level="ERROR", statusMessage="[]", metadata={"attributes": {"error.type": raised}})
    assert clean(json.dumps(row))[0].error == error


def test_a_result_in_litellms_log_can_flag_an_error():
    call = {"name": "f", "result": {"content": [{"type": "text", "text": "No parcel"}], "isError": True}}
    row = {"id": "1", "call_type": "call_mcp_tool", "response_cost": 0, "startTime": 1_790_000_000}
    [span] = clean(json.dumps(row | {"status": "success", "metadata": {"mcp_tool_call_metadata": call}}))
    assert (span.error, span.error_is_content) == ("No parcel", True)


def test_a_recorded_run_that_ends_in_a_pause_has_not_failed():
    *records, end = run("r", status="error")
    assert clean(jsonl([*records, end | {"error": "GraphInterrupt: ()"}]))[-1].error is None
