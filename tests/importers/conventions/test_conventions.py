"""A case for each convention, and for each way in which it misleads."""

import json

import pytest

from loupe_core.importers.conventions import describe
from loupe_core.schema.spans import Span
from tests.support.otel import call, opened, read, says, usage

CHAT = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "m"}
HELLO = json.dumps([{"role": "user", "parts": [{"type": "text", "content": "Hello"}]}])
ASKED = {"messages": [says("user", "Hello")], "tools": None}
ANTHROPIC_USAGE = {
    "input_tokens": 100,
    "output_tokens": 5,
    "cache_read_input_tokens": 30,
    "cache_creation_input_tokens": 20,
    "cache_creation": {"ephemeral_5m_input_tokens": 5, "ephemeral_1h_input_tokens": 15},
    "service_tier": "batch",
}
ANTHROPIC_RESPONSE = json.dumps(
    {"id": "msg_1", "model": "claude", "role": "assistant", "content": "Hi", "usage": ANTHROPIC_USAGE}
)


def tokens(counts):
    return {f"gen_ai.usage.{name}": number for name, number in counts.items()}


def test_genai():
    span = read(
        CHAT
        | tokens({"input_tokens": 100, "output_tokens": 20, "reasoning.output_tokens": 8, "cost": 0.25})
        | tokens({"cache_read.input_tokens": 30, "cache_write.input_tokens": 10})
        | {
            "gen_ai.provider.name": "OpenAI",
            "gen_ai.response.model": "m-1",
            "gen_ai.response.id": "r1",
            "openai.request.service_tier": "auto",
            "openai.response.service_tier": "flex",
            "gen_ai.conversation.id": "s1",
            "user.id": "u1",
            "gen_ai.system_instructions": '[{"type":"text","content":"Be brief."}]',
            "gen_ai.input.messages": HELLO,
            "gen_ai.output.messages": [{"role": "assistant", "parts": [{"type": "text", "content": "Hi"}]}],
            "gen_ai.tool.definitions": '[{"type":"function","name":"f"}]',
        }
    )
    assert (span.kind, span.provider, span.request_model, span.response_model) == ("llm", "openai", "m", "m-1")
    assert usage(span) == (100, 20, 30, 10, 8)
    assert (span.call_id, span.service_tier, span.reported_cost_usd) == ("r1", "flex", 0.25)
    assert (span.session, span.user) == ("s1", "u1")
    content = opened(span)
    assert content.input == {
        "messages": [says("system", "Be brief."), says("user", "Hello")],
        "tools": [{"type": "function", "function": {"name": "f"}}],
    }
    assert content.output == says("assistant", "Hi")
    assert "gen_ai.input.messages" not in content.attributes


def test_without_content_there_is_no_input():
    content = opened(read(CHAT | {"gen_ai.tool.definitions": '[{"name":"f"}]'}))
    assert (content.input, content.output) == (None, None)
    assert content.attributes["gen_ai.tool.definitions"] == '[{"name":"f"}]'


def test_messages_cut_short_stay_as_text():
    assert opened(read(CHAT | {"gen_ai.input.messages": HELLO[:30]})).input["messages"] == [says("user", HELLO[:30])]


@pytest.mark.parametrize(
    "recorded",
    [
        {"events": [("gen_ai.client.inference.operation.details", {"gen_ai.input.messages": HELLO})]},
        {"events": [("gen_ai.content.prompt", {"gen_ai.prompt": "Hello"})]},
        {"events": [("gen_ai.user.message", {"gen_ai.event.content": '{"content":"Hello"}', "gen_ai.system": "x"})]},
        {"attributes": {"events": '[{"event.name":"gen_ai.user.message","content":"Hello"}]'}},
        {"attributes": {"request_data": '{"model":"m","messages":[{"role":"user","content":"Hello"}]}'}},
        {"attributes": {"gcp.vertex.agent.llm_request": '{"contents":[{"role":"user","parts":[{"text":"Hello"}]}]}'}},
        {"attributes": {"mastra.span.type": "model_generation", "mastra.model_generation.input": "Hello"}},
        {"attributes": {"llm.prompts": ["Hello"]}},
    ],
)
def test_other_places_for_messages(recorded):
    assert opened(read(CHAT | recorded.get("attributes", {}), events=recorded.get("events", ()))).input == ASKED


