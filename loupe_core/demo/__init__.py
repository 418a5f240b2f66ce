"""Two months of synthetic traces from three invented agents, one for each trace format."""

from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import groupby
from pathlib import Path
from random import Random

import msgspec

from loupe_core.demo.formats import langfuse_lines, loupe_lines, otlp_lines
from loupe_core.demo.researcher import research_run
from loupe_core.demo.reviewer import review_run
from loupe_core.demo.script import Json, Run
from loupe_core.demo.support import join_sessions, support_run
from loupe_core.errors import LoupeError
from loupe_core.store import Store

FOLDER = "synthetic-traces"


def is_unused(root: Path) -> bool:
    """Whether the folder is missing or empty, or is a store that has read nothing, as after an interrupted demo."""
    if not (root.is_dir() and any(root.iterdir())):
        return True
    try:
        return not (Store.at(root).sources() or Store.at(root).snapshot().record_files)
    except LoupeError:
        return False


def is_demo_store(root: Path) -> bool:
    """Whether an earlier demo made this store, and no other trace files were read into it."""
    try:
        paths = [Path(source.path) for source in Store.at(root).sources()]
    except LoupeError:
        return False
    files = [path for path in paths if not path.is_relative_to(root.resolve())]  # The others are replays and forks.
    return bool(files) and all(path.parent.name == FOLDER and path.name.startswith("synthetic-") for path in files)


def write_demo(folder: Path, *, now: datetime) -> None:
    """Write the two last full calendar months (UTC) before `now`. Any `now` in one month gives the same files."""
    end = now.astimezone(UTC).replace(day=1, hour=0, minute=0, second=0, microsecond=0)
    middle = (end - timedelta(days=1)).replace(day=1)
    begin = (middle - timedelta(days=1)).replace(day=1)
    random = Random(f"{begin:%Y-%m}")
    support = partial(support_run, swap=middle + timedelta(days=2), refunds_break=end - timedelta(days=10))

    review = partial(review_run, canary=middle - timedelta(days=12))
    research = partial(research_run, new_prompt=middle + timedelta(days=11))

    def runs(make: Callable[[Random, datetime], Run], first_month: int, second_month: int) -> list[Run]:
        starts = [*_starts(random, begin, middle, first_month), *_starts(random, middle, end, second_month)]
        return [make(random, start) for start in starts]

    looping = support(random, end - timedelta(days=4, hours=9), loops=True)
    crashed = review_run(random, end - timedelta(days=2, hours=13), crashes=True)
    support_runs = runs(support, 1200, 1350)
    join_sessions(support_runs)
    _write(folder, [*support_runs, looping], otlp_lines)
    _write(folder, [*runs(review, 340, 360), crashed], loupe_lines)
    _write(folder, runs(research, 200, 240), langfuse_lines)


def _starts(random: Random, begin: datetime, end: datetime, count: int) -> Iterator[datetime]:
    """Moments that favour weekdays and afternoons."""
    days = [begin + timedelta(days=n) for n in range((end - begin).days)]
    for day in random.choices(days, [1 if day.weekday() < 5 else 0.55 for day in days], k=count):
        yield day + timedelta(seconds=round(3600 * random.triangular(5, 23, 14)))


def _write(folder: Path, runs: Iterable[Run], lines: Callable[[Run], Iterator[Json]]) -> None:
    """One file for each agent and month."""
    folder.mkdir(parents=True, exist_ok=True)
    in_order = sorted(runs, key=lambda run: run.steps[0].start)
    for name, group in groupby(in_order, lambda run: f"synthetic-{run.agent}-{run.steps[0].start:%Y-%m}.jsonl"):
        (folder / name).write_bytes(msgspec.json.Encoder().encode_lines(line for run in group for line in lines(run)))
