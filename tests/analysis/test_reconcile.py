import json
from dataclasses import replace
from itertools import count

import pytest

from loupe_core.analysis.pricing import load_prices
from loupe_core.analysis.reconcile import CAUSES, reconcile
from loupe_core.analysis.reconcile.names import model_key
from loupe_core.errors import LoupeError
from loupe_core.reports.reconcile import discounts_to_paste, explanation, notes
from loupe_core.schema.settings import Sampling, Settings
from tests.support.bills import anthropic_page, openai_cost, openai_page, openai_usage
from tests.support.cli import loupe
from tests.support.months import NOVEMBER, at, runs
from tests.support.records import llm
from tests.support.stores import store_of

DAYS = (2, 3, 4, 5)
HEADER = "month,provider,project,model,input_tokens,output_tokens,amount"
# The month as traced, at list prices. Each day has 100,000 tokens in and 100,000 out for each row.
SEARCH = "2026-11,openai,search,gpt-4.1-2025-04-14,400000,400000,4"
REVIEW = "2026-11,anthropic,review,claude-sonnet-4-5-20250929,400000,400000,7.2"
TRIAGE = "2026-11,anthropic,triage,claude-haiku-4-5-20251001,400000,400000,2.4"
DISCOUNTED = [REVIEW.replace("7.2", "5.76"), TRIAGE.replace("2.4", "1.92")]
RATES = [("Inp", 0.2), ("Outp", 0.8)]
BATCH_JOB = "2026-11,openai,nightly,gpt-4.1-2025-04-14,1000000,0,2"


@pytest.fixture(scope="module")
def traces(tmp_path_factory):
    models = {"search": "gpt-4.1", "review": "claude-sonnet-4-5-20250929", "triage": "claude-haiku-4-5-20251001"}
    records = [
        run
        for day in DAYS
        for agent, model in models.items()
        for run in runs(at(11, day), llm(model=model, tokens=(100_000, 100_000)), agent=agent)
    ]
    return store_of(tmp_path_factory.mktemp("traces"), records)


@pytest.fixture
def against(traces, tmp_path):
    numbers = count()

    def result(*contents, selection=traces, **options):
        files = [tmp_path / f"bill-{next(numbers)}" for _ in contents]
        for path, content in zip(files, contents, strict=True):
            path.write_text(content if isinstance(content, str) else json.dumps(content))
        return reconcile(selection, files, NOVEMBER, **options)

    return result


def table(*rows, without=()):
    cells = [row.split(",") for row in (HEADER, *rows)]
    kept = [n for n, name in enumerate(cells[0]) if not any(word in name for word in without)]
    return "".join(",".join(row[n] for n in kept) + "\n" for row in cells)


def gap(result):
    return pytest.approx({cause: result.total(cause) for cause in CAUSES if abs(result.total(cause)) > 1e-6})


def said(result):
    return " ".join([*(" ".join(pair) for pair in explanation(result)), *notes(result)])


def cost_page(days=DAYS, usd=1, **options):
    return openai_page({day: [openai_cost("gpt-4.1-2025-04-14, input", usd)] for day in days}, **options)


def usage_page(days=DAYS, tokens=100_000):
    return openai_page({day: [openai_usage("gpt-4.1-2025-04-14", tokens, tokens)] for day in days})


@pytest.mark.parametrize(
    ("without", "expected"),
    [
        ((), {"rates": -1.92, "untraced": 2}),
        (("tokens",), {"rates": -1.92, "untraced": 2}),
        (("project", "provider"), {"rates": -1.92, "untraced": 2}),
        (("model",), {"rates": -1.92, "untraced": 2}),
        (("project", "tokens"), {"rates": -1.92, "unexplained": 2}),
        (("project", "model"), {"rates": -1.92, "unexplained": 2}),
        (("project", "model", "tokens"), {"unexplained": 0.08}),
        (("project", "model", "provider"), {"unexplained": 0.08}),
    ],
)
def test_a_bill_with_fewer_columns_explains_less_and_guesses_nothing(against, without, expected):
    result = against(table(SEARCH, *DISCOUNTED, BATCH_JOB, without=without))
    assert (result.total("billed_usd"), result.total("traced_usd")) == pytest.approx((13.68, 13.6))
    assert expected == gap(result)


def test_the_proposed_discount_closes_the_gap(against, traces, tmp_path):
    proposed = discounts_to_paste(against(table(SEARCH, *DISCOUNTED)))
    assert proposed == '[[discount]]\nprovider = "anthropic"\nsince = 2026-11-01\npercent = 20'
    (tmp_path / "prices.toml").write_text(proposed)
    after = against(table(SEARCH, *DISCOUNTED), selection=replace(traces, prices=load_prices(tmp_path / "prices.toml")))
    assert (gap(after), after.discounts) == ({}, [])


