"""What a watcher lists of a bucket, and when. Providers charge for each request, and send no events."""

import re
from collections import defaultdict
from collections.abc import Iterable
from heapq import nlargest

from loupe_core.ingestion.buckets.objects import list_folder, objects_below
from loupe_core.ingestion.discovery import Listing, visible_objects
from loupe_core.ingestion.found import Found

POLL_SECONDS = 10.0  # The shortest time between two listings.
_SECONDS_A_REQUEST = 2  # A listing is followed by this much rest for each request that it took.
_SECONDS_A_FULL_REQUEST = 10  # The same, between two listings that include the old partitions.
_MOST_RETRY_POLLS = 30
_PAGE = 1000  # Entries in the answer to one request.
_LATEST = 2  # Writers go on with one partition for a while after they have begun the next.

_DATE = re.compile(r"(?:\w+=)?20\d\d(?:[-_T:. ]?\d\d){0,5}Z?")  # 2026, year=2026, dt=2026-11-01, 2026110108
_PART_OF_DATE = re.compile(r"(?:(?:month|day|hour|minute|min|hr|[mdh])=)?\d\d?", re.IGNORECASE)


class Poller:
    """Lists the latest date partitions and all that is in no partition often, and the whole bucket now and then.

    A partition is a folder whose path ends with a date or a part of one. Partitions whose paths differ only in their
    dates form a series, such as one for each service.
    """

    def __init__(self, root: str) -> None:
        self.root = root
        self.rest_seconds = POLL_SECONDS  # How long to wait after the last listing.
        self.is_empty = False
        self._full_at = float("-inf")
        self._full_requests = self._quick_requests = 0
        self._branches: set[str] = set()  # The folders above the latest partitions. New ones appear in them.
        self._old: set[str] = set()  # The folders in those that only a full listing enters.
        self._series: dict[str, dict[str, int]] = defaultdict(dict)  # The time of each partition's newest object.
        self._folders: dict[str, int] = {}  # How many objects are directly in each.

    def poll(self, now: float) -> Listing:
        """`now` is in seconds, on any steady clock."""
        if now >= self._full_at or self._quick_requests >= self._full_requests:
            listing = self._list_all()
            self._full_at = now + _SECONDS_A_FULL_REQUEST * self._full_requests
        else:
            listing = self._list_latest()
        self._choose_latest()
        self._estimate_requests()
        self.rest_seconds = max(POLL_SECONDS, _SECONDS_A_REQUEST * min(self._quick_requests, self._full_requests))
        return listing

    def retry_seconds(self, failures: int) -> float:
        """How long to wait after so many failed passes in a row."""
        return POLL_SECONDS * min(failures, _MOST_RETRY_POLLS)

    def _list_all(self) -> Listing:
        objects = objects_below(self.root)
        self._series.clear()
        self._folders.clear()
        self._old.clear()
        self._remember(objects)
        self._full_requests, self.is_empty = 1 + len(objects) // _PAGE, not objects
        return Listing([self.root], visible_objects(self.root, objects))

    def _list_latest(self) -> Listing:
        objects: list[Found] = []
        pending, whole = [self.root], []
        while pending:
            folder = pending.pop()
            contents = list_folder(folder, recursive=folder not in self._branches)
            objects += contents.objects
            if folder in self._branches:
                pending += [below for below in contents.folders if below not in self._old and below != folder]
            else:
                whole.append(folder)
        self._remember(objects)
        return Listing([*whole], visible_objects(self.root, objects))

    def _choose_latest(self) -> None:
        """Forget the other partitions, so that the next poll takes no time for each of them."""
        known = {name for partitions in self._series.values() for name in partitions}
        for series, times in self._series.items():
            # By time too: a wrong clock may have made partitions in the future, or old ones are being filled.
            by_time = nlargest(_LATEST, ((time, _numbers(name), name) for name, time in times.items()))
            names = [*nlargest(_LATEST, times, key=_numbers), *(name for *_, name in by_time)]
            self._series[series] = {name: times[name] for name in names}
        latest = {name for partitions in self._series.values() for name in partitions}
        self._branches = self._above(latest)
        old = (self._old | known | self._above(known)) - latest - self._branches
        self._old = {folder for folder in old if _parent(folder) in self._branches}

    def _estimate_requests(self) -> None:
        """Those of `_list_latest`, from what earlier listings found. The folders that it skips are forgotten."""
        listed, entered = dict.fromkeys(self._branches, 0), {}
        for folder, count in self._folders.items():
            top = folder
            while top != self.root and self._branches.isdisjoint((top, _parent(top))):
                top = _parent(top)
            if top not in self._old:
                listed[top], entered[folder] = listed.get(top, 0) + count, count
        self._folders = entered
        self._quick_requests = sum(1 + count // _PAGE for count in listed.values())

    def _above(self, folders: Iterable[str]) -> set[str]:
        above: set[str] = set()
        for folder in folders:
            while folder != self.root and (folder := _parent(folder)) not in above:
                above.add(folder)
        return above

    def _remember(self, objects: Iterable[Found]) -> None:
        times = defaultdict(list)
        for found in objects:
            if found.path != self.root:
                times[_parent(found.path)].append(found.modified_ns)
        for folder, modified in times.items():
            self._folders[folder] = len(modified)
            if place := self._partition_of(folder):
                series, partition = place
                self._series[series][partition] = max(self._series[series].get(partition, 0), *modified)

    def _partition_of(self, folder: str) -> tuple[str, str] | None:
        """The series and the partition that a folder is in."""
        has_year = any(map(_DATE.fullmatch, self.root.split("/")))
        names, pattern, place = [self.root], [], None
        for name in folder.removeprefix(self.root).split("/")[1:]:
            is_date = bool(_DATE.fullmatch(name) or (has_year and _PART_OF_DATE.fullmatch(name)))
            names.append(name)
            pattern.append("*" if is_date else name)
            if is_date:
                has_year, place = True, ("/".join(pattern), "/".join(names))
        return place


def _parent(address: str) -> str:
    return address.rpartition("/")[0]


def _numbers(address: str) -> list[int]:
    """Sorts month=9 before month=10."""
    return [int(digits) for digits in re.findall(r"\d+", address)]
