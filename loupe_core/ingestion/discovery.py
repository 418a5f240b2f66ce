"""List the files below some paths."""

import errno
import os
import stat
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from loupe_core.importers.coding_agents.folders import Place, is_private, place_of, places_in, private_objects
from loupe_core.ingestion.buckets.objects import objects_below
from loupe_core.ingestion.found import Found
from loupe_core.store.location import CATALOG, OWN_NAMES

_UNFINISHED = (".part", ".partial", ".tmp", ".crdownload", "~")
_LEADS_NOWHERE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)


Root = Path | str  # A file or folder, or the address of one in a bucket.


@dataclass
class Listing:
    """The files that were found. `unreadable` has the reason for each path that could not be listed."""

    roots: list[Root]
    files: list[Found] = field(default_factory=list)
    unreadable: dict[str, str] = field(default_factory=dict)


def is_ignored(name: str) -> bool:
    return name.startswith(".") or name.lower().endswith(_UNFINISHED)


def is_skipped(path: Path, folder: Path) -> bool:
    """Whether a listing of `folder` would leave out `path`, which is below it."""
    if is_private(path, folder):
        return True
    for name in path.relative_to(folder).parts:
        if is_ignored(name) or (name in OWN_NAMES and os.path.exists(folder / CATALOG)):  # noqa: PTH110 - never raises
            return True
        folder /= name
    return False


def discover(roots: Iterable[Root]) -> Listing:
    """List the files that are not hidden, empty, unfinished, private or part of a store. Links are followed once."""
    listing = Listing(list(roots))
    visited: set[tuple[int, int]] = set()
    places = {str(root): place_of(root) for root in listing.roots if isinstance(root, Path)}
    pending: list[tuple[str, Place]] = [(path, place) for path, place in places.items() if place is not Place.PRIVATE]
    while pending:
        path, place = pending.pop()
        try:
            status = os.stat(path)  # noqa: PTH116 - a Path for each of 50,000 files would double a rescan's time
            if stat.S_ISREG(status.st_mode) and status.st_size:
                if place is Place.ELSEWHERE or place.lists(Path(path).name):
                    path.encode()
                    listing.files.append(Found.of(path, status))
            elif stat.S_ISDIR(status.st_mode) and (identity := (status.st_dev, status.st_ino)) not in visited:
                if status.st_ino:  # Some network shares give every folder the inode number 0.
                    visited.add(identity)
                pending += _entries(path, place)
        except UnicodeEncodeError:
            listing.unreadable[_printable(path)] = "has a name that is not valid text: rename it"
        except OSError as error:
            if error.errno not in _LEADS_NOWHERE:
                listing.unreadable[_printable(path)] = f"cannot be read: {error.strerror}"
    for address in (root for root in listing.roots if isinstance(root, str)):
        listing.files += visible_objects(address, objects_below(address))
    listing.files = sorted(set(listing.files))
    return listing


def visible_objects(root: str, objects: Sequence[Found]) -> list[Found]:
    """Those objects of a bucket that `discover` would list if they were files in the folder `root`."""
    stores = [found.path.removesuffix(CATALOG) for found in objects if found.path.endswith(f"/{CATALOG}")]
    own = tuple(f"{store}{name}/" for store in stores for name in OWN_NAMES)
    private = private_objects(found.path for found in objects)
    return sorted(
        found
        for found in objects
        if found.size
        and found.path not in private
        and not any(map(is_ignored, found.path.removeprefix(root).split("/")))
        and not f"{found.path}/".startswith(own)
    )


def _printable(path: str) -> str:
    return path.encode(errors="replace").decode()


def _entries(folder: str, place: Place) -> list[tuple[str, Place]]:
    with os.scandir(folder) as entries:
        paths = {entry.name: entry.path for entry in entries}
    places, skipped = places_in(Path(folder).name, place, paths), OWN_NAMES if CATALOG in paths else ()
    names = (name for name in sorted(paths, reverse=True) if not is_ignored(name) and name not in skipped)
    return [(paths[name], places[name]) for name in names if places[name] is not Place.PRIVATE]
