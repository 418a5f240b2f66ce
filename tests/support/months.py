"""Two months of runs on models whose prices are round numbers."""

from datetime import UTC, date, datetime
from itertools import count

from loupe_core.analysis.costs import review_month
from loupe_core.reports.costs.explanation import reasons
from tests.support.records import llm, run
from tests.support.stores import store_of

NOVEMBER = date(2026, 11, 1)
# With `chat()`'s 1,000 tokens in and 100 out, a call costs $2 on small and $20 on large.
PRICES = """
[[price]]
model = "raised"
input = 3000
output = 30000
since = 2026-11-01

[[price]]
model = "large"
input = 10000
output = 100000

[[price]]
model = "[sr]*"
input = 1000
output = 10000
cache_read = 100
cache_write = 1250
cache_write_1h = 2000
"""
_ids = count()


def at(month, day=1, hour=12, minute=0):
    return datetime(2026, month, day, hour, minute, tzinfo=UTC)


def chat(model="small", **fields):
    return llm(model=model, **fields)


def runs(start, *steps, times=1, **fields):
    return [run(f"run-{next(_ids):04}", *steps, at=start, **fields) for _ in range(times)]


def priced_store(folder, records, **options):
    """A store whose own price file is `PRICES`."""
    (folder / "prices.toml").write_text(PRICES)
    selection = store_of(folder, records, prices=folder / "prices.toml", **options)
    (folder / "store" / "prices.toml").write_text(PRICES)
    return selection


def sentences(review):
    return [reason.text for reason in reasons(review)]


def november(folder, records, **options):
    return review_month(priced_store(folder, records, **options), NOVEMBER)
