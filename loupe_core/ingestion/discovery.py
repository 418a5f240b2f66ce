"""Which files lie below some paths."""

import errno
import os
import stat
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

from loupe_core.store.location import CATALOG, OWN_NAMES

_UNFINISHED = (".part", ".partial", ".tmp", ".crdownload", "~")
_LEADS_NOWHERE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)


class Found(NamedTuple):
    path: str
    size: int
    modified_ns: int

    @classmethod
    def of(cls, path: str, status: os.stat_result) -> Self:
        """The time is only ever compared. It wraps, as SQLite cannot hold one such as Windows' zero, the year 1601."""
        return cls(path, status.st_size, status.st_mtime_ns % (1 << 63))


@dataclass
class Listing:
    """`unreadable` says, for each path that could not be looked into, why."""

    roots: list[Path]
    files: list[Found] = field(default_factory=list)
    unreadable: dict[str, str] = field(default_factory=dict)


def is_ignored(name: str) -> bool:
    return name.startswith(".") or name.lower().endswith(_UNFINISHED)


def is_skipped(path: Path, folder: Path) -> bool:
    """Whether a listing of `folder` would leave out `path`, which lies below it."""
    for name in path.relative_to(folder).parts:
        if is_ignored(name) or (name in OWN_NAMES and os.path.exists(folder / CATALOG)):  # noqa: PTH110 - never raises
            return True
        folder /= name
    return False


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
                listing.files.append(Found.of(path, status))
            elif stat.S_ISDIR(status.st_mode) and (identity := (status.st_dev, status.st_ino)) not in visited:
                if status.st_ino:  # Some shares give every folder the number 0.
                    visited.add(identity)
                pending += _entries(path)
        except UnicodeEncodeError:
            listing.unreadable[_printable(path)] = "has a name that is not valid text: rename it"
        except OSError as error:
            if error.errno not in _LEADS_NOWHERE:
                listing.unreadable[_printable(path)] = f"cannot be read: {error.strerror}"
    listing.files = sorted(set(listing.files))
    return listing


def _printable(path: str) -> str:
    return path.encode(errors="replace").decode()


def _entries(folder: str) -> list[str]:
    with os.scandir(folder) as entries:
        paths = {entry.name: entry.path for entry in entries if not is_ignored(entry.name)}
    skipped = OWN_NAMES if CATALOG in paths else ()
    return [paths[name] for name in sorted(paths, reverse=True) if name not in skipped]
