"""Which files lie below some paths."""

import os
import stat
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from loupe_core.store.location import CATALOG, OWN_NAMES

_UNFINISHED = (".part", ".partial", ".tmp", ".crdownload", "~")


class Found(NamedTuple):
    path: str
    size: int
    modified_ns: int


@dataclass
class Listing:
    """`unreadable` says, for each path that could not be looked into, why."""

    roots: list[Path]
    files: list[Found] = field(default_factory=list)
    unreadable: dict[str, str] = field(default_factory=dict)


def is_ignored(name: str) -> bool:
    return name.startswith(".") or name.lower().endswith(_UNFINISHED)


def discover(roots: Iterable[Path]) -> Listing:
    """List the files that are not hidden, empty, unfinished or part of a store. Links are followed once."""
    listing = Listing(list(roots))
    visited: set[tuple[int, int]] = set()
    pending = list(dict.fromkeys(map(str, listing.roots)))
    while pending:
        path = pending.pop()
        try:
            status = os.stat(path)  # noqa: PTH116 - a Path for each of 50,000 files would double a rescan's time
            if stat.S_ISREG(status.st_mode) and status.st_size:
                path.encode()
                listing.files.append(Found(path, status.st_size, status.st_mtime_ns))
            elif stat.S_ISDIR(status.st_mode) and (identity := (status.st_dev, status.st_ino)) not in visited:
                if status.st_ino:  # Some shares give every folder the number 0.
                    visited.add(identity)
                pending += _entries(path)
        except UnicodeEncodeError:
            listing.unreadable[path.encode(errors="replace").decode()] = "has a name that is not valid text: rename it"
        except OSError as error:
            if not isinstance(error, FileNotFoundError) and not Path(path).is_symlink():
                listing.unreadable[path] = f"cannot be read: {error.strerror}"
    listing.files = sorted(set(listing.files))
    return listing


def _entries(folder: str) -> list[str]:
    with os.scandir(folder) as entries:
        paths = {entry.name: entry.path for entry in entries if not is_ignored(entry.name)}
    skipped = OWN_NAMES if CATALOG in paths else ()
    return [paths[name] for name in sorted(paths, reverse=True) if name not in skipped]