@pytest.mark.parametrize(
    ("name", "attributes", "kind"),
    [
        ("x", {"gen_ai.operation.name": "chat.completions"}, "llm"),
        ("x", {"gen_ai.operation.name": "embeddings"}, "retrieval"),
        ("x", {"gen_ai.operation.name": "invoke_workflow"}, "agent"),
        ("x", {"gen_ai.operation.name": "agent_step", "gen_ai.request.model": "m", "gen_ai.system": "openai"}, "other"),
        ("x", {"gen_ai.operation.name": "create_agent", "gen_ai.tool.name": "f"}, "other"),
        ("call_llm", {"gen_ai.request.model": "m", "gen_ai.usage.input_tokens": 1}, "llm"),
        ("running tool", {"gen_ai.tool.name": "f"}, "tool"),
        ("x", CHAT | {"gen_ai.request.model": "text-embedding-3-small"}, "retrieval"),
        ("POST", {"http.method": "POST", "gen_ai.conversation.id": "s", "gen_ai.agent.name": "a"}, "other"),
        ("OpenAI._prepare_chat_with_tools", {"openinference.span.kind": "LLM", "llm.model_name": "m"}, "other"),
        ("ChatCompletion", {"openinference.span.kind": "LLM", "llm.model_name": "m"}, "llm"),
        ("handoff to b", {"openinference.span.kind": "TOOL"}, "other"),
        ("handoff_to_human", {"openinference.span.kind": "TOOL"}, "tool"),
        ("lookup", {"openinference.span.kind": "TOOL"}, "tool"),
        ("x", {"openinference.span.kind": "RETRIEVER"}, "retrieval"),
        (
            "execute_tool (merged)",
            {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "(merged tools)"},
            "other",
        ),
        ("execute_tool transfer_to_agent", {"gen_ai.tool.name": "transfer_to_agent"}, "other"),
        ("a → b.handoff", {"traceloop.span.kind": "handoff"}, "other"),
        ("x", {"llm.request.type": "completion"}, "llm"),
        ("claude_code.tool.execution", {"gen_ai.tool.name": "Bash"}, "other"),
        ("x", {"gen_ai.tool.name": "f", "logfire.span_type": "pending_span"}, "other"),
        ("agent run", {"agent_name": "a", "model_name": "m", "gen_ai.usage.input_tokens": 9}, "agent"),
        ("invoke_agent a", CHAT | {"litellm.call_id": "1"}, "agent"),
        ("litellm_request", CHAT | {"litellm.call_id": "1"}, "llm"),
        ("ChatPromptTemplate", CHAT | {"langsmith.span.kind": "prompt"}, "other"),
        ("x", CHAT | {"langfuse.observation.type": "span"}, "llm"),
        ("x", {"ai.operationId": "ai.streamObject", "ai.model.id": "m"}, "agent"),
        ("x", {"ai.operationId": "ai.embedMany.doEmbed"}, "retrieval"),
        ("x", {"gen_ai.operation.name": "framework", "spring.ai.kind": "advisor"}, "other"),
    ],
)
def test_kind(name, attributes, kind):
    assert read(attributes, name=name).kind == kind


