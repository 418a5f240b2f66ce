"""What stands out, and above all what does not. Each agent is one scenario, so that they share a store."""

import random
from itertools import count

import pytest

from loupe_core.analysis.failures.groups import KEY, failures
from loupe_core.analysis.failures.standout import standout_of_cause
from loupe_core.analysis.standouts import standout_in_change
from loupe_core.reports.standouts import describe_change
from loupe_core.schema.filter import Filter
from tests.support.cli import loupe
from tests.support.months import at, chat, priced_store, runs
from tests.support.records import tool

TENANTS = ("acme", "globex", "hooli", "initech")
HARMLESS = [f"harmless {n}" for n in range(4)]
_requests = count()


def spending(agent, size, *, times=(80, 80), labels=lambda month, n: {}):
    """`size(month, tenant, n)` is a run's cost in dollars. Each run has a request id, and each agent its own team."""
    for month, total in zip((10, 11), times, strict=True):
        for n in range(total):
            tenant = TENANTS[n % 4]
            facts = {"tenant": tenant, "team": f"of {agent}", "request": f"q{next(_requests)}", **labels(month, n)}
            call = chat(tokens=(round(1000 * size(month, tenant, n)), 0))
            yield from runs(at(month, 1 + n * 28 // total), call, agent=agent, attributes=facts)


@pytest.fixture(scope="module")
def spend(tmp_path_factory):
    rng = random.Random(1)

    def by_chance(month, n):
        return {"tenant": rng.choices(TENANTS, (8, 4, 2, 1))[0], "seat": f"s{rng.randrange(40)}"}

    scenarios = [
        spending("one tenant", lambda month, tenant, n: 1 if month == 10 else 4 if tenant == "hooli" else 1.25),
        spending("tenant shrank", lambda month, tenant, n: 0.1 if (month, tenant) == (11, "acme") else 1),
        spending("all grew", lambda month, tenant, n: month - 9),
        spending("steady", lambda month, tenant, n: 1),
        spending("one run", lambda month, tenant, n: 200 if (month, n) == (11, 7) else 1),
        spending("new host", lambda *_: 1, times=(80, 160), labels=lambda month, n: {"host": f"h{month}"}),
        spending(
            "new label", lambda *_: 1, times=(80, 160), labels=lambda month, n: {"plan": "pro"} if month > 10 else {}
        ),
        spending("new agent", lambda *_: 1, times=(0, 80)),
        *(spending(name, lambda *_: rng.lognormvariate(0, 1.5), times=(60, 80), labels=by_chance) for name in HARMLESS),
    ]
    return priced_store(tmp_path_factory.mktemp("spend"), [one for scenario in scenarios for one in scenario])


def change_in(selection, *agents):
    own = selection.where(Filter(agent=agents))
    return standout_in_change(own.between(at(10, hour=0), at(11, hour=0)), own.between(at(11, hour=0), None))


def test_it_names_the_tenant_behind_a_rise_or_a_fall(spend):
    # Hooli's 20 runs rose by $3 each, and the 60 others by $0.25.
    rise = describe_change(change_in(spend, "one tenant", "steady"), before="in October")
    assert rise == "attr.tenant=hooli made 80% of the rise (+$60.00), with 25% of the spend in October."
    fall = change_in(spend, "tenant shrank")
    assert (fall.values, fall.share, fall.usd) == (("acme",), pytest.approx(1), pytest.approx(-18))


@pytest.mark.parametrize("agent", ["all grew", "steady", "one run", "new host", "new label", "new agent", *HARMLESS])
def test_nothing_stands_out_in_spend(spend, agent):
    assert change_in(spend, agent, "steady") is None


def failing(agent, fails, *, labels=lambda n: {}, session=lambda n: None):
    """A fifth of the 200 runs, ten a day, are in the EU."""
    for n in range(200):
        facts = {
            "region": "us" if n % 5 else "eu",
            "team": f"of {agent}",
            "request": f"q{next(_requests)}",
            **labels(n),
        }
        step = tool(agent, error="HTTP 503" if fails(n) else None)
        yield from runs(at(11, 1 + n // 10), step, agent=agent, attributes=facts, session=session(n))


@pytest.fixture(scope="module")
def causes(tmp_path_factory):
    rng = random.Random(2)
    rare_tool = [
        *runs(at(11, 2), tool("query", error="HTTP 503"), times=20, agent="step", attributes={"db": "pg"}),
        *runs(at(11, 2), tool("other"), times=80, agent="step"),
    ]
    scenarios = [
        failing("region", lambda n: (n % 5 == 0 and n < 115) or n in (1, 52)),
        failing("too few", lambda n: n in (0, 50, 100)),
        failing("outage", lambda n: n >= 180, labels=lambda n: {"build": "new" if n >= 160 else "old"}),
        failing("effect", lambda n: n % 7 == 0, labels=lambda n: {"http.status": "503" if n % 7 == 0 else "200"}),
        failing("one session", lambda n: n % 5 == 0 and n < 100, session=lambda n: None if n % 5 else "retries"),
        *(
            failing(name, lambda n: rng.random() < 0.08, labels=lambda n: {"seat": rng.randrange(9)})
            for name in HARMLESS[:2]
        ),
        rare_tool,
    ]
    return priced_store(tmp_path_factory.mktemp("causes"), [one for scenario in scenarios for one in scenario])


def test_only_the_cause_with_a_real_pattern_has_a_standout(causes):
    found = failures(causes)
    standouts = {key[1]: standout_of_cause(causes, found, *key) for key in found.groups.select(KEY).rows()}
    assert len(standouts) == 8
    assert [name for name, standout in standouts.items() if standout] == ["region"]


def test_the_failures_command_says_where(causes):
    arguments = ("failures", "--store", causes.snapshot.store.root, "--where", "agent=region")
    assert "92% of these runs are in attr.region=eu, which has 20% of" in loupe(*arguments).out
    (cause,) = loupe(*arguments, "--json").json
    assert cause["standout"] == {"dimension": "attr.region", "values": ["eu"], "share": 0.92, "usual_share": 0.2}


def test_the_cost_review_says_where(spend):
    arguments = ("costs", "--month", "2026-11", "--store", spend.snapshot.store.root, "--where", "agent=one tenant")
    assert "attr.tenant=hooli made 80% of the rise" in loupe(*arguments).out
    assert loupe(*arguments, "--json").json["standout"]["values"] == ["hooli"]
