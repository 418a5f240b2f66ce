import pytest

from loupe_core.analysis.costs import review_month
from tests.support.months import NOVEMBER, at, chat, november, runs, sentences
from tests.support.stores import store_of


def story(run_on):
    """Two runs a day through October and November. `run_on(is_after, number)` makes each, and 10 November is after."""
    days = [(month, day) for month in (10, 11) for day in range(1, 31)]
    return [one for when in days for n in range(2) for one in run_on(at(*when), when >= (11, 10), n)]


def prompt(version):
    return {"prompt.name": "ask", "prompt.version": version}


def test_longer_prompts_name_the_prompt_and_the_model_that_changed_that_day(tmp_path):
    def run_on(start, is_after, _):
        call = (
            chat("same-price", tokens=(2000, 100), attributes=prompt("v8"))
            if is_after
            else chat(attributes=prompt("v7"))
        )
        return runs(start, call, release="2" if start >= at(10, 20) else "1")

    assert sentences(november(tmp_path, story(run_on))) == [
        "Tokens per call added $42.00. bot went from 1,000 tokens in and 100 out per call to 1,700 and 100. "
        "The rise came on 10 Nov (+91%), when it changed its prompt from ask@v7 to ask@v8 and its "
        "model from small to same-price."
    ]


@pytest.mark.parametrize(
    ("before", "after", "ending"),
    [
        (
            [chat(cache_read_tokens=900)],
            [chat()],
            "fall came on 10 Nov (90% to 0%), when it changed its release from 1 to 2.",
        ),
        ([chat()], [chat()] * 3, "rise came on 10 Nov (1.0 to 3.0 calls), when it changed its release from 1 to 2."),
        ([chat()], [chat("large")], "It moved from small on 10 Nov."),
    ],
    ids=["cache", "calls per run", "model mix"],
)
def test_other_causes_get_their_day(tmp_path, before, after, ending):
    def run_on(start, is_after, _):
        return runs(start, *(after if is_after else before), release="2" if is_after else "1")

    [sentence] = sentences(november(tmp_path, story(run_on)))
    assert sentence.endswith(ending)


@pytest.mark.parametrize("growth", [1, 3], ids=["only the tenants changed", "every tenant's prompts grew too"])
def test_a_release_is_not_blamed_for_a_large_tenant_that_grew_on_the_same_day(tmp_path, growth):
    def run_on(start, is_after, number):
        tenant = "globex" if number and (is_after or start.day % 5 == 0) else "acme"
        call = chat(tokens=(1000 * (4 if tenant == "globex" else 1) * (growth if is_after else 1), 0))
        return runs(start, call, release="2" if is_after else "1", attributes={"tenant": tenant})

    sentence = sentences(november(tmp_path, story(run_on)))[0]
    traffic = (
        "runs with attr.tenant=globex have 4.0 times the tokens per call, and went from 10.0% to 36.7% of its runs."
    )
    assert sentence.endswith(traffic if growth == 1 else "its release from 1 to 2.")


def test_a_renamed_agent_is_not_named_as_new_volume(tmp_path):
    def run_on(start, is_after, number):
        renamed = runs(start, chat("large"), agent="writer" if is_after else "drafter")
        return [*renamed, *runs(start, chat(), times=1 + is_after)] if number else renamed

    assert sentences(november(tmp_path, story(run_on))) == ["Volume added $42.00. bot went from 30 to 51 runs."]


@pytest.mark.parametrize(("key", "ending"), [("since", "began to apply."), ("until", "no longer applies.")])
def test_a_discount_that_begins_or_ends_is_named(tmp_path, key, ending):
    (tmp_path / "mine.toml").write_text(f'[[discount]]\nprovider = "openai"\npercent = 20\n{key} = 2026-11-01')
    records = [*runs(at(10), chat("gpt-4o")), *runs(at(11), chat("gpt-4o"))]
    [sentence] = sentences(review_month(store_of(tmp_path, records, prices=tmp_path / "mine.toml"), NOVEMBER))
    assert sentence.startswith("Price") and sentence.endswith(f"a discount in the price file {ending}")


def test_a_tenant_that_stands_out_for_its_loops_is_no_second_cause(tmp_path):
    def run_on(start, _, number):
        tenant = {"tenant": "initech" if number else "acme"}
        loops = runs(start, *[chat()] * 10, attributes=tenant, times=8 * (number and start == at(11, 3)))
        return [*runs(start, chat(), attributes=tenant, times=1 if number else 3), *loops]

    *_, last = sentences(november(tmp_path, story(run_on)))
    assert last.startswith("attr.tenant=initech made") and last.endswith("includes $160.00 of one-offs.")
