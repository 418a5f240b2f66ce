import pytest

from loupe_core import ingest
from tests.support.records import write
from tests.support.storage import runs


@pytest.fixture
def store(tmp_path):
    """Runs r1 and r2 from `traces/a.jsonl`, and r3 from `traces/b.jsonl`, in a span file each."""
    ingest(write(tmp_path / "traces" / "a.jsonl", *runs(1, 2)), tmp_path / "store")
    ingest(write(tmp_path / "traces" / "b.jsonl", *runs(3)), tmp_path / "store")
    return tmp_path / "store"