def test_one_low_amount_is_a_discount_only_if_tokens_show_it(against):
    rows = (DISCOUNTED[0], TRIAGE)
    (discount,) = against(table(*rows)).discounts
    assert (discount.model, discount.percent) == ("claude-sonnet-4-5-20250929", 20)
    unsure = against(table(*rows, without=["tokens"]))
    assert (gap(unsure), unsure.discounts) == ({"unexplained": -1.44}, [])


def test_a_higher_price_for_the_same_tokens_is_rates_and_no_discount(against):
    result = against(table(SEARCH + ".4"))
    assert (gap(result), result.discounts) == ({"rates": 0.4}, [])
    assert "not on the bill is left out: anthropic ($9.60)" in said(result)


def test_a_discount_that_began_during_the_month(against):
    def cents(day):
        return [{"model": "Claude Sonnet 4.5", "amount": str(180 * (0.75 if day > 3 else 1))}]

    (discount,) = against(anthropic_page({day: cents(day) for day in DAYS})).discounts
    assert (discount.since.day, discount.percent) == (4, 25)


def test_sampled_out_traffic_is_what_the_bill_counts_if_that_is_within_the_samples_error(against, traces):
    sampled = replace(traces, settings=Settings(sampling=(Sampling(0.1, "agent=search"),)))
    bill = "2026-11,openai,search,gpt-4.1,4400000,4400000,44"
    assert gap(against(table(bill), selection=sampled)) == {"sampled": 40}
    assert gap(against(table(bill, without=["tokens"]), selection=sampled)) == {"sampled": 36, "unexplained": 4}
    far_more = "2026-11,openai,search,gpt-4.1,20000000,20000000,200"
    assert gap(against(table(far_more), selection=sampled)) == {"sampled": 36, "untraced": 160}


def test_days_without_traces_are_named(against):
    result = against(cost_page([*DAYS, 6, 7, 9]))
    assert gap(result) == {"untraced": 3}
    assert "gpt-4.1 ($3.00, on 6–7, 9 Nov)" in said(result)


@pytest.mark.parametrize(
    "rows",
    [
        [SEARCH.replace("gpt-4.1-2025-04-14", "our-deployment")],
        [SEARCH.replace("search", "other"), "2026-11,openai,search,gpt-4.1,1,1,0"],
    ],
    ids=["another name", "another project"],
)
def test_traffic_that_is_traced_elsewhere_is_not_called_untraced(against, rows):
    assert against(table(*rows)).total("untraced") == pytest.approx(0, abs=1e-3)


def test_projects_that_match_nothing_are_not_called_untraced(against):
    result = against(table(SEARCH.replace("search", "proj_1"), BATCH_JOB, without=["tokens"]))
    assert gap(result) == {"unexplained": 2}
    assert "match no dimension of the traces" in said(result)
    assert result.by_project.select("project", "billed_usd", "traced_usd").rows() == [
        ("proj_1", 4, None),
        ("nightly", 2, None),
    ]


@pytest.mark.parametrize(
    "files",
    [
        [cost_page(), cost_page()],
        [json.dumps(cost_page()) * 2],
        [cost_page([2, 3, 4]), cost_page([4, 5])],
        [cost_page(), usage_page(), usage_page()],
        [cost_page(), openai_page({day: [openai_cost(None, 1)] for day in DAYS})],
        [cost_page(), table(SEARCH, without=["provider"])],
        [table(SEARCH), table(SEARCH)],
        [table(SEARCH) * 2],
        [table(SEARCH), table(SEARCH, without=["project"]), usage_page()],
    ],
)
def test_nothing_is_billed_twice(against, files):
    result = against(*files)
    assert (result.total("billed_usd"), result.total("traced_usd")) == pytest.approx((4, 4))
    assert gap(result) == {}


def test_files_for_different_projects_or_providers_add_up(against):
    result = against(table(SEARCH), table(BATCH_JOB), table(REVIEW, TRIAGE, without=["project"]))
    assert result.total("billed_usd") == pytest.approx(15.6)


def test_a_usage_export_tells_rates_from_untraced_traffic(against):
    assert gap(against(cost_page(usd=1.5))) == {"unexplained": 2}
    assert gap(against(cost_page(usd=1.5), usage_page())) == {"rates": 2}
    assert gap(against(cost_page(usd=1.5), usage_page(tokens=150_000))) == {"untraced": 2}
    alone = against(usage_page(tokens=150_000))
    assert gap(alone) == {"untraced": 2}
    assert "$6.00 of the bill is an estimate" in said(alone)


