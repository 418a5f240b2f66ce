"""A file that only takes up space. `loupe prune` deletes it first, so that it can work on a full disk.

A prune must write before it can delete: the list of pruned runs, and each file again without those runs.
"""

import secrets
import shutil
from contextlib import suppress
from pathlib import Path

from loupe_core.schema.tables import RECORD_TABLES
from loupe_core.store.files import files_on_disk
from loupe_core.store.location import CATALOG, SPARE_SPACE

_LEAST_BYTES = 256 << 10
_NEARLY_FULL_BYTES = 256 << 20


def reserve(root: Path) -> None:
    """Keep enough space to write the largest record file and the catalog again, or as much of that as fits."""
    with suppress(OSError), (root / SPARE_SPACE).open("ab") as file:
        sizes = (path.stat().st_size for table in RECORD_TABLES for path in files_on_disk(root, table))
        missing = _LEAST_BYTES + (root / CATALOG).stat().st_size + max(sizes, default=0) - file.tell()
        file.write(secrets.token_bytes(max(0, missing)))  # Zeros would take no space on a disk that compresses.


def release(root: Path) -> None:
    """Give the space back if the disk needs it."""
    if (root / SPARE_SPACE).exists() and is_nearly_full(root):
        (root / SPARE_SPACE).unlink(missing_ok=True)


def is_nearly_full(root: Path) -> bool:
    return shutil.disk_usage(root).free < _NEARLY_FULL_BYTES
