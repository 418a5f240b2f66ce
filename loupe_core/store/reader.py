"""Reading a store. Readers take no lock. They use one snapshot, and take a new one if one of its files was deleted."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from os import PathLike
from pathlib import Path
from typing import NamedTuple, TypeVar

import polars as pl

from loupe_core.errors import LoupeError
from loupe_core.schema.settings import Settings, load_settings
from loupe_core.schema.sums import Subject
from loupe_core.schema.tables import TABLES
from loupe_core.store import catalog, ledger
from loupe_core.store.files import HOW_TO_REPAIR, Damaged, File, is_intact, scan
from loupe_core.store.location import PRICES, SETTINGS, default_store

T = TypeVar("T")

# What a query may raise when a file is missing or damaged.
READ_ERRORS = (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException)


class Rows(NamedTuple):
    runs: pl.LazyFrame
    steps: pl.LazyFrame
    spans: pl.LazyFrame


@dataclass(frozen=True)
class Store:
    root: Path
    config: Path | None = None  # A settings file to use in place of the store's own.

    @classmethod
    def at(cls, path: str | PathLike[str] | None, *, config: str | PathLike[str] | None = None) -> "Store":
        folder = Path(path or default_store())
        if folder.parts[:1] in (("s3:",), ("gs:",), ("az:",)):
            raise LoupeError("A store cannot be in a bucket. Name a folder on a local disk.")
        return cls(folder.expanduser().resolve(), Path(config).absolute() if config else None)

    def snapshot(self) -> "Snapshot":
        with catalog.connect(self.root) as db:
            db.execute("BEGIN")
            catalog.check(self.root, db)
            files = catalog.live_files(db)
        parts, records = (tuple(file for file in files if file.is_part == wanted) for wanted in (True, False))
        return Snapshot(self, parts, records, tuple(file for file in records if "scores" in file.tables))

    def format_version(self) -> int:
        with catalog.connect(self.root) as db:
            return catalog.format_version(db)

    def read(self, query: "Callable[[Snapshot], T]") -> T:
        """Run `query`, which must collect its frames, on the current snapshot."""
        while True:
            snapshot = self.snapshot()
            try:
                return query(snapshot)
            except READ_ERRORS as error:
                if not snapshot.is_outdated(error):
                    snapshot.check()
                    raise

    @contextmanager
    def naming_damage(self) -> Iterator[None]:
        """For writers: turn a read error into a message that names the damaged or missing file."""
        try:
            yield
        except (FileNotFoundError, pl.exceptions.PolarsError, pl.exceptions.PanicException):
            self.snapshot().check()
            raise

    def revision(self) -> str:
        with catalog.connect(self.root) as db:
            return catalog.revision(db)

    def sources(self, *, with_problems: bool = False) -> list[ledger.Source]:
        with catalog.connect(self.root) as db:
            return ledger.with_problems(db) if with_problems else ledger.traces_and_refusals(db)

    def skipped_sources(self) -> list[ledger.Source]:
        with catalog.connect(self.root) as db:
            return ledger.skipped(db)

    def missing_input(self) -> ledger.MissingInput:
        with catalog.connect(self.root) as db:
            return ledger.missing_input(db)

    def sources_with_notes(self) -> list[ledger.Source]:
        with catalog.connect(self.root) as db:
            return ledger.with_notes(db)

    def source(self, path: Path) -> ledger.Source | None:
        with catalog.connect(self.root) as db:
            return ledger.known(db, [str(path)]).get(str(path))

    def price_file(self) -> Path | None:
        path = self.root / PRICES
        return path if path.exists() else None

    def settings_file(self) -> Path:
        """Where the settings are, or would be."""
        return self.config or self.root / SETTINGS

    def settings(self) -> Settings:
        """As the file has them now. A file that the user named must exist."""
        return load_settings(self.settings_file() if self.config or self.settings_file().exists() else None)

    def run_id(self, prefix: str) -> str:
        """The id of the run that `prefix` names."""
        with catalog.connect(self.root) as db:
            found = catalog.runs_named(db, prefix, limit=2) or catalog.runs_named(db, prefix.lower(), limit=2)
        if not found or not prefix:
            raise LoupeError(f"No run's id begins with {prefix!r}. `loupe runs` lists them.")
        if len(found) > 1 and found[0] != prefix:
            raise LoupeError(f"Several runs begin with {prefix!r}, such as {' and '.join(found)}. Give more of the id.")
        return found[0]


@dataclass(frozen=True)
class Snapshot:
    """The files that were live at one moment."""

    store: Store
    parts: tuple[File, ...] = field(repr=False)
    record_files: tuple[File, ...] = field(repr=False, compare=False)
    score_files: tuple[File, ...] = field(default=(), repr=False)  # Those record files that reports read.

    @property
    def files(self) -> tuple[File, ...]:
        return self.parts + self.record_files

    def runs(self, since: datetime | None = None, until: datetime | None = None) -> pl.LazyFrame:
        return self._started("runs", since, until)

    def steps(self, since: datetime | None = None, until: datetime | None = None) -> pl.LazyFrame:
        return self._started("steps", since, until)

    @property
    def has_sums(self) -> bool:
        """A read-only store of format 1 has none."""
        return all("sums" in part.tables for part in self.parts)

    def sums(self, subject: Subject, since: datetime | None = None, until: datetime | None = None) -> pl.LazyFrame:
        """The bounds must be whole quarter-hours."""
        rows = self._started("sums", since, until).filter(subject=subject.name)
        return rows.select("run_started_at", "agent", **subject.stored_names)

    def run_sums(self) -> pl.LazyFrame:
        return scan(self.store.root, "run_sums", self.parts)

    def within(self, since: datetime | None, until: datetime | None) -> "Snapshot":
        """Only the parts of the UTC days that the period touches."""
        last = until and until - timedelta(microseconds=1)
        first_day, last_day = (time and time.astimezone(UTC).date().isoformat() for time in (since, last))
        parts = tuple(part for part in self.parts if (first_day or "") <= str(part.day) <= (last_day or "9"))
        return Snapshot(self.store, parts, ())

    def spans(self) -> pl.LazyFrame:
        return scan(self.store.root, "spans", self.record_files)

    def scores(self) -> pl.LazyFrame:
        """As they were read. Reports use `store.scores.current_scores`."""
        return scan(self.store.root, "scores", self.score_files)

    def of_runs(self, run_ids: Iterable[str]) -> Rows:
        """The rows of a few runs. It reads only the files that hold them now, which may be newer than this snapshot."""
        ids = list(run_ids)
        with catalog.connect(self.store.root) as db:
            files = list(catalog.files_of(db, ids))

        def rows(table: str) -> pl.LazyFrame:
            return scan(self.store.root, table, files).filter(pl.col(TABLES[table].run_key).is_in(ids))

        return Rows(*map(rows, Rows._fields))

    def paths(self, table: str) -> list[Path]:
        return [self.store.root / table / file.name for file in self.files if table in file.tables]

    def is_outdated(self, error: BaseException) -> bool:
        """Whether `error` may be caused by a writer that deleted a file after this snapshot was taken."""
        return isinstance(error, OSError) and self.store.snapshot().files != self.files

    def check(self) -> None:
        """Raise Damaged for the first file that is still live and cannot be read."""
        for file in self.files:
            for path in file.paths(self.store.root):
                if not is_intact(path) and file in self.store.snapshot().files:
                    raise Damaged(f"{path} is {'damaged' if path.exists() else 'missing'}. {HOW_TO_REPAIR}")

    def _started(self, table: str, since: datetime | None, until: datetime | None) -> pl.LazyFrame:
        column = str(TABLES[table].run_start)
        frame = scan(self.store.root, table, self.within(since, until).parts)
        # A bound at midnight UTC needs no filter: choosing the files has applied it.
        if since and not _is_midnight(since):
            frame = frame.filter(pl.col(column) >= since)
        if until and not _is_midnight(until):
            frame = frame.filter(pl.col(column) < until)
        return frame


def _is_midnight(moment: datetime) -> bool:
    return moment.timestamp() % 86_400 == 0
