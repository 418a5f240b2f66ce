"""az:// against Microsoft's emulator. Run it with `make test-azurite`."""

import base64
import os
import socket
import subprocess

import pytest

from loupe_core import ingest
from loupe_core.ingestion.buckets import polling
from loupe_core.ingestion.buckets.connection import connected
from loupe_core.store import Store
from tests.support.browser import eventually, free_port
from tests.support.buckets import isolate
from tests.support.cli import loupe
from tests.support.records import jsonl
from tests.support.storage import clean_content, runs
from tests.support.stores import content

KEY, WRONG_KEY = (base64.b64encode(text).decode() for text in (b"dummy", b"wrong"))


def use_azurite(monkeypatch, port, key=KEY):
    connection = f"AccountName=loupe;AccountKey={key};BlobEndpoint=http://127.0.0.1:{port}/loupe"
    isolate(monkeypatch, AZURE_STORAGE_CONNECTION_STRING=connection)


@pytest.fixture(scope="module")
def port():
    port = free_port()
    flags = ["--disableTelemetry", "--inMemoryPersistence", "--skipApiVersionCheck", "--silent"]
    command = [
        os.environ.get("LOUPE_AZURITE", "azurite-blob"),
        "--blobHost",
        "127.0.0.1",
        "--blobPort",
        str(port),
        *flags,
    ]

    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(command, env=os.environ | {"AZURITE_ACCOUNTS": f"loupe:{KEY}"}) as server:
        try:
            eventually(is_listening)
            yield port
        finally:
            server.kill()


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


def put(address, text):
    with connected(address) as (file_system, path):
        file_system.create_dir(path.partition("/")[0])
        with file_system.open_output_stream(path) as file:
            file.write(text.encode())


def test_new_and_replaced_blobs_are_read_once(port, store, monkeypatch):
    use_azurite(monkeypatch, port)
    for day in range(1, 10):
        put(f"az://traces/prod/2026-11-0{day}/größe 1.jsonl", jsonl(*runs(day)))
    assert ingest("az://traces/prod/", store).files == 9
    assert ingest("az://traces", store).files == 0
    put("az://traces/prod/2026-11-09/größe 1.jsonl", jsonl(*runs(9, 10)))
    assert ingest("az://traces/prod/2026-11-09/größe 1.jsonl", store).spans == 3
    assert content(store) == clean_content(*runs(*range(1, 11)))
    assert not Store.at(store).sources(with_problems=True)

    monkeypatch.setattr(polling, "_PAGE", 1)
    poller = polling.Poller("az://traces")
    assert [len(poller.poll(now).files) for now in (0, 1)] == [9, 2]


def test_messages(port, store, monkeypatch):
    def message(address):
        result = loupe("ingest", address, "--store", store)
        assert (result.status, result.err.count("\n")) == (2, 1)
        return result.err

    use_azurite(monkeypatch, port)
    put("az://other/a.jsonl", "{}")
    assert "There is no bucket az://missing." in message("az://missing/prod")
    assert "There is no object or folder" in message("az://other/typo")
    use_azurite(monkeypatch, port, WRONG_KEY)
    assert "access is denied" in message("az://other")
    use_azurite(monkeypatch, free_port())
    assert "the storage service is not available" in message("az://other")
