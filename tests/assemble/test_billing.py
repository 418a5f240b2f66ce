"""Unbilled calls, tiers and media, across the spans that record one call."""

import pytest

from tests.support.spans import assembled, call, root, run_of, steps_of


@pytest.mark.parametrize("reason", ["cached", "reread"])
def test_an_unbilled_call_counts_nowhere(reason):
    spans = [
        root(tokens=(100, 10)),
        call("framework", start=1, end=4, reported_cost_usd=0.5),
        call("gateway", "framework", 2, 3, unbilled=reason),
    ]
    steps = steps_of(*spans)
    assert [step["left_out"] for step in steps.values()] == ["totals", "twin", reason]
    assert {(step["input_tokens"], step["reported_cost_usd"]) for step in steps.values()} == {(None, None)}
    assert run_of(*spans)["llm_calls"] == 0


def test_a_sibling_twin_can_show_that_a_call_was_cached():
    gateway = call("gateway", start=1, end=4, scope="a", unbilled="cached")
    assert run_of(root(), gateway, call("client", start=2, end=3, scope="b"))["total_input_tokens"] == 0


def test_a_twin_in_another_trace_can_show_that_a_call_was_cached():
    gateway = call("gateway", None, run="other", scope="a", unbilled="cached")
    assert assembled(root(), call("client", scope="b"), gateway).runs["llm_calls"].to_list() == [0, 0]


def test_a_request_below_a_span_marked_as_cached_is_billed():
    """LiteLLM writes the last call's attributes on the caller's span, and only the first call sent a request."""
    run = run_of(call("job", None, 0, 10, unbilled="cached"), call("raw", "job"))
    assert (run["llm_calls"], run["total_input_tokens"]) == (1, 100)


def test_a_call_takes_its_speed_media_and_searches_from_its_twin():
    outer = call("outer", start=1, end=4, service_tier="fast", input_audio_tokens=60, web_searches=2)
    inner = steps_of(root(), outer, call("inner", "outer", 2, 3, service_tier="standard"))["inner"]
    assert (inner["service_tier"], inner["input_audio_tokens"], inner["web_searches"]) == ("fast", 60, 2)


@pytest.mark.parametrize(
    ("stated", "expected"),  # Audio in, cached audio, images in, audio out
    [
        ({"input_audio_tokens": 60, "cache_read_tokens": 30}, (60, None, None, None)),
        ({"input_audio_tokens": 60, "cache_read_tokens": 70}, (60, 30, None, None)),
        ({"input_audio_tokens": 60, "input_image_tokens": 30, "cache_read_tokens": 50}, (60, 40, 30, None)),
        ({"cache_read_audio_tokens": 20, "cache_read_tokens": 30}, (20, 20, None, None)),
        ({"input_audio_tokens": 500, "output_audio_tokens": 50, "reasoning_tokens": 4}, (100, None, None, 6)),
    ],
)
def test_media_fit_inside_the_other_counts(stated, expected):
    step = steps_of(call("a", None, tokens=(100, 10), **stated))["a"]
    names = ("input_audio", "cache_read_audio", "input_image", "output_audio")
    assert tuple(step[f"{name}_tokens"] for name in names) == expected
