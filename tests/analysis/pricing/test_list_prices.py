"""List prices against genai-prices itself, and against figures worked out by hand."""

from datetime import UTC, datetime, time, timedelta
from random import Random

import polars as pl
import pytest
from genai_prices import Usage, calc_price
from genai_prices.data_snapshot import get_snapshot

from loupe_core.analysis.pricing import PriceBook, cost_totals, find_listing, with_costs
from loupe_core.importers.conventions.billing import HOSTS
from loupe_core.schema.spans import COUNTS
from tests.support.calls import call, costs_of, steps_of

CONTEXTS = {
    None: None,
    "default": {"service_tier": "default"},
    "priority": {"service_tier": "priority"},
    "flex": {"service_tier": "flex"},
    "batch": {"processing": "batch"},
    "fast": {"service_tier": "fast", "speed": "fast"},
}
LIBRARY_NAMES = {
    "reasoning_tokens": "output_reasoning_tokens",
    "cache_read_audio_tokens": "cache_audio_read_tokens",
    "cache_read_image_tokens": "cache_image_read_tokens",
}
TICK = timedelta(microseconds=1)


def edges(model):
    """The instants and prompt sizes at which a model's price changes, read from the library's own data."""
    rules = [*(model.prices if isinstance(model.prices, list) else [model]), *(model.price_variants or ())]
    moments, sizes = [], []
    for rule in rules:
        constraint = getattr(rule, "constraint", None)
        if hasattr(constraint, "start_date"):
            moments.append(datetime.combine(constraint.start_date, time(), UTC))
        elif constraint:
            moments += [datetime.combine(call()["started_at"], at, UTC) for at in vars(constraint).values()]
        sizes += [tier.start for rate in vars(rule.prices).values() for tier in getattr(rate, "tiers", ())]
    return moments, sizes


def random_calls(random, provider, model, count):
    moments, sizes = edges(model)
    for _ in range(count):
        anytime = datetime(2025, 1, 1, tzinfo=UTC) + timedelta(days=random.uniform(0, 800))
        size = random.choice([random.randint(1, 400_000), *sizes, *(size + 1 for size in sizes)])
        read, output = random.choice([0, random.randint(0, size)]), random.randint(0, 9000)
        written = random.choice([0, random.randint(0, size - read)])
        reasoning = random.randint(0, output)
        yield call(
            model.id,
            provider=provider.id,
            service_tier=random.choice(list(CONTEXTS)),
            started_at=random.choice([anytime, *moments, *(moment - TICK for moment in moments)]),
            input_tokens=size,
            cache_read_tokens=read,
            cache_write_tokens=written,
            cache_write_1h_tokens=random.randint(0, written),
            output_tokens=output,
            reasoning_tokens=reasoning,
            **random.choice([{}, random_media(random, size - read - written, read, output - reasoning)]),
        )


