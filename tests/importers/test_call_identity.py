"""The response id and the scope, by which two records of one call are matched, and the user."""

import json

import pytest

from tests.support.otel import read
from tests.support.records import jsonl, llm, run
from tests.support.trace_files import clean, observation

USAGE = {"input_tokens": 100, "output_tokens": 10}
OPENINFERENCE = {"openinference.span.kind": "LLM"}


def langchain(**message):
    return {"generations": [[{"message": {"lc": 1, "id": ["langchain", "AIMessage"], "kwargs": message}}]]}


def row(**fields):
    [span] = clean(json.dumps(observation(**fields)))
    return span


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        ({"id": "chatcmpl-1"}, "chatcmpl-1"),
        ({"id": "gen-1", "usage": USAGE}, "gen-1"),
        ({"responseId": "g1", "usageMetadata": {"promptTokenCount": 100}}, "g1"),
        (langchain(id="lc_run--1") | {"llm_output": {"id": "msg_1", "usage": USAGE}}, "msg_1"),
        (langchain(id="lc_run--1", usage_metadata=USAGE, response_metadata={"id": "resp_1"}), "resp_1"),
        (langchain(id="run-1", usage_metadata=USAGE), None),
        ({"id": "order-7", "model": "bicycle"}, None),
    ],
)
def test_the_response_id_comes_from_the_raw_response(response, expected):
    text = json.dumps(response)
    spans = [
        read(OPENINFERENCE | {"output.value": text}),
        read({"mlflow.spanType": '"LLM"', "mlflow.spanOutputs": text}),
        read({"langsmith.span.kind": "llm", "gen_ai.completion": text}),
        read({"langfuse.observation.type": "generation", "langfuse.observation.output": text}),
        row(output=text),
        row(output=response),
    ]
    assert [span.call_id for span in spans] == [expected] * len(spans)


def test_a_call_without_a_scope_is_given_its_convention():
    assert read(OPENINFERENCE, scope="").scope == "convention:openinference"
    assert read({"gen_ai.operation.name": "chat"}, scope="").scope == "convention:genai"
    assert read(OPENINFERENCE, scope="lib").scope == "lib"
    assert read({"gen_ai.tool.name": "f"}, scope="").scope is None
    assert row().scope == "convention:langfuse"
    assert row(metadata={"attributes": OPENINFERENCE}).scope == "convention:openinference"


def test_a_recorded_call_has_its_response_id_and_convention():
    [call] = (span for span in clean(jsonl(run("r", llm(attributes={"response_id": "msg_1"})))) if span.kind == "llm")
    assert (call.call_id, call.scope) == ("msg_1", "convention:loupe")


def test_other_names_for_the_user():
    spans = [
        read({"user_id": "u-17"}),
        read({"enduser.pseudo.id": "u-17"}),
        read({"user.id": "u-17", "user_id": "other"}),
        read(resource={"user_id": "u-17"}),
        read(OPENINFERENCE | {"metadata": '{"user_id": "u-17"}'}),
        row(metadata={"user_id": "u-17"}),
    ]
    assert {span.user for span in spans} == {"u-17"}
