"""In a coding agent's folder only the logs are read. All credentials here are dummies."""

import json
from pathlib import Path
from random import Random

import pytest

from loupe_core import open_store
from loupe_core.ingestion.discovery import discover, is_skipped, visible_objects
from loupe_core.ingestion.found import Found
from loupe_core.ingestion.pipeline import prepare
from loupe_core.ingestion.watch import Watcher
from tests.support.agent_logs import ClaudeSession, CodexSession, write_session
from tests.support.browser import eventually
from tests.support.cli import loupe

SECRET = "dummy-secret-0000"
PRIVATE = {
    "claude": [
        *(".credentials.json", "settings.json", "history.jsonl", "todos/list.json", "shell-snapshots/zsh.sh"),
        *(
            "plugins/cache/sample.jsonl",
            "projects/-work-shop/sessions-index.json",
            "projects/-work-shop/memory/n.jsonl",
        ),
        *("projects/-work-shop/s/tool-results/big.json", "projects/-work-shop/s/subagents/agent-a.meta.json"),
    ],
    "codex": ["auth.json", "config.toml", "history.jsonl", "log/codex-tui.log", "sessions/2026/notes.json"],
}


def put(path, text=f'{{"token": "{SECRET}"}}\n'):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def homes(parent, name=".{}"):
    """The two folders, and the logs in them."""
    folders, logs = [], set()
    for agent, session in (("claude", ClaudeSession(Random(1))), ("codex", CodexSession(Random(2)))):
        session.turn()
        folders.append(folder := write_session(parent / name.format(agent), session))
        logs |= {str(folder / path) for path in session.files}
        for path in PRIVATE[agent]:
            put(folder / path)
    return folders, logs


def listed(*roots):
    return {found.path for found in discover(roots).files}


def test_nothing_of_the_rest_is_stored_named_or_quoted(tmp_path):
    folders, logs = homes(tmp_path)
    store = tmp_path / "store"
    results = [loupe(*command, "--store", store) for command in (["ingest", *folders], ["sources", "--skipped"])]
    assert [result.status for result in results] == [0, 0]
    assert {source["path"] for source in loupe("sources", "--json", "--store", store).json} == logs
    seen = "".join(result.out + result.err for result in results).encode()
    seen += b"".join(path.read_bytes() for path in store.rglob("*") if path.is_file())
    names = [Path(path).name for paths in PRIVATE.values() for path in paths]
    assert not [word for word in (SECRET, *names) if word.encode() in seen]


@pytest.mark.parametrize("name", [".{}", "copy-of-{}"])
def test_every_way_to_name_the_folders_gives_only_the_logs(tmp_path, name):
    folders, logs = homes(tmp_path, name)
    assert listed(*folders) == logs
    assert listed(*(path for folder in folders for path in folder.iterdir())) == logs
    assert listed(tmp_path) == (set() if name.startswith(".") else logs)
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    objects = [Found(f"s3://team{path}", 1, 1) for path in files]
    in_bucket = [found.path for folder in folders for found in visible_objects(f"s3://team{folder}", objects)]
    assert {path.removeprefix("s3://team") for path in in_bucket} == logs
    for folder in folders:  # As the watcher asks about each changed file.
        changed = [path for path in files if path.is_relative_to(folder) and not is_skipped(path, folder)]
        assert listed(*changed) == {log for log in logs if log.startswith(str(folder))}


def test_other_folders_are_read_whole(tmp_path):
    (claude, _), _ = homes(tmp_path)
    put(tmp_path / ".claude.json")
    paths = ["projects/app/spans.json", "sessions/spans.json", "auth.json", "history.jsonl"]
    assert {str(put(tmp_path / path)) for path in paths} == listed(tmp_path)
    own = put(claude / "worktrees" / "fix" / "traces" / "spans.json")
    assert listed(own.parent) == {str(own)}


def test_the_watcher_follows_a_log_and_leaves_the_rest(tmp_path):
    (claude, _), _ = homes(tmp_path)
    store, session = prepare(tmp_path / "store"), ClaudeSession(Random(3))
    with Watcher([claude], store):
        for runs in (2, 3):
            put(claude / "settings.json", json.dumps({"token": SECRET, "runs": runs}))
            session.turn()
            write_session(claude, session)
            eventually(lambda runs=runs: open_store(store.root).runs().collect().height == runs)
    assert [Path(source.path).suffix for source in store.sources()] == [".jsonl"] * 2
    assert not store.skipped_sources()
