"""Seconds from a folder of Claude Code logs to its totals, against ccusage: a first read, and a second.

    npm install --prefix /tmp/ccusage ccusage@20.0.24
    LOUPE_CCUSAGE=/tmp/ccusage/node_modules/.bin/ccusage python -m tests.benchmarks.coding_agents [MEGABYTES]

Loupe's time is that of `loupe ingest` and `loupe summary`. ccusage stores nothing, so its two reads are the same.
It runs offline, and its home is the folder of synthetic logs. Both must give the generator's totals.
"""

import json
import os
import subprocess
import sys
from collections import Counter
from datetime import timedelta
from random import Random

from tests.benchmarks.harness import CACHE, empty_store, in_turn, loupe, seconds
from tests.support.agent_logs import START, ClaudeSession, write_session

MEGABYTES = 1000
_TOKENS = ("input_tokens", "output_tokens", "cache_read_tokens")


def write_logs(folder, megabytes):
    """Sessions of 5 to 40 turns, in 30 days. A row is about 2.5 kB, most of it cut from a pool of words."""
    rng, totals, size = Random(0), Counter(), 0
    words = ["".join(rng.choices("etaoinshrdlucm", k=rng.randint(2, 9))) for _ in range(5000)]
    pool = " ".join(rng.choices(words, k=2_000_000))

    def text(rng):
        start = rng.randrange(len(pool) - 50_000)
        return pool[start : start + min(40 + int(rng.lognormvariate(6.5, 1.3)), 50_000)]

    while size < megabytes * 10**6:
        session = ClaudeSession(rng, start=START + timedelta(days=rng.uniform(0, 30)), text=text)
        for _ in range(rng.randint(5, 40)):
            session.turn(calls=rng.randint(2, 18), subagent=rng.random() < 0.1)
        write_session(folder, session)
        size += sum((folder / name).stat().st_size for name in session.files)
        totals.update(session.totals)
    return totals


def logs_and_totals(megabytes):
    folder = CACHE / f"claude-code-{megabytes}"
    if not (path := folder / "totals.json").exists():
        print(f"Writing {folder}…", flush=True)
        path.write_text(json.dumps(write_logs(folder / ".claude", megabytes)))
    return folder / ".claude", json.loads(path.read_text())


def read_with_loupe(logs, store, totals):
    loupe("ingest", logs, "--store", store)
    summary = json.loads(loupe("summary", "--json", "--store", store))
    assert all(summary[key] == totals[key] for key in ("runs", "llm_calls", *_TOKENS)), summary


def read_with_ccusage(program, logs, totals):
    environment = {"PATH": os.environ["PATH"], "HOME": str(logs.parent), "CLAUDE_CONFIG_DIR": str(logs)}
    command = [program, "claude", "daily", "--offline", "--json"]
    found = json.loads(subprocess.run(command, check=True, capture_output=True, env=environment).stdout)["totals"]
    counts = (found["totalTokens"] - found["outputTokens"], found["outputTokens"], found["cacheReadTokens"])
    assert counts == tuple(totals[key] for key in _TOKENS), found


def main():
    megabytes = int(sys.argv[1]) if sys.argv[1:] else MEGABYTES
    logs, totals = logs_and_totals(megabytes)
    store = empty_store()
    measures = [
        lambda: seconds(read_with_loupe, logs, empty_store(), totals),
        lambda: seconds(read_with_loupe, logs, store, totals),
    ]
    if program := os.environ.get("LOUPE_CCUSAGE"):
        measures.append(lambda: seconds(read_with_ccusage, program, logs, totals))
    first, second, *theirs = in_turn(*measures)
    print(f"{megabytes:,} MB, {totals['runs']:,} turns, {totals['llm_calls']:,} model calls")
    for label, ours in (("first read", first), ("second read", second)):
        against = f"ccusage {theirs[0]:.2f} s: {ours / theirs[0]:.2f}× its time" if theirs else "set LOUPE_CCUSAGE"
        print(f"{label:<12} Loupe {ours:.2f} s, {against}")


if __name__ == "__main__":
    main()
