"""One run made ready for a diff: what its steps are compared by, and an order in which chance plays no part."""

import gc
from collections.abc import Hashable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import chain
from multiprocessing import get_context

from loupe_core.analysis.run.facets import Facets, Reading, read_run
from loupe_core.analysis.run.tree import END_MS, LABEL, START_MS, children_of, depths, descendants, preorder
from loupe_core.analysis.traces import OpenRun

_WORTH_A_PROCESS = 4000  # Steps.


@dataclass(frozen=True)
class Side:
    """Lists are by idx."""

    run: OpenRun
    has_content: bool
    facets: list[Facets]
    labels: list[str]
    replayed: list[bool]
    identities: list[tuple[str, str]]  # Kind and name. Only steps that agree in these are compared.
    parents: list[int | None]
    depths: list[int]
    sizes: list[int]
    groups: dict[int | None, list[list[int]]]  # Each step's children, in groups within which order means nothing.

    def given(self, idx: int) -> Hashable:
        """What a step was asked to do, whatever came of it."""
        return self.identities[idx], self.facets[idx].messages, self.facets[idx].arguments

    def forks(self, other: "Side") -> bool:
        return self.run.run.parent_run_id == other.run.run.id

    def all_groups(self) -> Iterator[list[int]]:
        return chain.from_iterable(self.groups.values())


def sides_of(a: OpenRun, b: OpenRun) -> tuple[Side, Side]:
    """Converting payloads is nearly all the work of a diff, so a second process takes one of two long runs."""
    if min(a.steps.height, b.steps.height) < _WORTH_A_PROCESS:
        return _side(a, read_run(a)), _side(b, read_run(b))
    # A fork would inherit Polars' threads in a broken state.
    processes = ProcessPoolExecutor(1, mp_context=get_context("spawn"), initializer=gc.disable)
    reading_b = processes.submit(read_run, b)
    processes.shutdown(wait=False)
    return _side(a, read_run(a)), _side(b, reading_b.result())


def _side(run: OpenRun, reading: Reading) -> Side:
    parents = run.steps["parent_idx"].to_list()
    names = run.steps.select("kind", LABEL, "model")
    # A model call is usually named after its model, and must meet its counterpart under another.
    identities = [
        (kind, "" if kind == "llm" else label.replace(model or "", "")) for kind, label, model in names.iter_rows()
    ]
    times = run.steps.select(START_MS, END_MS).rows()
    batch_of = {idx: batch[0] for batch in reading.batches for idx in batch}
    groups = {parent: _grouped(children, times, batch_of) for parent, children in children_of(parents).items()}
    return Side(
        run=run,
        has_content=reading.has_content,
        facets=reading.facets,
        labels=names["label"].to_list(),
        replayed=run.steps["left_out"].eq_missing("replayed").to_list(),
        identities=identities,
        parents=parents,
        depths=depths(parents),
        sizes=descendants(parents),
        groups=groups,
    )


def fork_step(a: Side, b: Side) -> int | None:
    """When one run is a fork of the other, the idx up to which their steps are numbered alike."""
    return next((fork.run.run.forked_from_step for fork, parent in ((a, b), (b, a)) if fork.forks(parent)), None)


def orders(a: Side, b: Side) -> tuple[list[int], list[int]]:
    """Both runs in pre-order, with each group sorted in the same way in both.

    The sort follows first appearance, outside groups before inside: steps that overlap in one run only then take the
    order that they have in the other. A fork has its parent's order already, but not its times.
    """
    if fork_step(a, b) is not None:
        return preorder(children_of(a.parents)), preorder(children_of(b.parents))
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
    """Neighbours belong together when one reply asked for them, or when all were running at one moment."""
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
