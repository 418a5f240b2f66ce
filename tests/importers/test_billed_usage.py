"""What a call is billed by: its tier, media, searches, counts, stated cost and host, in each place that records it."""

import json

import pytest

from loupe_core.schema.spans import MEDIA_TOKENS
from tests.support.otel import read, usage
from tests.support.records import jsonl, llm, run
from tests.support.trace_files import clean, observation

CHAT = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "m"}
OPENINFERENCE = {"openinference.span.kind": "LLM", "llm.model_name": "m"}
MLFLOW = {"mlflow.spanType": '"LLM"'}
LANGSMITH = CHAT | {"langsmith.span.kind": "llm"}
LANGFUSE = {"langfuse.observation.type": "generation"}
LITELLM = {"gen_ai.request.model": "m", "gen_ai.usage.input_tokens": 100, "hidden_params": "{}"}
USAGE = {"input_tokens": 100, "output_tokens": 10}


def counts(**numbers):
    return {f"gen_ai.usage.{name}_tokens": number for name, number in numbers.items()}


def row(**fields):
    [span] = clean(json.dumps(observation(**{"costDetails": None, "totalCost": None} | fields)))
    return span


def both_ways(attributes, *, scope="tests", version="1.0", **columns):
    """The span as OTLP has it, and as a Langfuse row that keeps its attributes in the metadata."""
    metadata = {"attributes": attributes, "scope": {"name": scope, "version": version}}
    columns = {"usageDetails": None, "model": None} | columns
    return read(attributes, scope=scope, version=version), row(metadata=metadata, **columns)


def in_buckets(details, model="m"):
    """Langfuse's buckets, in a row and in the attributes of its SDK."""
    own = {"langfuse.observation.usage_details": json.dumps(details), "langfuse.observation.model.name": model}
    return row(usageDetails=details, model=model), read(LANGFUSE | own)


def in_raw_response(response):
    text = json.dumps(response)
    return (
        read(OPENINFERENCE | {"output.value": text}),
        read(MLFLOW | {"mlflow.spanOutputs": text}),
        read(LANGSMITH | {"gen_ai.completion": text}),
        row(output=text, usageDetails=None),
    )


def from_langchain(**message):
    return {"generations": [[{"message": {"kwargs": message}}]], "llm_output": None}


def media(span):
    return {name.removesuffix("_tokens"): n for name in (*MEDIA_TOKENS, "web_searches") if (n := getattr(span, name))}


# Service tiers


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [({"service_tier": "flex"}, "flex"), ({"speed": "fast"}, "fast"), ({"service_tier": "auto", "speed": 1.5}, None)],
)
def test_the_tier_in_the_request(parameters, expected):
    text = json.dumps({"model": "m"} | parameters)
    spans = [
        *both_ways(OPENINFERENCE | {"llm.invocation_parameters": text}),
        read(LANGFUSE | {"langfuse.observation.model.parameters": text}),
        read(MLFLOW | {"invocation_params": text}),
        read(MLFLOW | {key: json.dumps(value) for key, value in parameters.items()}),
        read(LANGSMITH | {f"langsmith.metadata.{key}": value for key, value in parameters.items()}),
        read({"request_data": text}),
        read(parameters, name="claude_code.llm_request"),
        row(modelParameters=parameters),
    ]
    assert [span.service_tier for span in spans] == [expected] * len(spans)


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        ({"usage": USAGE | {"service_tier": "standard", "speed": "fast"}}, "fast"),
        ({"llm_output": {"token_usage": USAGE, "service_tier": "flex"}}, "flex"),
        (from_langchain(usage_metadata=USAGE, response_metadata={"service_tier": "priority"}), "priority"),
        (from_langchain(usage_metadata=USAGE | {"input_token_details": {"flex": 100}}), "flex"),
        ({"usageMetadata": {"promptTokenCount": 100, "trafficType": "ON_DEMAND_PRIORITY"}}, "priority"),
    ],
)
def test_the_tier_in_the_response(response, expected):
    assert {span.service_tier for span in in_raw_response(response)} == {expected}


@pytest.mark.parametrize(
    ("requested", "response", "expected"),
    [
        ({"service_tier": "priority"}, {"usage": USAGE, "service_tier": "default"}, "default"),
        ({"speed": "fast"}, {"usage": USAGE | {"service_tier": "standard", "speed": "standard"}}, "standard"),
        ({"speed": "fast"}, {"usage": USAGE | {"service_tier": "standard"}}, "fast"),
    ],
)
def test_the_response_overrules_the_request(requested, response, expected):
    attributes = {"llm.invocation_parameters": json.dumps(requested), "output.value": json.dumps(response)}
    assert read(OPENINFERENCE | attributes).service_tier == expected
    assert row(modelParameters=requested, output=response).service_tier == expected


