import gc
import os
import shutil
from datetime import UTC, datetime

import pytest
from filelock import FileLock
from hypothesis import settings

from loupe_core import ingest

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# Workers take whole files in order. With the slow ones first, the workers end together.
_SLOW_FIRST = ("browser/", "store/", "replay/", "test_shared_cases.py", "assemble/", "ingestion/", "analysis/", "cli/")
_MEMORY_FOLDER = "/dev/shm"
_TEMPORARY_BYTES = 4 << 30


def pytest_configure():
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # The arrays are small, and idle threads spin.
    # A store syncs each file that it writes. In memory that takes no time, and a killed process leaves the same files.
    if os.path.ismount(_MEMORY_FOLDER):
        folder = os.statvfs(_MEMORY_FOLDER)
        if shutil.disk_usage(_MEMORY_FOLDER).free > _TEMPORARY_BYTES and not folder.f_flag & os.ST_NOEXEC:
            os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", _MEMORY_FOLDER)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Imports make a million objects that live to the end. Keep the garbage collector from visiting them."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(50_000)
        gc.enable()


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: [not item.nodeid.startswith(f"tests/{start}") for start in _SLOW_FIRST])


@pytest.fixture(autouse=True)
def _no_real_store(tmp_path, monkeypatch):
    monkeypatch.setenv("LOUPE_STORE", str(tmp_path / "default-store"))
    monkeypatch.delenv("LOUPE_TOKEN", raising=False)


@pytest.fixture(scope="session")
def demo_store(tmp_path_factory):
    """A store of the demo's traces for October and November 2026. Tests must not change it."""
    from loupe_core.demo import write_demo

    own = tmp_path_factory.getbasetemp()
    folder = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "demo"  # All workers share one.
    with FileLock(folder.with_suffix(".lock")):
        if not (folder / "ready").exists():
            (folder / "traces").mkdir(parents=True)
            write_demo(folder / "traces", now=datetime(2026, 12, 15, tzinfo=UTC))
            assert not ingest(folder / "traces", folder / "store").problems
            (folder / "ready").touch()
    return folder / "store"
