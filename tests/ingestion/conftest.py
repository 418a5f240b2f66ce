import pytest

from loupe_core.ingestion import planning


@pytest.fixture
def small_pieces(monkeypatch):
    """A file of 100 kB is then read as one of a gigabyte would be: in pieces, and over several rounds."""
    monkeypatch.setattr(planning, "PIECE_BYTES", 2000)
    monkeypatch.setattr(planning, "FILE_COST_BYTES", 100)


@pytest.fixture
def traces(tmp_path):
    (tmp_path / "traces").mkdir()
    return tmp_path / "traces"


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"
