"""Free-text usage keys come out as input with the cache in it, and output with the reasoning in it."""

import pytest

from loupe_core.importers.usage import apply_usage_details
from loupe_core.schema.spans import Span

READ = ("input_cached_tokens", "input_cache_read", "cache_read_input_tokens", "input_cached_text_tokens")
WRITE = ("input_cache_creation", "input_cache_creation_5m", "cache_creation_input_tokens", "cache_write_tokens")
THOUGHT = (
    "output_reasoning_tokens",
    "output_reasoning",
    "reasoning_tokens",
    "thoughts_token_count",
    "thoughtsTokenCount",
)
BASE = {"input": 100, "output": 10}
OPENAI = {
    "prompt_tokens": 100,
    "completion_tokens": 10,
    "prompt_tokens_details": {"cached_tokens": 40, "audio_tokens": 3},
    "completion_tokens_details": {"reasoning_tokens": 4},
}
ANTHROPIC = {
    "input_tokens": 100,
    "output_tokens": 10,
    "cache_read_input_tokens": 40,
    "cache_creation_input_tokens": 30,
    "cache_creation": {"ephemeral_5m_input_tokens": 20, "ephemeral_1h_input_tokens": 10},
    "server_tool_use": {"web_search_requests": 2},
    "service_tier": "standard",
}
GEMINI = {"promptTokenCount": 100, "candidatesTokenCount": 10, "cachedContentTokenCount": 40, "thoughtsTokenCount": 4}


@pytest.mark.parametrize(
    ("details", "expected"),  # input, output, cache read, cache write, of those for an hour, reasoning
    [
        *[(BASE | {key: 40}, (140, 10, 40, 0, 0, 0)) for key in READ],
        *[(BASE | {key: 40, "total": 150}, (140, 10, 0, 40, 0, 0)) for key in WRITE],
        *[(BASE | {key: 4}, (100, 14, 0, 0, 0, 4)) for key in THOUGHT],
        (BASE | {"input_cached_tokens": 40, "reasoning_tokens": 4, "total": 110}, (100, 10, 40, 0, 0, 4)),
        (BASE | {"prompt_details.cache_read": 40, "completion_details.reasoning": 4}, (100, 10, 40, 0, 0, 4)),
        (BASE | {"prompt_details.cache_read": 40, "total": 150}, (100, 10, 40, 0, 0, 0)),
        (BASE | {"audio.input_tokens": 40, "image.output_tokens": 4, "total": 154}, (100, 10, 0, 0, 0, 0)),
        (BASE | {"cached_content_token_count": 40, "total": 150}, (140, 10, 40, 0, 0, 0)),
        (BASE | {"input_cached_text_tokens": 40, "input_cached_audio_tokens": 5}, (145, 10, 45, 0, 0, 0)),
        (BASE | {"input_cached_tokens": 40, "cache_read_input_tokens": 40}, (140, 10, 40, 0, 0, 0)),
        (BASE | {"input_cache_creation_5m": 20, "input_cache_creation_1h": 20}, (140, 10, 0, 40, 20, 0)),
        (BASE | {"input_cache_creation": 5, "input_cache_creation_1h": 20}, (125, 10, 0, 25, 20, 0)),
        (BASE | {"input_cache_creation": 20, "input_cache_creation_1h": 20}, (120, 10, 0, 20, 20, 0)),
        (BASE | {"input_cached_text_tokens": 40, "input_cached_audio_tokens": 40}, (180, 10, 80, 0, 0, 0)),
        (BASE | {"input_priority": 100, "input_priority_cache_read": 40, "total": 150}, (140, 10, 40, 0, 0, 0)),
        (BASE | {"inputImages": 2, "inputAudioFiles": 1, "output_pages": 3}, (100, 10, 0, 0, 0, 0)),
        (BASE | {"input_audio": 7, "output_audio": 2, "web_search_queries": 3}, (107, 12, 0, 0, 0, 0)),
        (BASE | {"input_tokens": 100, "prompt_tokens": 100}, (100, 10, 0, 0, 0, 0)),
        ({"input": "1307", "output": 2.0}, (1307, 2, 0, 0, 0, 0)),
        (OPENAI, (100, 10, 40, 0, 0, 4)),
        (ANTHROPIC, (170, 10, 40, 30, 10, 0)),
        (GEMINI | {"totalTokenCount": 114}, (100, 14, 40, 0, 0, 4)),
    ],
)
def test_usage_details(details, expected):
    span = Span("langfuse", "r", "s", kind="llm")
    apply_usage_details(span, details)
    cache = (span.cache_read_tokens, span.cache_write_tokens, span.cache_write_1h_tokens)
    assert tuple(n or 0 for n in (span.input_tokens, span.output_tokens, *cache, span.reasoning_tokens)) == expected
