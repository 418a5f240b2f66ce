import pytest

from tests.support.buckets import s3_server, use_s3


@pytest.fixture(scope="session")
def s3():
    with s3_server() as server:
        yield server


@pytest.fixture
def bucket(s3, monkeypatch):
    use_s3(monkeypatch, s3.url)
    return s3.new_bucket()
