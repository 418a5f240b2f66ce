"""What becomes an attribute of a run, and what names its prompt, in each format."""

import json

import pytest

from loupe_core import ingest, open_store, sdk
from loupe_core.schema.attributes import TOO_LONG, unpack
from tests.support import otel
from tests.support.spans import assembled, call, root, span
from tests.support.trace_files import clean, lines, observation, step, table


def attributes_of(attributes):
    return unpack(otel.read(attributes).attributes)


def test_scalars_of_a_span_and_of_its_resource():
    values = {"tenant.id": "acme", "seats": 5, "ratio": 0.5, "beta": True, "cost center": "7", "note": "x" * 300}
    found = otel.read(values | {"list": ["a"], "empty": ""}, resource={"team": "cx", "service.name": "shop"})
    assert unpack(found.attributes) == values | {"seats": "5", "ratio": "0.5", "beta": "true", "note": TOO_LONG}
    assert unpack(found.resource_attributes) == {"team": "cx"}


@pytest.mark.parametrize(
    "key",
    [
        *("input.value", "gen_ai.tool.call.arguments", "llm.input_messages.0.message.role", "app.userPrompt"),
        *("db.statement", "final_result", "gen_ai.usage.details.cached", "app.total_tokens", "duration_ms"),
        *("gen_ai.response.id", "tool_use_id", "gen_ai.request.temperature", "user.id", "metadata.langgraph_step"),
        *("http.request.header.x-key", "openai_api_key", "auth.token"),
    ],
)
def test_content_usage_fields_of_a_call_and_secrets_are_left_out(key):
    assert attributes_of({key: "1"}) == {}


@pytest.mark.parametrize("key", ["cost.center", "task.id", "user.email", "gen_ai.tenant", "ai.feature", "content_type"])
def test_names_that_only_resemble_those_are_kept(key):
    assert attributes_of({key: "a"}) == {key: "a"}


@pytest.mark.parametrize(
    "attributes",
    [
        {"metadata": '{"org": {"plan": "pro"}, "ls_provider": "openai", "input": {"a": "secret"}}'},
        {"langfuse.trace.metadata.org": '{"plan": "pro"}'},
        {"langfuse.observation.metadata.org.plan": '"pro"'},
        {"langsmith.metadata.org.plan": "pro"},
        {"ai.telemetry.metadata.org.plan": "pro"},
        {"traceloop.association.properties.org.plan": "pro"},
        {"org": {"plan": "pro"}, "some.payload": '{"said": "hello"}'},
    ],
)
def test_metadata_has_one_name_whichever_sdk_sent_it(attributes):
    assert attributes_of(attributes) == {"org.plan": "pro"}


@pytest.mark.parametrize(
    ("attributes", "prompt"),
    [
        ({"gen_ai.prompt.name": "greet", "gen_ai.prompt.version": "v7"}, "greet@v7"),
        ({"langfuse.observation.prompt.name": "greet", "langfuse.observation.prompt.version": 3}, "greet@3"),
        ({"ai.telemetry.metadata.langfusePrompt": '{"name": "greet", "version": 3, "prompt": "Hi"}'}, "greet@3"),
        ({"llm.prompt_template.version": "v2", "llm.prompt_template.template": "Hi {name}"}, "v2"),
        (
            {"langsmith.metadata.lc_hub_repo": "greet", "langsmith.metadata.lc_hub_commit_hash": "ab" * 32},
            "greet@abababab",
        ),
    ],
)
def test_prompts(attributes, prompt):
    found = otel.read(attributes)
    assert (found.prompt, found.attributes) == (prompt, None)


def test_a_template_step_names_the_prompt_of_the_call_after_it():
    template, wrapper = span("t", "root", 1, 2, prompt="greet@1"), span("w", "root", 5, 7, prompt="other@1")
    calls = [call("a", "root", 2, 3), call("b", "root", 3, 4), call("c", "w", 5, 6), call("d", "root", 8, 9)]
    steps = assembled(root(), template, wrapper, *calls).steps.filter(kind="llm")
    assert dict(steps.select("span_id", "prompt").rows()) == {"a": "greet@1", "b": None, "c": "other@1", "d": None}


NESTED = {
    "org": {"plan": "pro"},
    "attributes": {"tenant.id": "acme", "gen_ai.usage.input_tokens": "5"},
    "resourceAttributes": {"team": "cx"},
    "scope": {"name": "sdk", "attributes": {"public_key": "pk"}},
}
FLAT = {"org": '{"plan": "pro"}', "attributes.tenant.id": "acme", "resourceAttributes.team": "cx", "scope.name": "sdk"}


@pytest.mark.parametrize("metadata", [NESTED, FLAT])
def test_langfuse_metadata_and_prompt_columns(metadata):
    row = observation(metadata=json.dumps(metadata), promptName="greet", promptVersion=3)
    trace = {"id": "t", "timestamp": row["startTime"], "name": "bot", "projectId": "p", "metadata": metadata}
    from_json, of_trace = clean(lines([row, trace]))
    (from_csv,) = clean(table([row]), "a.csv")
    for found in (from_json, from_csv, of_trace):
        assert unpack(found.attributes) == {"org.plan": "pro", "tenant.id": "acme"}
        assert unpack(found.resource_attributes) == {"team": "cx"}
    assert from_json.prompt == from_csv.prompt == "greet@3"


def test_a_step_of_loupe_jsonl():
    (found,) = clean(lines([step(attributes={"response_id": "r1", "arm": "b", "prompt_version": "v2"})]))
    assert (unpack(found.attributes), found.prompt) == ({"arm": "b", "prompt_version": "v2"}, "v2")


def test_the_recorder_keeps_every_name_that_it_is_given(tmp_path):
    given = {"tenant": "acme", "question": "q-7", "org": {"seats": 5}, "unset": None}
    with sdk.run("bot", out=tmp_path / "runs.jsonl", attributes=given), sdk.step("tool", "look") as record:
        record["tenant"] = "inner"
    ingest(tmp_path / "runs.jsonl", tmp_path / "store")
    (attributes,) = open_store(tmp_path / "store").runs().collect()["attributes"].to_list()
    assert attributes == {"tenant": "acme", "question": "q-7", "org.seats": "5"}