@pytest.mark.parametrize(
    ("stated", "expected"),
    [
        ({"input_tokens": 10, "prompt_tokens": 10, "completion_tokens": 2}, (10, 2, None, None, None)),
        ({"input_tokens": 0, "prompt_tokens": 10}, (10, None, None, None, None)),
        ({"input_tokens": 9, "cache_read.input_tokens": 4, "details.cache_read_tokens": 4}, (9, None, 4, None, None)),
        ({"input_tokens": "10", "output_tokens": 2.0, "cached_tokens": 0}, (10, 2, 0, None, None)),
        ({"input_tokens": "NaN", "output_tokens": "None"}, (None,) * 5),
        ({"prompt_tokens": 0, "completion_tokens": 0}, (None,) * 5),
        # The total shows what was left out.
        ({"input_tokens": 10, "output_tokens": 2, "cached_tokens": 4, "total_tokens": 12}, (10, 2, 4, None, None)),
        ({"input_tokens": 10, "output_tokens": 2, "cached_tokens": 4, "total_tokens": 16}, (14, 2, 4, None, None)),
        ({"input_tokens": 10, "output_tokens": 9, "reasoning_tokens": 3, "total_tokens": 22}, (10, 12, None, None, 3)),
        ({"input_tokens": 10, "output_tokens": 2, "total_tokens": 19}, (10, 2, None, None, None)),
    ],
)
def test_counts(stated, expected):
    assert usage(read(CHAT | tokens(stated))) == expected


def test_a_total_that_nothing_accounts_for_adds_nothing():
    stated = tokens({"input_tokens": 10, "output_tokens": 2, "total_tokens": 19})
    assert usage(read(CHAT | stated)) == (10, 2, None, None, None)


def test_a_cost_of_zero_is_no_statement():
    assert read(CHAT | tokens({"cost": 0.0})).reported_cost_usd is None


@pytest.mark.parametrize(
    ("attributes", "provider"),
    [
        ({"gen_ai.system": "strands-agents"}, None),
        ({"gen_ai.system": "gcp.vertex.agent"}, None),
        ({"gen_ai.provider.name": "Langchain", "gen_ai.system": "Anthropic"}, "anthropic"),
        ({"gen_ai.system": "openai.chat"}, "openai"),
        ({"gen_ai.provider.name": "aws.bedrock"}, "aws.bedrock"),
        ({"llm.system": "openai", "llm.provider": "azure"}, "azure"),
        ({"gen_ai.system": "gemini", "gcp.vertex.agent.event_id": "1"}, None),
    ],
)
def test_provider(attributes, provider):
    assert read(CHAT | attributes).provider == provider


@pytest.mark.parametrize(
    ("name", "attributes", "agent"),
    [
        ("x", {"gen_ai.operation.name": "invoke_workflow", "gen_ai.workflow.name": "triage"}, "triage"),
        ("x", {"gen_ai.operation.name": "invoke_workflow", "gen_ai.workflow.name": "Agent workflow"}, None),
        ("triage.workflow", {"traceloop.span.kind": "workflow", "traceloop.entity.name": "triage"}, "triage"),
        ("agent", {"openinference.span.kind": "AGENT"}, None),
        ("Crew_0b7e1c1e-6f0a-4f6e-9c53-2f1d7f4f0a11.kickoff", {"openinference.span.kind": "CHAIN"}, "Crew"),
        ("invoke_agent m", {"gen_ai.operation.name": "invoke_agent", "gen_ai.request.model": "m"}, "shop"),
    ],
)
def test_agent_names_outlast_a_run_and_a_model(name, attributes, agent):
    assert read(attributes, name=name, resource={"service.name": "shop"}).agent == agent


