from itertools import permutations
from math import prod

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loupe_core.analysis.costs.bridge import CAUSES
from loupe_core.reports.costs import explanation, wording
from tests.support.months import at, chat, november, runs, sentences
from tests.support.records import step

OCT, NOV = at(10), at(11, 30)
BYSTANDER = [*runs(OCT, chat("large"), agent="steady"), *runs(NOV, chat("large"), agent="steady")]
EMBEDDING = step("retrieval", "embed", model="small-embedder", input_tokens=10)


def only(**effects):
    return pytest.approx({cause: effects.get(cause, 0) for cause in CAUSES}, abs=1e-9)


@pytest.mark.parametrize(
    ("before", "after", "cause", "usd", "sentence"),
    [
        (runs(OCT, chat()), runs(NOV, chat(), times=3), "volume", 4, "went from 1 to 3 runs"),
        (runs(OCT, chat()), runs(NOV, chat(), chat()), "calls_per_run", 2, "from 1.00 to 2.00 calls per run"),
        (runs(OCT, chat()), runs(NOV, chat(tokens=(1500, 300))), "tokens_per_call", 2.5, "to 1,500 and 300"),
        (runs(OCT, chat()), runs(NOV, chat("large")), "model_mix", 18, "100.0% of its calls to large"),
        (runs(OCT, chat()), runs(NOV, chat(cache_read_tokens=500)), "cache", -0.45, "read 50.0% of its input"),
        (runs(OCT, chat("raised")), runs(NOV, chat("raised")), "price", 4, "paid more per token"),
        (runs(OCT, chat()), runs(NOV, chat(cache_write_tokens=1000)), "cache", 0.25, "wrote more"),
        (
            runs(OCT, chat(cache_write_tokens=1000, cache_write_1h_tokens=100)),
            runs(NOV, chat(cache_write_tokens=1000, cache_write_1h_tokens=900)),
            "cache",
            0.6,
            "made 90.0% of its cache writes at the higher one-hour rate, against 10.0% before",
        ),
        (
            runs(OCT, chat(cache_read_tokens=10)),
            runs(NOV, chat(cache_read_tokens=20, cache_write_tokens=800)),
            "cache",
            0.191,
            "wrote more",
        ),
        (
            runs(OCT, chat("x", cost_usd=1)),
            runs(NOV, chat("x", cost_usd=2, service_tier="priority")),
            "price",
            1,
            "made 100.0% of its calls in the priority service tier, against 0.0% before",
        ),
        (runs(OCT, chat("x", cost_usd=1)), runs(NOV, chat("x", cost_usd=3)), "price", 2, "paid more per token"),
        (runs(OCT, chat("x", cost_usd=1)), runs(NOV, chat("x", cost_usd=1), times=2), "volume", 1, "to 2 runs"),
        ([], runs(NOV, chat()), "volume", 2, "from 0 to 1 run"),
        (runs(OCT, chat()), [], "volume", -2, "from 1 to 0 runs"),
        (runs(OCT, chat()), runs(NOV), "calls_per_run", -2, "to 0.00 calls per run"),
        (
            runs(OCT, chat(), EMBEDDING),
            runs(NOV, chat(), *[EMBEDDING] * 9),
            "calls_per_run",
            0.08,
            "9.00 embedding calls",
        ),
        (runs(OCT, chat()), runs(NOV, chat(), chat(tokens=None, cost_usd=5)), "other", 5, "lack token counts"),
        (runs(OCT, chat(), chat()), runs(NOV, chat(), chat("unlisted")), "other", -2, "or a price"),
        (runs(OCT, chat()), runs(NOV, chat(tokens=None)), "other", -2, "lack token counts"),
        (runs(OCT, chat("unlisted")), runs(NOV, chat()), "other", 2, "or a price"),
        (runs(OCT, chat(), chat("large")), runs(NOV, chat(), chat("large", tokens=None)), "other", -20, "token counts"),
        (runs(OCT, chat(), chat("large")), runs(NOV, chat(), chat("unlisted")), "other", -20, "or a price"),
        (runs(OCT, chat(), chat("unlisted")), runs(NOV, chat(), chat("large")), "other", 20, "or a price"),
        (runs(OCT, chat(), chat("unlisted")), runs(NOV, chat(), chat("unlisted"), times=3), "volume", 4, "to 3 runs"),
        (runs(OCT, chat(), chat("x")), runs(NOV, *[chat(), chat("x")] * 2), "calls_per_run", 2, "2.00 priced calls"),
        (runs(OCT, chat(), chat("x")), runs(NOV, chat("large"), chat("x")), "model_mix", 18, "of its priced calls"),
    ],
)
def test_a_cause_planted_alone_lands_on_its_own_bar(tmp_path, before, after, cause, usd, sentence):
    review = november(tmp_path, [*before, *after, *BYSTANDER])
    assert review.bridge == only(**{cause: usd})
    [(effect, detail, *_)] = explanation.reasons(review)
    assert effect.startswith(wording.CAUSES[cause][0])
    assert detail.startswith("bot ") and sentence in detail


@pytest.mark.parametrize("still_on_the_old_model", [0, 1])
def test_a_swap_to_a_model_of_the_same_price_with_longer_prompts_is_tokens_per_call(tmp_path, still_on_the_old_model):
    longer = chat("same-price", tokens=(2000, 100))
    before = [*runs(OCT, chat(), times=3), *runs(OCT, longer, times=still_on_the_old_model)]
    after = [*runs(NOV, longer, times=3), *runs(NOV, chat(), times=still_on_the_old_model)]
    assert november(tmp_path, [*before, *after]).bridge == only(tokens_per_call=3 - still_on_the_old_model)


