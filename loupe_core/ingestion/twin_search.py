"""Find the stored runs that must be assembled together, because they may record the same calls."""

from collections.abc import Collection, Iterable, Sequence
from datetime import date
from pathlib import Path

import polars as pl

from loupe_core.assemble.trace_twins import FARTHEST_RUNS, calls_that_may_have_twins, possible_twins
from loupe_core.store.files import File, scan


def linked_runs(
    root: Path, changed: Collection[str], *, days: Iterable[str], before: Sequence[File], after: Sequence[File]
) -> list[set[str]]:
    """Groups of runs, such that no run's calls can match those of a run outside its group.

    Only groups that the `changed` runs affect are returned. `before` and `after` are all parts of the store without
    and with the change, and `days` are those on which the changed runs start, or started before.
    """
    near = _with_neighbors(days)
    old = scan(root, "steps", _on(before, near)).drop_nulls("twin_run_id").select("run_id", "twin_run_id").unique()
    ids = pl.Series(list(changed), dtype=pl.String).implode()
    former_twins = old.filter(pl.col("run_id").is_in(ids) | pl.col("twin_run_id").is_in(ids)).collect()
    links = set(former_twins.iter_rows())

    seen = {*changed, *(run_id for link in links for run_id in link)}
    newest = set(seen)
    near = _with_neighbors(near) if links else near
    while newest and (calls := calls_that_may_have_twins(scan(root, "steps", _on(after, near)))) is not None:
        pairs = possible_twins(calls.filter(pl.col("run_id").is_in(list(newest))), calls)
        day = pl.col("run_started_at_other").dt.date().cast(pl.String)
        found = pairs.select("run_id", "run_id_other", day=day).unique().collect(engine="streaming")
        links.update(found.drop("day").iter_rows())
        newest, near = set(found["run_id_other"]) - seen, _with_neighbors(found["day"])
        seen |= newest
    return _connected(links)


def _with_neighbors(days: Iterable[str]) -> set[str]:
    return {str(date.fromisoformat(day) + shift * FARTHEST_RUNS) for day in set(days) for shift in (-1, 0, 1)}


def _on(parts: Sequence[File], days: set[str]) -> list[File]:
    return [part for part in parts if part.day in days]


def _connected(links: Iterable[tuple[str, str]]) -> list[set[str]]:
    groups: dict[str, set[str]] = {}
    for link in links:
        small, large = sorted((groups.setdefault(run_id, {run_id}) for run_id in link), key=len)
        if small is not large:
            large |= small
            groups.update(dict.fromkeys(small, large))
    return list({id(group): group for group in groups.values()}.values())