@pytest.mark.parametrize(
    "attributes",
    [
        {"gen_ai.tool.name": "f", "gen_ai.tool.call.arguments": '{"a":1}', "gen_ai.tool.call.result": "ok"},
        {"gen_ai.tool.name": "f", "tool_arguments": '{"a":1}', "tool_response": "ok"},
        {"openinference.span.kind": "TOOL", "tool.name": "f", "input.value": '{"a":1}', "output.value": "ok"},
        {
            "ai.operationId": "ai.toolCall",
            "ai.toolCall.name": "f",
            "ai.toolCall.args": '{"a":1}',
            "ai.toolCall.result": '"ok"',
        },
        {"genkit:metadata:subtype": "tool", "genkit:name": "f", "genkit:input": '{"a":1}', "genkit:output": '"ok"'},
        {
            "traceloop.span.kind": "tool",
            "traceloop.entity.name": "f",
            "traceloop.entity.input": '{"args":[],"kwargs":{"a":1}}',
            "traceloop.entity.output": '"ok"',
        },
        {
            "gen_ai.operation.name": "framework",
            "spring.ai.kind": "tool_call",
            "spring.ai.tool.definition.name": "f",
            "spring.ai.tool.call.arguments": '{"a":1}',
            "spring.ai.tool.call.result": "ok",
        },
    ],
)
def test_tools(attributes):
    span = read(attributes)
    assert (span.kind, span.tool, opened(span).input, opened(span).output) == ("tool", "f", {"a": 1}, "ok")


def test_openinference():
    reply = "llm.output_messages.0.message"
    span = read(
        {
            "openinference.span.kind": "LLM",
            "llm.model_name": "claude",
            "llm.token_count.prompt": 150,
            "llm.token_count.completion": 5,
            "llm.cost.total": 0.5,
            "tag.tags": ["a", "b"],
            "output.value": ANTHROPIC_RESPONSE,
            **{f"llm.input_messages.{n}.message.role": "user" for n in range(11)},
            **{f"llm.input_messages.{n}.message.content": f"Line {n}" for n in range(11)},
            f"{reply}.role": "assistant",
            f"{reply}.contents.0.message_content.type": "reasoning",
            f"{reply}.contents.0.message_content.text": "Hm.",
            f"{reply}.tool_calls.0.tool_call.id": "c1",
            f"{reply}.tool_calls.0.tool_call.function.name": "f",
            f"{reply}.tool_calls.0.tool_call.function.arguments": "{}",
        }
    )
    assert usage(span) == (150, 5, 30, 20, None)
    assert (span.call_id, span.cache_write_1h_tokens, span.service_tier) == ("msg_1", 15, "batch")
    assert (span.reported_cost_usd, span.tags) == (0.5, ["a", "b"])
    content = opened(span)
    assert content.input["messages"] == [says("user", f"Line {n}") for n in range(11)]
    assert content.output == says("assistant", None, reasoning_content="Hm.", tool_calls=[call("c1", "f", "{}")])
    assert content.attributes["output.value"] == ANTHROPIC_RESPONSE


def test_openinference_falls_back_on_the_raw_request_when_attributes_were_dropped():
    messages = [says("user", "One"), says("user", "Two")]
    kept = {"llm.input_messages.1.message.role": "user", "llm.input_messages.1.message.content": "Two"}
    span = read({"openinference.span.kind": "LLM", "input.value": json.dumps({"messages": messages})} | kept)
    assert opened(span).input["messages"] == messages


def test_langfuse_buckets_add_up():
    details = {"input": 10, "output": 2, "input_cache_read": 30, "output_reasoning": 4, "total": 46}
    span = read(
        {
            "langfuse.observation.type": "generation",
            "langfuse.observation.model.name": "m",
            "langfuse.observation.usage_details": json.dumps(details),
            "langfuse.observation.cost_details": '{"input": 0.25, "output": 0.5}',
            "langfuse.observation.input": '[{"role": "user", "content": "Hello"}]',
            "langfuse.trace.name": "triage",
            "langfuse.trace.tags": '["beta"]',
            "langfuse.environment": "prod",
        }
    )
    assert (usage(span), span.reported_cost_usd) == ((40, 6, 30, None, 4), 0.75)
    assert (span.run_name, span.tags, span.environment) == ("triage", ["beta"], "prod")
    assert opened(span).input == ASKED