def test_tokens_for_only_a_part_of_the_charges_are_not_used(against):
    assert gap(against(table(SEARCH, "2026-11,openai,search,gpt-4.1,,,2"))) == {"unexplained": 2}


def test_a_missing_page_is_named_and_its_days_are_not_compared(against):
    first = cost_page([2, 3], has_more=True)
    result = against(first)
    assert (gap(result), pytest.approx(result.total("traced_usd"))) == ({}, 2)
    assert "A page is missing" in said(result) and "$2.00 on days that the bill does not cover" in said(result)
    assert "A page is missing" not in said(against(first, cost_page([4, 5])))


def test_credits_and_tax_stand_beside_the_gap(against):
    result = against(table(SEARCH, "2026-11,openai,,promotion,,,-1", "2026-11,openai,,Sales tax,,,0.5"))
    assert gap(result) == {}
    assert "before credits of −$1.00 and tax of $0.50. After that, the bill is $3.50" in said(result)


def test_a_clouds_bill_meets_calls_that_were_traced_with_the_makers_client(against):
    header = "BilledCost,ChargeDescription,ChargePeriodStart,ChargePeriodEnd,ProviderName,ServiceName\n"
    days = [f"2026-11-0{day}T00:00Z,2026-11-0{day + 1}T00:00Z" for day in DAYS]
    rows = [f"{usd},gpt 4.1 {kind} Tokens,{day},Microsoft,Azure OpenAI\n" for day in days for kind, usd in RATES]
    result = against(header + "".join(rows[:5]), header + "".join(rows[5:]), header + "".join(rows))
    assert (result.total("billed_usd"), {}) == (pytest.approx(4), gap(result))
    assert "Calls traced as openai are compared with the bill of azure" in said(result)


def test_fees_for_searches_meet_the_traced_ones_and_other_fees_are_untraced(against, tmp_path):
    call = llm(model="claude-sonnet-4-5", tokens=(100_000, 100_000), web_searches=10)
    selection = store_of(tmp_path, runs(at(11, 2), call))
    fees = [{"cost_type": "web_search", "amount": "10"}, {"cost_type": "code_execution", "amount": "50"}]
    result = against(anthropic_page({2: [{"model": "claude-sonnet-4-5", "amount": "180"}, *fees]}), selection=selection)
    assert (result.total("traced_usd"), {"untraced": 0.5}) == (pytest.approx(1.9), gap(result))


def test_a_period_across_two_months_is_an_error(against):
    with pytest.raises(LoupeError, match="2026-10-15 to 2026-11-14, which is not within one month"):
        against("start,end,amount\n2026-10-15,2026-11-14,5\n")


def test_the_names_of_one_model_have_one_key():
    models = [
        ["Claude Haiku 3.5", "us.anthropic.claude-3-5-haiku-20241022-v1:0", "claude-3-5-haiku@20241022"],
        ["gpt 4.1 mini", "openai/gpt-4.1-mini-2025-04-14"],
        ["gpt-4.1"],
        ["gpt-4o", "GPT-4o-2024-08-06", "gpt-4o-0806"],
        ["ft:gpt-4o-2024-08-06:acme::x1", "ft-gpt-4o-2024-08-06"],
        ["Gemini 2.0 Flash", "models/gemini-2.0-flash-001"],
        ["claude-sonnet-4-0", "claude-sonnet-4-20250514"],
        ["claude-sonnet-4-5[1m]", "Claude Sonnet 4.5"],
    ]
    keys = [set(map(model_key, names)) for names in models]
    assert [len(one) for one in keys] == [1] * len(models)
    assert len(set().union(*keys)) == len(models)


def test_the_command_finds_a_bill_in_an_ingested_folder(traces, tmp_path):
    store = traces.snapshot.store.root
    assert "No bill was named" in loupe("reconcile", "--store", store).err
    (tmp_path / "invoice.csv").write_text(table(SEARCH, *DISCOUNTED, BATCH_JOB))
    assert loupe("ingest", tmp_path / "invoice.csv", "--store", store).status == 0
    document = loupe("reconcile", "--store", store, "--json").json
    assert (document["month"], document["billed_usd"], document["traced_usd"]) == ("2026-11", 13.68, 13.6)
    assert document["gap"] == {"rates": -1.92, "sampled": 0, "untraced": 2, "unexplained": 0}
    assert "gpt-4.1-2025-04-14 in project nightly ($2.00, no traces at all)" in loupe("reconcile", "--store", store).out
    other_month = loupe("reconcile", "--store", store, "--month", "2026-10")
    assert other_month.status == 2 and "It covers 2026-11" in other_month.err
