"""`loupe replay` against a real model: SmolLM2-135M-Instruct under `transformers serve`, on loopback.

`make test-model_server` runs it. Set LOUPE_TRANSFORMERS to the `transformers` command of an environment that has
`torch` and `transformers[serving]`. The server downloads the model (270 MB) from Hugging Face.
"""

import os
import socket
import subprocess
from contextlib import suppress

import openai
import pytest

from loupe_core import sdk
from tests.support.browser import eventually, free_port
from tests.support.cli import loupe

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
COUNTRIES = ("France", "Japan", "Kenya", "Peru", "Norway", "Canada")


@pytest.fixture
def base_url():
    port = free_port()
    command = [
        os.environ.get("LOUPE_TRANSFORMERS", "transformers"),
        "serve",
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
    ]

    def is_listening():
        assert server.poll() is None, "the server stopped"
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    with subprocess.Popen(command, env=os.environ | {"HF_HUB_DISABLE_TELEMETRY": "1", "DO_NOT_TRACK": "1"}) as server:
        try:
            eventually(is_listening, seconds=300)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.terminate()


def test_recorded_calls_are_replayed_with_their_settings(base_url, tmp_path, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with sdk.wrap_openai(openai.OpenAI(base_url=base_url, api_key="none")) as client:
        for country in COUNTRIES:
            with sdk.run("geographer", out=tmp_path / "runs.jsonl"):
                question = [{"role": "user", "content": f"What is the capital of {country}?"}]
                client.chat.completions.create(model=MODEL, messages=question, temperature=0, max_tokens=12)
    assert loupe("ingest", tmp_path / "runs.jsonl").status == 0

    command = "replay", "--model", MODEL, "--base-url", base_url, "--sample", 6, "--control", "--yes"
    found = loupe(*command, "--concurrency", 1, "--json").json

    assert (found["calls"], found["sent"], found["failed"], found["cost_usd"]) == (6, 12, 0, None)
    assert found["quality"] != "worse"
    assert found["metrics"]["score:empty"]["candidate"] == 0
    # With the same temperature and token limit, the model writes as many tokens as it did before.
    assert found["metrics"]["tokens_per_run"]["change"] == 0
    again = loupe(*command)
    assert "nothing is sent" in again.err
    print(again.out)