@pytest.mark.parametrize("tier", ["flex", "priority"])
@pytest.mark.parametrize("main", [(0, 0), (600, 90)], ids=["taken out", "left in"])
def test_the_tier_in_buckets(tier, main):
    inputs = {"input": main[0], f"input_{tier}": 400, f"input_{tier}_cache_read": 200}
    inputs |= {f"input_{tier}_cache_creation": 50}  # LangChain leaves the writes in the tier's own bucket.
    outputs = {"output": main[1], f"output_{tier}": 30, f"output_{tier}_reasoning": 60}
    for span in in_buckets(inputs | outputs | {"total": 690}):
        assert (span.service_tier, usage(span)) == (tier, (600, 90, 200, 50, 60))


# Media and web searches

AUDIO = {"input_audio": 60, "cache_read_audio": 20, "output_audio": 8}


@pytest.mark.parametrize(
    ("prefix", "names"),
    [
        ("gen_ai.usage.", ("audio.input_tokens", "audio.cache_read.input_tokens", "audio.output_tokens")),
        ("gen_ai.usage.details.", ("input_audio_tokens", "cache_audio_read_tokens", "output_audio_tokens")),
        ("gen_ai.usage.details.", ("audio_prompt_tokens", "audio_cache_tokens", "audio_candidates_tokens")),
        ("llm.token_count.", ("prompt_details.audio", "prompt_details.cache_read_audio", "completion_details.audio")),
    ],
)
def test_media_in_attributes(prefix, names):
    stated = {prefix + name: number for name, number in zip(names, AUDIO.values(), strict=True)}
    for span in both_ways(CHAT | counts(input=100, output=10) | stated):
        assert (usage(span)[:3], media(span)) == ((100, 10, None), AUDIO)


@pytest.mark.parametrize(
    "details",
    [
        {"input": 30, "input_audio": 40, "input_cached_tokens": 10, "input_cached_audio_tokens": 20}
        | {"output": 2, "output_audio": 8},
        {"input": 0, "input_modality_1": 30, "input_modality_4": 40, "cached_modality_1": 10, "cached_modality_4": 20}
        | {"cached_content_token_count": 30, "output": 2, "output_modality_4": 8, "total": 110},
    ],
)
def test_media_in_buckets(details):
    for span in in_buckets(details):
        assert (usage(span)[:3], media(span)) == ((100, 10, 30), AUDIO)


@pytest.mark.parametrize(
    "stated",
    [
        USAGE
        | {
            "input_token_details": {
                "audio_tokens": 60,
                "cached_tokens": 30,
                "cached_tokens_details": {"text_tokens": 10, "audio_tokens": 20},
            },
            "output_token_details": {"text_tokens": 2, "audio_tokens": 8},
        },
        {
            "promptTokenCount": 100,
            "candidatesTokenCount": 10,
            "cachedContentTokenCount": 30,
            "promptTokensDetails": [{"modality": "TEXT", "tokenCount": 40}, {"modality": "AUDIO", "tokenCount": 60}],
            "cacheTokensDetails": [{"modality": "AUDIO", "tokenCount": 20}],
            "candidatesTokensDetails": [{"modality": "AUDIO", "tokenCount": 8}],
        },
    ],
    ids=["openai", "gemini"],
)
def test_media_in_the_response(stated):
    for span in in_raw_response({"usage": stated}):
        assert (usage(span)[:3], media(span)) == ((100, 10, 30), AUDIO)


def test_web_searches():
    items = [{"type": "web_search_call", "action": {"type": kind}} for kind in ("search", "open_page", "search")]
    spans = [
        *in_raw_response({"usage": USAGE | {"server_tool_use": {"web_search_requests": 2, "web_fetch_requests": 5}}}),
        *in_raw_response({"usage": USAGE, "output": items}),
        *in_raw_response({"usage": USAGE, "tool_usage": {"web_search": {"num_requests": 2}}}),
        *in_buckets({"input": 100, "output": 10, "web_search_queries": 2}),
        *both_ways(CHAT | counts(input=100, output=10) | {"gen_ai.usage.details.web_search_requests": 2}),
    ]
    assert {(span.input_tokens, span.web_searches) for span in spans} == {(100, 2)}


def test_loupe_jsonl_has_a_field_for_each():
    stated = dict.fromkeys((*MEDIA_TOKENS, "web_searches"), 1)
    [span] = (span for span in clean(jsonl(run("r", llm(unbilled="cached", **stated)))) if span.kind == "llm")
    assert (len(media(span)), span.unbilled) == (len(stated), "cached")


# Counts


