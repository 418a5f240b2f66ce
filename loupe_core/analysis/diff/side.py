"""One run prepared for a diff: which steps are compared, by what, and in an order that does not depend on timing."""

import gc
from collections.abc import Hashable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import chain
from multiprocessing import get_context

import polars as pl

from loupe_core.analysis.run.facets import Facets, Reading, read_run
from loupe_core.analysis.run.tree import END_MS, LABEL, START_MS, children_of, depths, descendants, preorder
from loupe_core.analysis.traces import OpenRun

_MIN_STEPS_FOR_A_PROCESS = 4000  # From this many steps, a second process saves time.


@dataclass(frozen=True)
class Side:
    """One run of a diff. The lists are indexed by a step's idx."""

    run: OpenRun
    has_content: bool
    facets: list[Facets]
    labels: list[str]
    replayed: list[bool]
    identities: list[tuple[str, str]]  # Kind and name. Only steps that have the same ones can match.
    hidden: set[int]  # Twins and wrappers. They are not calls, so the diff leaves them out.
    parents: list[int | None]  # The nearest step above that is not hidden.
    depths: list[int]
    sizes: list[int]
    groups: dict[int | None, list[list[int]]]  # Each step's children, in groups. Order within a group is ignored.

    def given(self, idx: int) -> Hashable:
        """What a step was asked to do, whatever the result."""
        return self.identities[idx], self.facets[idx].messages, self.facets[idx].arguments

    def all_groups(self) -> Iterator[list[int]]:
        return chain.from_iterable(self.groups.values())


def sides_of(a: OpenRun, b: OpenRun) -> tuple[Side, Side]:
    """Prepare both runs. Converting payloads is most of the work, so two long runs are read in two processes."""
    forked = fork_step(a, b)
    if min(a.steps.height, b.steps.height) < _MIN_STEPS_FOR_A_PROCESS:
        return _side(a, read_run(a), forked), _side(b, read_run(b), forked)
    # A fork would inherit Polars' threads in a broken state.
    processes = ProcessPoolExecutor(1, mp_context=get_context("spawn"), initializer=gc.disable)
    reading_b = processes.submit(read_run, b)
    processes.shutdown(wait=False)
    return _side(a, read_run(a), forked), _side(b, reading_b.result(), forked)


def _side(run: OpenRun, reading: Reading, forked: int | None) -> Side:
    hidden = _hidden(run.steps, forked)
    parents: list[int | None] = []
    for parent in run.steps["parent_idx"]:
        parents.append(parents[parent] if parent in hidden else parent)
    facets = reading.facets.copy()
    for twin, call in run.steps.drop_nulls(["twin_of", "error"]).select("idx", "twin_of").iter_rows():
        if twin in hidden and not facets[call].error:
            facets[call] = facets[call]._replace(error=facets[twin].error)
    names = run.steps.select("kind", LABEL, "model")
    # A model call is usually named after its model, and must match its counterpart under another model.
    identities = [
        (kind, "" if kind == "llm" else label.replace(model or "", "")) for kind, label, model in names.iter_rows()
    ]
    times = run.steps.select(START_MS, END_MS).rows()
    batch_of = {idx: batch[0] for batch in reading.batches for idx in batch}
    groups = {
        parent: _grouped([idx for idx in children if idx not in hidden], times, batch_of)
        for parent, children in children_of(parents).items()
    }
    return Side(
        run=run,
        has_content=reading.has_content,
        facets=facets,
        labels=names["label"].to_list(),
        replayed=run.steps["left_out"].eq_missing("replayed").to_list(),
        identities=identities,
        hidden=hidden,
        parents=parents,
        depths=depths(parents),
        sizes=descendants(parents),
        groups=groups,
    )


def _hidden(steps: pl.DataFrame, forked: int | None) -> set[int]:
    """A wrapper stays if only it has some error. So do the steps that a fork replays, since each has a copy there."""
    error, is_wrapper = pl.col("error"), pl.col("left_out").eq_missing("wrapper")
    adds_nothing = error.is_null() | error.is_in(error.filter(~is_wrapper).implode())
    hidden = steps.filter(pl.col("twin_of").is_not_null() | (is_wrapper & adds_nothing))["idx"]
    return {idx for idx in hidden if forked is None or idx > forked}


def fork_step(a: OpenRun, b: OpenRun) -> int | None:
    """When one run is a fork of the other, the idx up to which their steps have the same numbers."""
    pairs = ((a.run, b.run), (b.run, a.run))
    return next((fork.forked_from_step for fork, parent in pairs if fork.parent_run_id == parent.id), None)


def orders(a: Side, b: Side) -> tuple[list[int], list[int]]:
    """Both runs in pre-order, with each group of parallel steps sorted in the same way in both.

    Steps are ranked by first appearance, and those outside groups are ranked first. So steps that are parallel in only
    one run get the order that they have in the other. A fork is not sorted: it has its parent's order, but not its
    times.
    """
    if fork_step(a.run, b.run) is not None:
        order_a, order_b = (
            [idx for idx in preorder(children_of(side.parents)) if idx not in side.hidden] for side in (a, b)
        )
        return order_a, order_b
    ranks: dict[Hashable, int] = {}
    for in_groups in (False, True):
        for side in (a, b):
            for idx in chain.from_iterable(group for group in side.all_groups() if (len(group) > 1) == in_groups):
                ranks.setdefault(side.identities[idx], len(ranks))
                ranks.setdefault(side.given(idx), len(ranks))

    def order(side: Side) -> list[int]:
        def rank(idx: int) -> tuple[int, int, int]:
            return ranks[side.identities[idx]], ranks[side.given(idx)], side.sizes[idx]

        return preorder(
            {
                parent: [idx for group in groups for idx in sorted(group, key=rank)]
                for parent, groups in side.groups.items()
            }
        )

    return order(a), order(b)


def _grouped(siblings: list[int], times: list[tuple[float, float]], batch_of: dict[int, int]) -> list[list[int]]:
    """Group neighbouring steps that one reply asked for, or that were all running at the same moment."""
    groups: list[list[int]] = []
    first_end = 0.0
    for idx in siblings:
        start, end = times[idx]
        if groups and (start < first_end or batch_of.get(idx, -1) == batch_of.get(groups[-1][-1])):
            groups[-1].append(idx)
            first_end = min(first_end, end)
        else:
            groups.append([idx])
            first_end = end
    return groups