@pytest.mark.parametrize(
    ("provider", "stated", "more", "metadata"),
    [
        ("anthropic.messages", 100, {}, {"anthropic": {"usage": ANTHROPIC_USAGE}}),
        ("anthropic.messages", 150, {}, {"anthropic": {"usage": ANTHROPIC_USAGE}}),
        ("anthropic.messages", 100, {}, {"anthropic": {"cacheReadInputTokens": 30, "cacheCreationInputTokens": 20}}),
        (
            "amazon-bedrock",
            100,
            {"ai.usage.cachedInputTokens": 30, "ai.request.headers.user-agent": "ai/5.0.90"},
            {"bedrock": {"usage": {"cacheWriteInputTokens": 20}}},
        ),
        (
            "amazon-bedrock",
            150,
            {"ai.usage.cachedInputTokens": 30},
            {"bedrock": {"usage": {"cacheWriteInputTokens": 20}}},
        ),
    ],
)
def test_vercel_input_includes_the_cache_in_every_version(provider, stated, more, metadata):
    attributes = {
        "ai.operationId": "ai.generateText.doGenerate",
        "ai.model.provider": provider,
        "ai.response.providerMetadata": json.dumps(metadata),
        "ai.response.text": "Hi",
        "ai.response.reasoning": "Hm.",
    }
    span = read(attributes | more | tokens({"input_tokens": stated, "output_tokens": 5}))
    assert usage(span) == (150, 5, 30, 20, None)
    assert opened(span).output == says("assistant", "Hi", reasoning_content="Hm.")


@pytest.mark.parametrize(
    "stated",
    [
        {"input_tokens": 100, "output_tokens": 5, "total_tokens": 105},
        {
            "input_tokens": 150,
            "output_tokens": 5,
            "total_tokens": 155,
            "cache_read_input_tokens": 30,
            "cache_creation_input_tokens": 20,
            "cache_creation_input_tokens_above_1hr": 15,
        },
    ],
)
def test_mlflow_input_includes_the_cache_in_every_version(stated):
    span = read(
        {
            "mlflow.spanType": '"CHAT_MODEL"',
            "mlflow.llm.model": '"claude"',
            "mlflow.chat.tokenUsage": json.dumps(stated),
            "mlflow.spanOutputs": ANTHROPIC_RESPONSE,
        }
    )
    assert (span.response_model, usage(span), span.cache_write_1h_tokens) == ("claude", (150, 5, 30, 20, None), 15)
    assert opened(span).output["content"] == "Hi"


def test_claude_code():
    bare = {
        "model": "claude",
        "input_tokens": 100,
        "output_tokens": 5,
        "cache_read_tokens": 30,
        "cache_creation_tokens": 20,
    }
    span = read(bare, name="claude_code.llm_request")
    assert (span.kind, span.request_model, usage(span)) == ("llm", "claude", (150, 5, 30, 20, None))
    assert usage(read(bare, name="another program")) == (None,) * 5
    tool = read({"tool_name": "Bash", "tool_use_id": "t1"}, name="claude_code.tool")
    assert (tool.kind, tool.tool, tool.call_id) == ("tool", "Bash", "t1")
    phase = read({"tool_use_id": "t1", "success": False, "error": "exit 1"}, name="claude_code.tool.execution")
    assert (phase.kind, phase.call_id, phase.error) == ("other", "t1", "exit 1")


def test_anthropics_compaction_is_billed_with_the_call():
    own = {
        "compaction.input_tokens": 900,
        "compaction.output_tokens": 50,
        "cache_creation.ephemeral_1h_input_tokens": 3,
    }
    stated = tokens({"input_tokens": 100, "output_tokens": 5, "cache_write.input_tokens": 4})
    span = read(CHAT | stated | {f"anthropic.usage.{key}": number for key, number in own.items()})
    assert (usage(span), span.cache_write_1h_tokens) == ((1000, 55, None, 4, None), 3)


