import pytest

from loupe_core.importers.call_details import request_settings


@pytest.mark.parametrize(
    "attributes",
    [
        {"gen_ai.request.temperature": 1.0, "gen_ai.request.max_tokens": 50, "gen_ai.request.reasoning_effort": []},
        {"llm.invocation_parameters": '{"temperature": 1, "max_completion_tokens": 50, "stream": true}'},
        {"ai.settings.temperature": 1, "ai.settings.maxOutputTokens": 50},
        {"modelParameters": {"temperature": "1", "maxTokens": "50", "toolChoice": None}},
        {"input": {"contents": [], "config": {"temperature": 1, "max_output_tokens": 50}}},
        {"temperature": 1, "max_tokens": 50, "output": {"top_p": 0.5}, "gen_ai.usage.reasoning": 12},
    ],
)
def test_settings_are_the_same_whoever_recorded_them(attributes):
    assert request_settings(attributes) == {"temperature": 1, "max_tokens": 50}
