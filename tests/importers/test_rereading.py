"""Reading a stored payload again gives what reading its source file gives."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from loupe_core.importers import format_versions
from loupe_core.importers.registry import FORMATS
from loupe_core.importers.rereading import read_again
from loupe_core.ingestion.migrations import migrate
from loupe_core.schema.tables import PAYLOADS, SPANS, span_frame
from loupe_core.store import Store
from tests.support.trace_files import FILES, TRACE, lines, observation, read, step, table

ROOT = Path(__file__).parents[2]
FROM_OUTSIDE = ("format", "record", "run_id", "span_id", "parent_id", "source", *PAYLOADS)
WITHOUT_TRACE_ID = {key: cell for key, cell in observation().items() if key != "traceId"}
MORE_FILES = {
    "empty-cells.csv": table([observation(endTime="\\N", model="NULL", usageDetails="", **{"usage.input": 5})]),
    "nested.json": json.dumps({"id": "t", "name": "bot", "observations": [WITHOUT_TRACE_ID]}),
    f"trace-{TRACE}.json": json.dumps(
        [WITHOUT_TRACE_ID | {"id": f"row{n}", "name": f"work (row{n})", "depth": n} for n in (0, 1)]
    ),
}


def stored(data, name):
    spans, _ = read(data, name)
    return span_frame(spans, sources=[name] * len(spans), versions=format_versions())


def as_an_old_importer_left(rows):
    """Every value that comes from the payload is missing."""
    missing = (pl.lit(None, dtype).alias(name) for name, dtype in SPANS.items() if name not in FROM_OUTSIDE)
    return rows.with_columns(missing).with_columns(importer_version=pl.lit(1, pl.Int32))


@pytest.mark.parametrize(("name", "data"), (FILES | MORE_FILES).items(), ids=[*FILES, *MORE_FILES])
def test_every_container(name, data):
    rows = stored(data, name)
    assert rows.height
    assert_frame_equal(read_again(as_an_old_importer_left(rows))["spans"], rows)


@pytest.mark.parametrize("folder", ["samples", "tests/fixtures/otlp", "../shared/cases"])
def test_every_example(folder):
    if not (paths := sorted(filter(Path.is_file, (ROOT / folder).rglob("*")))):
        pytest.skip(f"{folder} is absent")
    spans = [span for path in paths for span in read(path.read_bytes(), path.name)[0]]
    spans = [span for span in spans if FORMATS[span.format].splittable]  # The others make one span of several rows.
    rows = span_frame(spans, sources=["a"] * len(spans), versions=format_versions())
    assert_frame_equal(read_again(as_an_old_importer_left(rows))["spans"], rows)


@pytest.mark.parametrize("payload", [None, "[oops", "{}", json.dumps(step(started_at="1970-01-01T00:00:00Z"))])
def test_a_row_without_a_readable_payload_stays_as_it_is(payload):
    good, bad = stored(lines([step(0), step(1, input_tokens=7)]), "a.jsonl").iter_slices(1)
    bad = bad.with_columns(payload=pl.lit(payload, pl.String), importer_version=pl.lit(1, pl.Int32))
    assert_frame_equal(read_again(pl.concat([bad, as_an_old_importer_left(good)]))["spans"], pl.concat([good, bad]))


def test_the_migration_reads_every_payload_again(tmp_path):
    old = Store.at(shutil.copytree(ROOT / "tests/fixtures/store-v1-no-content", tmp_path / "old"))
    migrate(old)
    versions = old.snapshot().spans().select(pl.col("payload").is_not_null(), "importer_version").collect()
    assert set(versions.rows()) == {(True, format_versions()["otlp"]), (False, 1)}