@pytest.mark.parametrize(("library", "stated"), [("anthropic", 100), ("langchain", 130)])
def test_openlit_input_includes_the_cache(library, stated):
    counts = tokens({"input_tokens": stated, "output_tokens": 5, "cache_read.input_tokens": 30})
    own = {"gen_ai.client.token.usage": stated + 5, "gen_ai.tool.name": "f, g", "gen_ai.tool.call.id": "c1, c2"}
    span = read(CHAT | counts | own, scope=f"openlit.instrumentation.{library}")
    assert (span.kind, span.input_tokens, span.tool, span.call_id) == ("llm", 130, None, None)


def test_langsmith():
    details = tokens({"input_token_details": "{'cache_read': 30}", "output_token_details": "{'reasoning': 2}"})
    output = json.dumps({"generations": [[{"text": "Hi", "generation_info": None}]]})
    own = {"langsmith.span.kind": "llm", "langsmith.metadata.thread_id": "s1", "gen_ai.completion": output}
    span = read(CHAT | tokens({"input_tokens": 100, "output_tokens": 5}) | details | own)
    assert (usage(span), span.session) == ((100, 5, 30, None, 2), "s1")
    assert opened(span).output == says("assistant", "Hi")


def test_genkit():
    counts = {"inputTokens": 100, "outputTokens": 5, "thoughtsTokens": 7, "totalTokens": 112, "inputCharacters": 400}
    output = json.dumps({"message": says("model", [{"text": "Hi"}]), "usage": counts})
    span = read({"genkit:metadata:subtype": "model", "genkit:name": "googleai/gemini-2.5-pro", "genkit:output": output})
    assert (span.kind, span.provider, span.request_model) == ("llm", "googleai", "gemini-2.5-pro")
    assert usage(span) == (100, 12, None, None, 7)
    assert opened(span).output == says("assistant", "Hi")


def test_loupes_own_attributes_outrank_the_others():
    own = {
        "kind": "other",
        "cost_usd": 0.0,
        "replayed": True,
        "sequence": 0,
        "service_tier": "batch",
        "usage.cache_write_1h_tokens": 3,
        "run.name": "triage",
        "run.tags": ["a"],
        "run.parent_run_id": "r0",
        "run.forked_from_step": 2,
        "input": '"[1]"',
        "output": "null",
    }
    span = read(CHAT | {"gen_ai.input.messages": HELLO} | {f"loupe.{key}": value for key, value in own.items()})
    assert (span.kind, span.reported_cost_usd, span.replayed, span.sequence) == ("other", 0, True, 0)
    assert (span.service_tier, span.cache_write_1h_tokens) == ("batch", 3)
    assert (span.run_name, span.tags, span.parent_run_id, span.forked_from_step) == ("triage", ["a"], "r0", 2)
    assert (opened(span).input, opened(span).output) == ("[1]", None)


def test_describe_fills_only_what_is_unset():
    span = Span("langfuse", "r", "s", kind="agent", input_tokens=7)
    describe(span, CHAT | tokens({"input_tokens": 100, "output_tokens": 5}))
    assert (span.kind, span.request_model, span.input_tokens, span.output_tokens) == ("agent", "m", 7, 5)


def test_describe_undoes_a_kind_that_came_from_the_same_false_claim():
    span = Span("langfuse", "r", "s", kind="tool", name="handoff to b")
    describe(span, {"openinference.span.kind": "TOOL"})
    assert span.kind == "other"


@pytest.mark.parametrize("key", ["langfuse.observation.usage_details", "mlflow.chat.tokenUsage"])
@pytest.mark.parametrize(
    "details", [{"input_tokens": 70, "output_tokens": 5}, {"input_tokens": 100, "reasoning_tokens": 0}, {"total": 105}]
)
def test_a_second_convention_does_not_undo_what_the_first_knows(key, details):
    stated = tokens({"input_tokens": 100, "output_tokens": 5, "cache_read.input_tokens": 30})
    span = read(CHAT | stated | {"mlflow.spanType": '"CHAT_MODEL"', key: json.dumps(details)})
    assert usage(span)[:3] == (100, 5, 30)
