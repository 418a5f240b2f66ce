"""The examples of `docs/recording.md`, run as they are written."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from loupe_core import open_store
from loupe_core.store import Store
from tests.support.browser import eventually, serve
from tests.support.cli import loupe
from tests.support.loopback import json_reply, scripted_server
from tests.support.model_replies import CHAT

ROOT = Path(__file__).parents[1]


def follow(heading, **environment):
    """Run the shell and Python blocks of one section, in the current folder. Returns what the last command printed."""
    text = (ROOT / "docs" / "recording.md").read_text(encoding="utf-8")
    section = text.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    printed = ""
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", section, re.DOTALL):
        if language == "python":
            subprocess.run([sys.executable, "-c", code], env=os.environ | environment, check=True)
            continue
        for line in code.splitlines():
            match shlex.split(line):
                case ["export", setting]:
                    name, value = setting.split("=")
                    environment[name] = value.replace("http://127.0.0.1:8501", environment["LOUPE_URL"])
                case ["loupe", *arguments, ">", file]:
                    Path(file).write_text(loupe(*arguments).out, encoding="utf-8")
                case [_loupe, *arguments]:
                    result = loupe(*arguments)
                    assert result.status == 0, result.err
                    printed = result.out
    return printed


def test_the_recorder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with scripted_server(json_reply(CHAT)) as server:
        assert "weather-bot" in follow("The recorder", OPENAI_BASE_URL=server.url, OPENAI_API_KEY="test")
    loupe("ingest", "traces")
    runs = open_store(os.environ["LOUPE_STORE"]).runs().sort("started_at").collect()
    assert runs.select("agent", "outcome", "llm_calls", "tool_calls", "total_input_tokens").rows() == [
        ("weather-bot", "ok", 1, 1, 100),
        ("by-hand", "ok", 1, 0, 1200),
        ("threaded", "ok", 0, 2, 0),
    ]


def test_the_receiver(tmp_path):
    with serve("--store", tmp_path) as url:
        follow("The receiver", LOUPE_URL=url)
        agents = eventually(lambda: Store(tmp_path).read(lambda snapshot: list(snapshot.runs().collect()["agent"])))
    assert agents == ["hello-otel"]


def test_files(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "samples", tmp_path / "samples")
    monkeypatch.chdir(tmp_path)
    assert "30-steps.jsonl" in follow("Files")