def random_media(random, fresh, read, output):
    counts = {"web_searches": random.randint(0, 5)}
    for medium in ("audio", "image", "video"):
        cached = 0
        if medium != "video":
            cached = counts[f"cache_read_{medium}_tokens"] = random.randint(0, read // 2)
        counts[f"input_{medium}_tokens"] = cached + random.randint(0, fresh // 3)
        counts[f"output_{medium}_tokens"] = random.randint(0, output // 3)
    return counts


def library_price(row):
    counts = {LIBRARY_NAMES.get(name, name): row[name] for name in COUNTS if name in row}
    try:
        return calc_price(
            Usage(**counts),
            row["model"],
            provider_id=row["provider"],
            genai_request_timestamp=row["started_at"],
            price_context=CONTEXTS[row["service_tier"]],
        ).total_price
    except LookupError:
        return None


@pytest.fixture(scope="module")
def kinds_of_model():
    """Any model, and those with tiers, dated prices, service tiers, off-peak hours, fees, and other rates."""
    listed = [(provider, model) for provider in get_snapshot().providers for model in provider.models]
    tests = (
        lambda model: True,
        lambda model: edges(model)[1],
        lambda model: isinstance(model.prices, list),
        lambda model: model.price_variants,
        lambda model: any(moment.time() != time() for moment in edges(model)[0]),
        lambda model: "requests_kcount" in repr(model.prices) or "reasoning" in repr(model.prices),
        lambda model: "audio_mtok" in repr(model.prices),
        lambda model: "image_mtok" in repr(model.prices) or "video_mtok" in repr(model.prices),
        lambda model: "web_searches" in repr(model.prices),
    )
    return [[pair for pair in listed if passes(pair[1])] for passes in tests]


@pytest.mark.parametrize("seed", range(16))
def test_random_calls_cost_what_the_library_says(kinds_of_model, seed):
    random = Random(seed)
    chosen = [random.choice(models) for models in kinds_of_model]
    rows = [row for provider, model in chosen for row in random_calls(random, provider, model, 16)]
    rows, expected = zip(*((row, float(price)) for row in rows if (price := library_price(row))), strict=True)

    assert len(rows) > 40
    assert costs_of(rows) == pytest.approx(expected, abs=1e-9, rel=0)
    assert cost_totals(steps_of(rows), PriceBook()).collect()["cost_usd"].item() == pytest.approx(
        sum(expected), abs=1e-9
    )


def test_a_long_prompt_moves_the_whole_call_to_the_higher_tier():
    rows = [call("claude-sonnet-4-5", input_tokens=size, output_tokens=1000) for size in (200_000, 200_001)]
    assert costs_of(rows) == pytest.approx([0.2 * 3 + 0.001 * 15, 0.200001 * 6 + 0.001 * 22.5])


def test_calls_are_not_summed_into_a_higher_tier():
    rows = [call("claude-sonnet-4-5", input_tokens=150_000, output_tokens=0)] * 2
    assert cost_totals(steps_of(rows), PriceBook()).collect()["cost_usd"].item() == pytest.approx(0.3 * 3)


@pytest.mark.parametrize(("size", "per_million"), [(199_999, 3), (200_000, 3), (200_001, 6), (204_000, 6)])
def test_totals_put_a_call_in_the_tier_of_its_own_size(size, per_million):
    steps = steps_of([call("claude-sonnet-4-5", input_tokens=size, output_tokens=0)])
    assert cost_totals(steps, PriceBook()).collect()["cost_usd"].item() == pytest.approx(size * per_million / 1e6)


def test_audio_images_and_web_searches_have_their_own_prices():
    rows = [
        call("gpt-realtime", input_tokens=1500, output_tokens=900, input_audio_tokens=1000, output_audio_tokens=800),
        call("gemini-2.5-flash-image", input_tokens=0, output_tokens=1290, output_image_tokens=1290),
        call("claude-haiku-4-5", input_tokens=1000, output_tokens=0, web_searches=3),
    ]
    assert costs_of(rows) == pytest.approx([(500 * 4 + 1000 * 32 + 100 * 16 + 800 * 64) / 1e6, 0.0387, 0.001 + 0.03])


def test_a_parents_total_pays_no_long_prompt_rate():
    total = call("claude-sonnet-4-5", kind="agent", input_tokens=1_000_000, output_tokens=0)
    assert costs_of([total]) == pytest.approx([3.0])


@pytest.mark.parametrize(
    ("provider", "model", "per_million"),
    [
        (None, "openai/gpt-4o", 2.5),
        ("openai", "openai/gpt-4o", 2.5),
        ("", "openai:gpt-4o", 2.5),
        ("openai.chat", "GPT-4o", 2.5),
        ("openai", "gpt-4o-2024-05-13", 5.0),
        (None, "Azure/gpt-4.1-mini", 0.4),
        ("litellm", "azure/gpt-4.1-mini", 0.4),
        (None, "models/gemini-2.5-pro", 1.25),
        ("gcp.gen_ai", "models/gemini-2.5-pro", 1.25),
        (None, "gemini/gemini-2.5-pro", 1.25),
        (None, "us.anthropic.claude-sonnet-4-5-20250929-v1:0", 3.3),
        ("aws.bedrock", "global.anthropic.claude-sonnet-4-5-20250929-v1:0", 3.0),
        (None, "bedrock/us.anthropic.claude-sonnet-4-5-20250929-v1:0", 3.3),
        ("gcp.vertex_ai", "claude-sonnet-4-5@20250929", 3.0),
        ("openai", "claude-sonnet-4-5", 3.0),
        ("our-gateway", "gpt-4o", 2.5),
        ("groq", "openai/gpt-oss-120b", 0.15),
        ("groq.chat", "openai/gpt-oss-120b", 0.15),
        ("anthropic.messages", "claude-sonnet-4-5", 3.0),
        ("az.ai.openai", "gpt-4o", 2.5),
        ("openai", "ft:gpt-4o-2024-08-06:acme::x1", 3.75),
        (None, "text-embedding-3-small", 0.02),
        ("anthropic", "claude-sonnet-4-5[1m]", 3.0),
        ("vertex_ai", "publishers/google/models/gemini-2.5-pro", 1.25),
        (None, "vertex_ai/projects/p/locations/eu/publishers/google/models/gemini-2.5-pro", 1.25),
        (None, "arn:aws:bedrock:us-east-1:1:inference-profile/us.anthropic.claude-sonnet-4-5-20250929-v1:0", 3.3),
    ],
)
def test_names_as_traces_spell_them(provider, model, per_million):
    row = call(model, provider=provider, input_tokens=1000, output_tokens=0)
    assert costs_of([row]) == pytest.approx([per_million / 1000])


@pytest.mark.parametrize(
    ("provider", "model"),
    [
        (None, "acme-7b"),
        (None, None),
        ("ollama", "deepseek-r1"),
        (None, "ollama/deepseek-r1"),
        (None, "deepseek-r1:8b"),
        ("openai", "ft:gpt-4.1-mini-2025-04-14"),
        ("openai", "deepseek-r1"),
        ("our-gateway", "openai/gpt-oss-120b"),
        ("github-copilot", "gpt-4o"),
    ],
)
def test_what_the_list_cannot_price_is_unpriced_and_not_free(provider, model):
    priced = with_costs(steps_of([call(model, provider=provider)]), PriceBook()).collect()
    assert priced.select("cost_usd", "unpriced").row(0) == (None, True)


@pytest.mark.parametrize(
    ("provider", "model", "assumed"),
    [
        ("openai", "gpt-4o", False),
        (None, "gpt-4o", True),
        ("groq", "openai/gpt-oss-120b", False),
        ("openai", "gpt-oss-120b", True),
        ("openai.chat", "gpt-oss-120b", True),
        ("azure", "o3-mini", False),
        ("azure", "gpt-4o", True),
        ("azure.ai.openai", "gpt-4o", True),
        ("az.ai.openai", "gpt-4o", True),
        ("azure_ai", "claude-sonnet-4-5", True),
    ],
)
def test_a_host_that_the_trace_does_not_show_is_assumed(provider, model, assumed):
    assert find_listing(provider, model).assumed == assumed


@pytest.mark.parametrize(
    ("provider", "model", "listed_under"),
    [
        ("fireworks_ai", "accounts/fireworks/models/deepseek-r1-0528", "fireworks"),
        (None, "fireworks_ai/accounts/fireworks/models/deepseek-r1-0528", "fireworks"),
        ("togetherai.chat", "meta-llama/Llama-3.3-70B-Instruct-Turbo", "together"),
        ("az.ai.inference", "Phi-4", "azure"),
        ("azure_openai", "o3-mini", "azure"),
        ("x_ai", "grok-4", "x-ai"),
        (None, "openai.gpt-oss-120b-1:0", "aws"),
        (None, "qwen.qwen3-32b-v1:0", "aws"),
        ("openai", "deepseek-chat", "deepseek"),
        ("openai", "mistral-small-latest", "mistral"),
    ],
)
def test_providers_as_traces_spell_them(provider, model, listed_under):
    assert find_listing(provider, model).provider == listed_under


def test_every_known_host_names_a_provider_of_the_list():
    assert set(HOSTS.values()) <= {provider.id for provider in get_snapshot().providers}


def test_steps_and_totals_agree_on_what_is_missing():
    no_usage = {"input_tokens": None, "output_tokens": None}
    steps = steps_of(
        [
            call(run_id="a"),
            call(run_id="a", reported_cost_usd=0.5),
            call(run_id="a", **no_usage),
            call(run_id="a", error="timeout", **no_usage),
            call(run_id="a", counted=False, **no_usage),
            call("acme-7b", run_id="b"),
            call(None, run_id="c", kind="tool", **no_usage),
            call(None, run_id="c", kind="retrieval", **no_usage),
        ]
    )
    priced = with_costs(steps, PriceBook()).collect()
    assert priced["cost_usd"].to_list() == pytest.approx([0.00021, 0.5, *[None] * 6])
    assert priced["without_usage"].arg_true().to_list() == [2]
    assert priced["unpriced"].arg_true().to_list() == [5]
    assert cost_totals(steps, PriceBook(), by=[pl.col("run_id")]).sort("run_id").collect().rows() == [
        ("a", pytest.approx(0.50021), 0.5, 0, 1, 4),
        ("b", None, None, 1, 0, 1),
    ]
    assert cost_totals(steps.head(0), PriceBook()).collect().rows() == [(None, None, 0, 0, 0)]
