"""The location of a store, and the names of its files and folders."""

import os
import re
from pathlib import Path

import platformdirs

from loupe_core.schema.tables import TABLES

CATALOG = "catalog.sqlite"
MARK = "catalog.mark"
LOCK = "write.lock"
PRICES = "prices.toml"
SETTINGS = "loupe.toml"
PRUNED = "pruned.parquet"
NO_CONTENT = "no-content"
INBOX = "inbox"
DAMAGED = "damaged"
SPARE_SPACE = "spare-space"
NOTIFIED = "notified.json"
NOTIFY_LOCK = "notify.lock"
OWN_NAMES = frozenset(
    {CATALOG, f"{CATALOG}-wal", f"{CATALOG}-shm", MARK, LOCK, PRUNED, NO_CONTENT, INBOX, DAMAGED, SPARE_SPACE}
).union(TABLES, (PRICES, SETTINGS, NOTIFIED, NOTIFY_LOCK))
_SCHEME = re.compile(r"[a-z][a-z\d]+://", re.IGNORECASE)
_NETWORK_FILE_SYSTEMS = ("nfs", "cifs", "smb", "9p", "afs", "ceph", "lustre", "fuse.sshfs", "fuse.glusterfs")


def default_store() -> Path:
    """`LOUPE_STORE`, else `data/` in a checkout, else the user's data folder."""
    if named := os.environ.get("LOUPE_STORE"):
        return Path(named)
    checkout = Path(__file__).parents[2]
    if (checkout / "pyproject.toml").is_file() and (checkout / "data").is_dir():
        return checkout / "data"
    return platformdirs.user_data_path("agent-loupe", appauthor=False)


def is_address(path: str) -> bool:
    """Whether `path` names something in a bucket, such as s3://bucket/key."""
    return bool(_SCHEME.match(path))


def may_exist(source: str) -> bool:
    """Whether a source is still there. A bucket is not asked."""
    return is_address(source) or os.path.isfile(source)  # noqa: PTH113 - unlike Path.is_file, it never raises


def is_writable(folder: Path) -> bool:
    return os.access(folder, os.W_OK)


def is_on_network(folder: Path, *, mounts: Path = Path("/proc/mounts")) -> bool:
    """Whether `folder` is on a network share. Only UNC paths and Linux network mounts are detected."""
    if folder.drive.startswith("\\\\"):
        return True
    lines = mounts.read_text(encoding="utf-8", errors="replace").splitlines() if mounts.exists() else []
    types = {Path(point.replace("\\040", " ")): kind for _, point, kind, *_ in map(str.split, lines)}
    nearest = next((types[above] for above in (folder, *folder.parents) if above in types), "")
    return nearest.startswith(_NETWORK_FILE_SYSTEMS)
