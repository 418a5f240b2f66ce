"""Grouping by 100,000 values against grouping by 5, and how often harmless traffic has a standout.

`python -m tests.benchmarks.groups [RUNS]`
"""

import random
import sys
import tempfile
from functools import partial
from pathlib import Path

from loupe_core.analysis.standouts import standout_in_change, standout_in_runs
from loupe_core.schema.filter import Filter
from tests.benchmarks.harness import in_turn, loupe, report, seconds
from tests.support.months import at, chat, priced_store, runs

TRIALS = 200


def many_values(folder, count):
    labelled = (runs(at(11, 1 + n % 28), chat(), attributes={"few": n % 5, "many": n}) for n in range(count))
    store = priced_store(folder, [records for (records,) in labelled]).snapshot.store.root
    review = partial(seconds, loupe, "costs", "--store", store, "--csv", folder / "groups.csv", "--by")
    few, many = in_turn(partial(review, "attr.few"), partial(review, "attr.many"))
    assert len((folder / "groups.csv").read_text(encoding="utf-8").splitlines()) == count + 1
    return report(f"{count:,} groups against 5", many / few, "x", f"{many:.1f} s", must=2, aim=1.3)


def harmless_runs(rng, agent):
    """Costs have a heavy tail, sessions have 1 to 4 runs, and no label has anything to do with cost."""
    size = rng.choice((10, 30, 60))
    for month, sessions in ((10, size), (11, round(size * rng.uniform(0.7, 1.6)))):
        for number in range(sessions):
            tenant = rng.choices("abcde", (8, 4, 2, 1, 1))[0]
            labels = {"tenant": tenant, "region": rng.choice("xy"), "seat": rng.randrange(30)}
            call = chat(tokens=(1 + round(1000 * rng.lognormvariate(0, 1.2)), 0))
            facts = {"agent": agent, "attributes": labels, "session": f"{agent}-{month}-{number}"}
            yield from runs(at(month, rng.randint(1, 28)), call, times=rng.randint(1, 4), **facts)


def false_standouts(folder, trials):
    rng = random.Random(0)
    selection = priced_store(folder, [records for n in range(trials) for records in harmless_runs(rng, f"a{n}")])
    in_spend = in_failures = 0
    for n in range(trials):
        own, november = selection.where(Filter(agent=f"a{n}")), at(11, hour=0)
        in_spend += bool(standout_in_change(own.between(None, november), own.between(november, None)))
        sessions = own.runs().sort("id").group_by("session", maintain_order=True).agg("id").collect()["id"]
        in_failures += bool(standout_in_runs(own, [one for ids in sessions if rng.random() < 0.15 for one in ids]))
    counts = {"spend": in_spend, "failures": in_failures}
    met = [report(f"False standouts in {name}", 100 * n / trials, "%", must=5, aim=2) for name, n in counts.items()]
    return all(met)


def main(count=100_000):
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        results = [many_values(Path(first), count), false_standouts(Path(second), min(TRIALS, count // 100))]
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