@pytest.mark.parametrize(
    ("name", "field"),
    [
        ("prompt_cached_tokens", "cache_read_tokens"),
        ("prompt_cache_hit_tokens", "cache_read_tokens"),
        ("details.cached_content_tokens", "cache_read_tokens"),
        ("input_tokens.cache_creation", "cache_write_tokens"),
        ("cache_creation.1h_input_tokens", "cache_write_1h_tokens"),
        ("details.thoughts_tokens", "reasoning_tokens"),
    ],
)
def test_a_part_under_another_name(name, field):
    assert getattr(read(CHAT | {f"gen_ai.usage.{name}": 7}), field) == 7


@pytest.mark.parametrize(
    "attributes",
    [{"cache_hit_ratio": 1}, {"reasoning_tokens_limit": 7}, {"prompt_cache_miss_tokens": 7}, {"cached": True}],
)
def test_a_similar_name_is_no_count(attributes):
    assert usage(read(CHAT | {f"gen_ai.usage.{key}": value for key, value in attributes.items()})) == (None,) * 5


@pytest.mark.parametrize(
    ("details", "expected"),
    [
        ({"cache_read": 20, "ephemeral_5m_input_tokens": 30}, (20, 30, None)),
        ({"cache_creation": 0, "ephemeral_5m_input_tokens": 30, "ephemeral_1h_input_tokens": 5}, (None, 35, None)),
        ({"flex_cache_read": 80, "flex": 20}, (80, None, "flex")),
    ],
)
def test_the_cache_in_langsmith(details, expected):
    in_metadata = {"langsmith.metadata.usage_metadata": json.dumps(USAGE | {"input_token_details": details})}
    for stated in (in_metadata, {"gen_ai.usage.input_token_details": repr(details)}):
        span = read(LANGSMITH | counts(input=100, output=10, total=110) | stated)
        assert (span.input_tokens, *usage(span)[2:4], span.service_tier) == (100, *expected)


@pytest.mark.parametrize(
    ("scope", "version", "provider", "expected"),
    [
        ("opentelemetry.instrumentation.bedrock", "0.62.3", "aws.bedrock", 130),
        ("opentelemetry.instrumentation.bedrock", "0.70.0", "aws.bedrock", 100),
        ("opentelemetry.instrumentation.anthropic", "0.62.3", "anthropic", 100),
        ("org.springframework.boot", "4.0.0", "anthropic", 130),
        ("org.springframework.boot", "4.0.0", "openai", 100),
    ],
)
def test_libraries_whose_input_leaves_out_the_cache(scope, version, provider, expected):
    attributes = CHAT | counts(input=100, output=10, total=110, cache_read_input=30) | {"gen_ai.system": provider}
    buckets = {"input": 70, "input_cached_tokens": 30, "output": 10, "total": 110}
    spans = both_ways(attributes, scope=scope, version=version, usageDetails=buckets)
    assert [span.input_tokens for span in spans] == [expected] * 2


def test_cache_writes_inside_the_input_and_reads_outside():
    cache = {"cache_read_input_tokens": 60, "cache_creation_input_tokens": 30}
    spans = [
        *in_buckets({"input": 32, "output": 10, "total": 102} | cache),
        read(CHAT | counts(input=32, output=10, total=102, cache_read_input=60, cache_creation_input=30)),
    ]
    assert {usage(span) for span in spans} == {(92, 10, 60, 30, None)}


def test_the_total_given_as_the_output():
    response = {"usage_metadata": {"prompt_token_count": 100, "candidates_token_count": 10, "total_token_count": 110}}
    for evidence in ({"gcp.vertex.agent.llm_response": json.dumps(response)}, counts(total=110)):
        spans = both_ways(CHAT | counts(input=100, output=110) | evidence, usageDetails={"input": 100, "output": 110})
        assert [span.output_tokens for span in spans] == [10, 10]


@pytest.mark.parametrize(("model", "expected"), [("gemini-2.5-flash", (40, 30)), ("claude-haiku-4-5", (10, None))])
def test_thinking_that_is_only_in_the_total(model, expected):
    spans = [
        *in_buckets({"input": 100, "output": 10, "total": 140}, model),
        *both_ways(CHAT | {"gen_ai.request.model": model} | counts(input=100, output=10, total=140)),
    ]
    assert {(span.output_tokens, span.reasoning_tokens) for span in spans} == {expected}


def test_a_total_that_is_not_thinking():
    with_tool = {"gen_ai.request.model": "gemini-2.5-flash", "gen_ai.tool.definitions": '[{"url_context": {}}]'}
    summed_by_langfuse = {"input": 100, "output": 10, "prompt_details.cache_read": 30, "total": 140}
    spans = [
        read(CHAT | with_tool | counts(input=100, output=10, total=140)),
        *in_buckets(summed_by_langfuse, "gemini"),
    ]
    assert {span.output_tokens for span in spans} == {10}


