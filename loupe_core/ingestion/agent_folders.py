"""A coding agent's folder also holds settings and credentials. Only its session logs are listed."""

import os
import re
from collections.abc import Collection, Iterable
from enum import Enum, auto
from pathlib import Path

# For each agent: its name, the folders with its logs, and other names that show that a folder is the agent's.
_AGENTS = (
    (
        "claude",
        {"projects"},
        {".credentials.json", ".claude.json", "history.jsonl", "shell-snapshots", "statsig", "session-env"},
    ),
    ("codex", {"sessions", "archived_sessions"}, {"auth.json", "history.jsonl", "session_index.jsonl"}),
)
_LOG_FOLDERS = frozenset(name for _, folders, _ in _AGENTS for name in folders)
_TELLING = _LOG_FOLDERS.union(*(marks for _, _, marks in _AGENTS))
_LOG = re.compile(r"(?!journal\.).*\.jsonl(?:\.gz|\.zst)?", re.DOTALL)
_NOT_LOGS = ("memory", "tool-results")
_PROJECT = re.compile(r"-|[A-Z]--")  # Claude Code names a project's folder after its path.


class Place(Enum):
    ELSEWHERE = auto()
    LOGS = auto()  # A log, or a folder that may hold some.
    PRIVATE = auto()


def places_in(folder: str, place: Place, names: Collection[str]) -> dict[str, Place]:
    """The place of each name in a folder. `names` must have all of them that can tell an agent's folder."""
    if place is Place.LOGS:
        return {name: Place.LOGS if _may_be_logs(folder, name) else Place.PRIVATE for name in names}
    own_name = os.path.basename(folder)  # noqa: PTH119 - a Path for each folder would slow a rescan
    for agent, logs, marks in _AGENTS:
        has_logs = not logs.isdisjoint(names)
        if own_name == f".{agent}" or (has_logs and (own_name.lstrip(".") == agent or not marks.isdisjoint(names))):
            return {name: Place.LOGS if name in logs else Place.PRIVATE for name in names}
    if own_name == "projects":  # A copy of only the logs.
        return {name: Place.LOGS if _PROJECT.match(name) else Place.ELSEWHERE for name in names}
    return dict.fromkeys(names, Place.ELSEWHERE)


def place_of(root: Path) -> Place:
    """Of a path that the user named. One that lies deep in a private folder, such as a worktree, was meant."""
    place = Place.ELSEWHERE
    for path in [*reversed(root.parents), root][1:]:
        place = _next_place(path, Place.ELSEWHERE if place is Place.PRIVATE else place)
    return place


def is_private(path: Path, folder: Path) -> bool:
    """Whether a listing of `folder` leaves out `path`, which lies below it."""
    place = place_of(folder)
    for name in path.relative_to(folder).parts:
        if place is not Place.PRIVATE:
            place = _next_place(folder := folder / name, place)
    return place is Place.PRIVATE


def _next_place(path: Path, above: Place) -> Place:
    folder = str(path.parent)
    return places_in(folder, above, {path.name, *_existing(folder, _TELLING)})[path.name]


def _existing(folder: str, names: Iterable[str]) -> list[str]:
    return [name for name in names if os.path.exists(f"{folder}/{name}")]  # noqa: PTH110 - never raises


def _may_be_logs(folder: str, name: str) -> bool:
    return bool(_LOG.fullmatch(name)) or (name not in _NOT_LOGS and os.path.isdir(f"{folder}/{name}"))  # noqa: PTH112