@pytest.mark.parametrize(
    ("before", "after", "effects"),
    [
        # $2 becomes $40. Each cause is the mean of its effect when it comes first and when it comes last.
        ([chat()], [chat("large", tokens=(2000, 200))], {"model_mix": (18 + 36) / 2, "tokens_per_call": (2 + 20) / 2}),
        ([chat(cache_read_tokens=1000)], [chat("same-price")], {"cache": 0.9}),
        ([chat("large")], [chat("large"), chat(tokens=(10, 0))], {"calls_per_run": 0.01}),
        ([chat("large"), chat()], [chat("large"), chat(tokens=(2000, 100))], {"tokens_per_call": 1}),
        ([chat("raised")] * 2, [chat("raised"), chat("large")], {"price": 4 + 4, "model_mix": 20 - 6}),
    ],
    ids=["dearer and longer", "a swap loses the cache", "a new cheap step", "one step grows", "a swap and a new rate"],
)
def test_model_mix_is_only_the_difference_in_price_for_the_same_tokens(tmp_path, before, after, effects):
    assert november(tmp_path, [*runs(OCT, *before), *runs(NOV, *after)]).bridge == only(**effects)


def test_new_unpriced_calls_move_no_bar(tmp_path):
    review = november(tmp_path, [*runs(OCT, chat()), *runs(NOV, chat(), chat("unlisted"))])
    assert review.bridge == only()
    assert explanation.headline(review) == "Spend is the same as in October"


def test_a_model_that_lost_its_usage_is_not_swapped_for_one_that_was_added(tmp_path):
    before = runs(OCT, chat(), chat("large"))
    review = november(tmp_path, [*before, *runs(NOV, chat(), chat(), chat("large", tokens=None))])
    assert review.bridge == only(calls_per_run=2, other=-20)


def test_a_failed_call_with_no_usage_is_no_blind_spot(tmp_path):
    after = runs(NOV, chat(), chat(tokens=None, error="timeout"))
    review = november(tmp_path, [*runs(OCT, chat(), chat()), *after])
    assert sentences(review) == ["Calls per run saved $2.00. bot went from 2.00 to 1.00 calls per run."]


def test_agents_that_cancel_out_are_still_named(tmp_path):
    review = november(tmp_path, [*runs(OCT, chat(), agent="old"), *runs(NOV, chat(), agent="new")])
    assert sentences(review) == ["Volume had no net effect. new (+$2.00) went from 0 to 1 run."]


def test_joint_causes_share_the_change_as_the_mean_over_all_orders(tmp_path):
    after = chat("raised", tokens=(4000, 0), cache_read_tokens=2000)
    review = november(tmp_path, [*runs(OCT, chat("raised", tokens=(1000, 0))), *runs(NOV, after, after, times=5)])
    changes = {
        "volume": (1, 5),
        "calls_per_run": (1, 2),
        "tokens_per_call": (1, 4),
        "cache": (0, 0.5),
        "price": (1, 3),
    }

    def spend(moved):
        *counts, cached, rate = (values[name in moved] for name, values in changes.items())
        return prod(counts) * ((1 - cached) * rate + cached * 3)  # October read no cache, so has no other rate for it.

    orders = list(permutations(changes))
    shapley = {
        name: sum(spend(order[: order.index(name) + 1]) - spend(order[: order.index(name)]) for order in orders)
        for name in changes
    }
    assert review.bridge == only(**{name: total / len(orders) for name, total in shapley.items()})


@st.composite
def calls(draw):
    tokens = draw(st.none() | st.tuples(st.integers(0, 5000), st.integers(0, 500)))
    read = draw(st.integers(0, tokens[0])) if tokens else None
    fields = {
        "cache_read_tokens": read,
        "cache_write_tokens": tokens and draw(st.integers(0, tokens[0] - read)),
        "cost_usd": draw(st.sampled_from([None, None, 0.0, 1.25])),
        "kind": draw(st.sampled_from(["llm", "llm", "llm", "retrieval"])),
    }
    return chat(draw(st.sampled_from(["small", "large", "raised", "unlisted", "gpt-4o", None])), tokens=tokens) | fields


@settings(max_examples=25)
@given(
    st.lists(st.tuples(st.sampled_from([OCT, NOV]), st.sampled_from("abc"), st.lists(calls(), max_size=4)), min_size=2)
)
def test_the_bridge_sums_to_the_change(tmp_path_factory, drawn):
    records = [one for start, agent, steps in drawn for one in runs(start, *steps, agent=agent)]
    review = november(tmp_path_factory.mktemp("bridge"), records)
    assert sum(review.bridge.values()) == pytest.approx(review.change_usd, abs=1e-9)
    spent = review.by_agent.fill_null(0).rows_by_key("agent", named=True, unique=True)
    for agent, *effects in review.bridge_by_agent.iter_rows():
        assert sum(effects) == pytest.approx(spent[agent]["cost_usd"] - spent[agent]["previous_cost_usd"], abs=1e-9)
    assert review.by_class["cost_usd"].sum() == pytest.approx(review.total.cost_usd or 0, abs=1e-7)
    assert len(sentences(review)) <= 3