def test_compaction_counts_once():
    iterations = [{"type": "compaction", "input_tokens": 900, "output_tokens": 40}, {"type": "message"} | USAGE]
    raw = USAGE | {"cache_read_input_tokens": 20, "iterations": iterations}
    vercel = {"ai.operationId": "ai.generateText.doGenerate", "ai.usage.inputTokens": 1020, "ai.usage.outputTokens": 50}
    compaction = {"anthropic.usage.compaction.input_tokens": 900, "anthropic.usage.compaction.output_tokens": 40}
    spans = [
        *in_raw_response({"usage": raw}),
        *both_ways(vercel | {"ai.response.providerMetadata": json.dumps({"anthropic": {"usage": raw}})}),
        *both_ways(CHAT | counts(input=120, output=10) | compaction, usageDetails={"input": 120, "output": 10}),
    ]
    assert {usage(span)[:2] for span in spans} == {(1020, 50)}


# Stated costs and hosts


@pytest.mark.parametrize(
    "attributes",
    [
        *(
            LITELLM | {"gen_ai.operation.name": operation, "gen_ai.cost.total_cost": 0.75}
            for operation in ("aresponses", "anthropic_messages", "aimage_generation")
        ),
        CHAT | {"litellm.cost.total": 0.75},
        CHAT | {"hidden_params": '{"response_cost": 0.75}'},
        CHAT | {"gen_ai.usage.input_cost": 0.25, "gen_ai.usage.output_cost": 0.5},
        OPENINFERENCE | {"llm.cost.prompt": 0.25, "llm.cost.completion": 0.5},
        OPENINFERENCE | {"output.value": json.dumps({"usage": USAGE | {"cost": 0.75}})},
        MLFLOW | {"response_cost": "0.75"},
        {"ai.operationId": "ai.streamText.doStream", "ai.response.providerMetadata": '{"gateway": {"cost": "0.75"}}'},
    ],
)
def test_a_stated_cost(attributes):
    assert {(span.kind, span.reported_cost_usd) for span in both_ways(attributes)} == {("llm", 0.75)}


def test_a_gateways_fee_is_not_the_cost():
    spans = in_raw_response({"usage": USAGE | {"cost": 0.01, "is_byok": True}})
    assert {span.reported_cost_usd for span in spans} == {None}


@pytest.mark.parametrize(
    ("named", "address", "expected"),
    [
        ("openai", "api.deepseek.com", "deepseek"),
        ("openai", "https://acme.openai.azure.com/openai/v1/", "azure"),
        ("anthropic", "bedrock-runtime.eu-west-1.amazonaws.com", "aws"),
        ("anthropic", "us-east5-aiplatform.googleapis.com:443", "google"),
        ("openai", "api.groq.com.example.org", "openai"),
        ("groq", "api.openai.com", "groq"),
    ],
)
def test_the_host_names_the_provider(named, address, expected):
    for key in ("server.address", "gen_ai.openai.api_base"):
        assert read(CHAT | {"gen_ai.system": named, key: address}).provider == expected


# Calls that were not paid for


def test_answers_from_a_cache():
    cached = USAGE | {"total_cost": 0}
    own = "langfuse.observation.metadata."
    spans = [
        *both_ways(CHAT | {"litellm.cache_hit": True}),
        read(CHAT | {"hidden_params": '{"cache_key": "k", "response_cost": 0.0}'}),
        read(MLFLOW | {"cache_hit": "true", "response_cost": "0.0"}),
        read(LANGFUSE | {f"{own}cache_hit": "true", f"{own}litellm_response_cost": 0}),
        row(metadata={"cache_hit": True, "litellm_response_cost": 0}),
        *in_raw_response(from_langchain(usage_metadata=cached)),
        read(LANGSMITH | {"langsmith.metadata.usage_metadata": json.dumps(cached)}),
        row(usageDetails=cached, metadata={"ls_provider": "openai"}),
    ]
    assert [span.unbilled for span in spans] == ["cached"] * len(spans)


def test_a_stored_response_that_is_fetched_again():
    spans = [
        *both_ways(LITELLM | {"gen_ai.operation.name": "aget_responses"}),
        row(name="litellm-aget_responses"),
        read(OPENINFERENCE | {"input.value": "{}", "output.value": json.dumps({"id": "resp_1", "usage": USAGE})}),
    ]
    assert {(span.kind, span.unbilled) for span in spans} == {("llm", "reread")}


def test_calls_that_only_look_unbilled():
    in_background = json.dumps({"id": "resp_1", "background": True, "usage": USAGE})
    spans = [
        read(CHAT | {"litellm.cache_hit": False, "hidden_params": '{"cache_key": "k"}'}),
        read(CHAT | {"cache_hit": True}),
        row(metadata={"cache_hit": True}),
        row(usageDetails=USAGE | {"total_cost": 0}),
        read(OPENINFERENCE | {"input.value": "{}", "output.value": in_background}),
    ]
    assert {span.unbilled for span in spans} == {None}
