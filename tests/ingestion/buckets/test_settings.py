"""How the environment becomes a file system's arguments. No request is made."""

from datetime import timedelta

import pytest

from loupe_core.errors import LoupeError
from loupe_core.ingestion.buckets.connection import connected, settings
from tests.support.buckets import isolate


def test_s3_prefers_its_own_endpoint_and_leaves_credentials_to_the_sdk():
    found = settings(
        "s3",
        {
            "AWS_ENDPOINT_URL": "http://127.0.0.1:1",
            "AWS_ENDPOINT_URL_S3": "http://127.0.0.1:2",
            "AWS_REGION": "",
            "AWS_DEFAULT_REGION": "eu-west-1",
            "AWS_SECRET_ACCESS_KEY": "dummy",
        },
    )
    assert (found["endpoint_override"], found["region"]) == ("http://127.0.0.1:2", "eu-west-1")
    assert "dummy" not in found.values()


@pytest.mark.parametrize("host", ["127.0.0.1:4443", "http://127.0.0.1:4443/"])
def test_google_sends_no_credentials_to_an_emulator(host):
    usual = {"retry_time_limit": timedelta(seconds=10)}
    assert settings("gs", {}) == usual
    emulated = {"scheme": "http", "endpoint_override": "127.0.0.1:4443", "anonymous": True}
    assert settings("gs", {"STORAGE_EMULATOR_HOST": host}) == usual | emulated


def endpoints(scheme, blob, dfs):
    schemes = {"blob_storage_scheme": scheme, "dfs_storage_scheme": scheme} if scheme else {}
    return {"blob_storage_authority": blob, "dfs_storage_authority": dfs, **schemes}


@pytest.mark.parametrize(
    "connection, expected",
    [
        (
            "DefaultEndpointsProtocol=https;AccountName=acme;AccountKey=a2V5==;EndpointSuffix=azure.example",
            {"account_key": "a2V5==", **endpoints(None, ".blob.azure.example", ".dfs.azure.example")},
        ),
        (
            "BlobEndpoint=https://acme.blob.azure.example/;SharedAccessSignature=sv=1&sig=x",
            {"sas_token": "?sv=1&sig=x", **endpoints("https", ".blob.azure.example", ".dfs.azure.example")},
        ),
        (
            "AccountName=acme;AccountKey=a2V5;BlobEndpoint=http://127.0.0.1:10000/acme;",
            {"account_key": "a2V5", **endpoints("http", "127.0.0.1:10000", "127.0.0.1:10000")},
        ),
    ],
)
def test_azure_connection_strings(connection, expected):
    assert settings("az", {"AZURE_STORAGE_CONNECTION_STRING": connection}) == {"account_name": "acme", **expected}


def test_azure_needs_an_account():
    variables = {"AZURE_STORAGE_ACCOUNT": "acme", "AZURE_STORAGE_KEY": "a2V5"}
    assert settings("az", variables) == {"account_name": "acme", "account_key": "a2V5"}
    with pytest.raises(LoupeError, match="set AZURE_STORAGE_ACCOUNT"):
        settings("az", {})


def test_pyarrow_accepts_the_google_settings(monkeypatch):
    isolate(monkeypatch, STORAGE_EMULATOR_HOST="127.0.0.1:1")
    with connected("gs://traces/prod") as (file_system, path):
        assert (file_system.type_name, path) == ("gcs", "traces/prod")
