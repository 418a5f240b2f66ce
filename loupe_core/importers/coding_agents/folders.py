"""A coding agent's folder also holds settings and credentials. Only its session logs are listed."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple


class _Agent(NamedTuple):
    folder: str
    logs: set[str]  # The folders in it that hold logs.
    signs: list[set[str]]  # Beside one of those, any of these sets of names shows the folder under another name.


_AGENTS = (
    _Agent(
        ".claude",
        {"projects"},
        [{".credentials.json"}, {"shell-snapshots"}, {"session-env"}, {"settings.json", "history.jsonl"}],
    ),
    _Agent(".codex", {"sessions", "archived_sessions"}, [{"auth.json", "config.toml"}, {"session_index.jsonl"}]),
)
FOLDER_NAMES = {agent.folder for agent in _AGENTS}
_MAX_DEPTH = 32  # Deeper folders count as part of the file's name, which limits the work for a very long path.
_KNOWN_NAMES = {name for agent in _AGENTS for names in (agent.logs, *agent.signs) for name in names}
_LOG = re.compile(r"(?!journal\.).*\.jsonl(?:\.gz|\.zst)?", re.DOTALL)
_NOT_LOGS = ("memory", "tool-results")
_PROJECT = re.compile(r"-|[A-Z]--")  # Claude Code names a project's folder after its path.


class Place(Enum):
    ELSEWHERE = auto()
    AMONG_LOGS = auto()
    PRIVATE = auto()

    def lists(self, file_name: str) -> bool:
        return self is Place.ELSEWHERE or (self is Place.AMONG_LOGS and bool(_LOG.fullmatch(file_name)))


def places_in(folder_name: str, place: Place, names: Collection[str]) -> dict[str, Place]:
    """The place of each name in a folder, given the folder's own."""
    if place is not Place.ELSEWHERE:
        return {name: Place.PRIVATE if name in _NOT_LOGS else place for name in names}
    for agent in _AGENTS:
        has_logs = any(name in names for name in agent.logs)
        if folder_name == agent.folder or (has_logs and any(sign.issubset(names) for sign in agent.signs)):
            return {name: Place.AMONG_LOGS if name in agent.logs else Place.PRIVATE for name in names}
    if folder_name == "projects":  # A copy of only the logs.
        return {name: Place.AMONG_LOGS if _PROJECT.match(name) else place for name in names}
    return dict.fromkeys(names, place)


def place_of(root: Path) -> Place:
    """The place of a path that the user named. One that is deep in a private folder, such as a worktree, is read."""
    place = Place.ELSEWHERE
    for path in [*reversed(root.parents), root][1:]:
        place = _next_place(path, Place.ELSEWHERE if place is Place.PRIVATE else place)
    return place


def is_private(path: Path, folder: Path) -> bool:
    """Whether a listing of `folder` leaves out `path`, which is below it, and everything in `path`."""
    place = place_of(folder)
    for name in path.relative_to(folder).parts:
        place = _next_place(folder := folder / name, place)
    return place is Place.PRIVATE


def private_objects(addresses: Iterable[str]) -> set[str]:
    """The same rules for a bucket or a zip archive, where only the paths of the files show the folders."""
    paths = [tuple(address.split("/", _MAX_DEPTH)) for address in addresses]
    names: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for path in paths:
        for depth in range(1, len(path)):
            names[path[:depth]].add(path[depth])
    inside: dict[tuple[str, ...], dict[str, Place]] = {}
    for folder, found in names.items():  # Each comes after the one above it.
        place = inside[folder[:-1]][folder[-1]] if folder[:-1] else Place.ELSEWHERE
        inside[folder] = places_in(folder[-1], place, found)
    return {"/".join(path) for path in paths if not inside[path[:-1]][path[-1]].lists(path[-1])}


def _next_place(path: Path, above: Place) -> Place:
    beside = [name for name in _KNOWN_NAMES if os.path.exists(f"{path.parent}/{name}")]  # noqa: PTH110 - never raises
    return places_in(path.parent.name, above, {path.name, *beside})[path.name]
