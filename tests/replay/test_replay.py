"""`loupe replay` against a mock of a provider."""

import io
import json
import signal
import subprocess
import sys
import threading
import time
from datetime import UTC, datetime, timedelta

import pytest

from loupe_core import open_store
from loupe_core.analysis.replay.stored import list_replays
from loupe_core.analysis.selection import select
from loupe_core.store import Store
from tests.support.cli import COMMAND, loupe
from tests.support.loopback import json_reply, scripted_server
from tests.support.records import START, llm, run, write
from tests.support.replays import CALL_USD, MODEL, answer, faithful, number_of, recorded_runs, without_tools


@pytest.fixture(autouse=True)
def recorded(tmp_path, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    loupe("ingest", write(tmp_path / "runs.jsonl", *recorded_runs(30)))


def arguments(server, *options, model=MODEL):
    return "replay", "--where", "agent=bot", "--model", model, "--base-url", server.url, *options


def replay(server, *options, **named):
    return loupe(*arguments(server, "--yes", "--json", *options, **named))


def test_a_faithful_model_passes_and_is_stored_apart_and_never_asked_twice():
    with scripted_server(faithful) as server:
        first, again = (replay(server, "--sample", 100, "--fail-on-regression") for _ in range(2))

    found = first.json
    assert (first.status, found["verdict"], found["calls"], found["sent"], found["failed"]) == (0, "better", 60, 60, 0)
    assert [found["metrics"][f"score:{name}"]["candidate"] for name in ("same_action", "same_arguments", "valid")] == [
        1
    ] * 3
    assert found["metrics"]["latency_p50"]["verdict"] == "inconclusive"
    assert found["cost_usd"] == pytest.approx(60 * CALL_USD)
    # The recorded model costs five times as much, and half of the recorded input was cached.
    assert found["recorded_month_usd"] == pytest.approx(30 * 60 * (500 * 2 + 500 * 0.5 + 100 * 8) / 1e6)
    assert found["month_usd"] == pytest.approx(found["recorded_month_usd"] / 5)
    assert (len(server.requests), again.json["sent"], again.json["metrics"]) == (60, 0, found["metrics"])
    assert {(one.json()["temperature"], one.json()["max_tokens"]) for one in server.requests} == {(0.2, 4096)}
    assert any("got one of 4,096 tokens" in note for note in found["notes"])
    assert loupe("summary", "--json").json["cost_by_agent"]["loupe-replay"] == pytest.approx(60 * CALL_USD)

    [listed] = list_replays(select(Store.at(None).snapshot()))
    assert (listed.model, listed.agents, listed.calls) == (MODEL, ["bot"], 60)

    loupe("prune", "--where", "user=u-0", "--yes")
    assert open_store().runs("agent=loupe-replay").collect().height == 58


def test_a_replay_moves_no_figure_of_production(tmp_path):
    today = datetime.now(UTC)
    loupe("ingest", write(tmp_path / "today.jsonl", *recorded_runs(2, prefix="today", at=today)))

    def production():
        summary, costs = (loupe(command, "--json").json for command in ("summary", "costs"))
        figures = [costs["cost_per_run_usd"], costs["projected_usd"] - costs["cost_usd"], costs["runs"]]
        return figures, summary["run_seconds"], loupe("failures", "--json").json

    figures, *others = production()
    with scripted_server(lambda one: json_reply({}, 400) if number_of(one) < 9 else faithful(one)) as server:
        assert replay(server, "--sample", 10).json["failed"]
    assert production() == (pytest.approx(figures, rel=0.05), *others)


def test_a_model_that_drops_tool_calls_fails_the_gate():
    with scripted_server(without_tools) as server:
        result = loupe(*arguments(server, "--yes", "--markdown", "--fail-on-regression"))
    assert result.status == 1
    assert (
        "**Worse: Answers are worse (same_action 100.0% → 50.0%, uses_tools 50.0% → 0.0%), though 80% cheaper.**"
        in result.out
    )


def test_dropped_tool_calls_are_found_where_they_are_rare(tmp_path):
    def answers_only(number):
        *_, step = (one for one in next(recorded_runs(1)) if one.get("kind") == "llm")
        return run(f"a{number}", llm(input=step["input"], output=step["output"]))

    loupe("ingest", write(tmp_path / "more.jsonl", *map(answers_only, range(90))))
    with scripted_server(without_tools) as server:
        metrics = replay(server, "--sample", 150).json["metrics"]
    assert [metrics[f"score:{name}"]["verdict"] for name in ("same_action", "uses_tools")] == ["inconclusive", "worse"]


def test_calls_of_tools_with_no_recorded_definition_neither_condemn_a_model_nor_pass_it(tmp_path):
    runs = [[one | {"input": one["input"] | {"tools": None}} if one.get("kind") == "llm" else one for one in records]
            for records in recorded_runs(4, prefix="bare", tags=["bare"])]  # fmt: skip
    loupe("ingest", write(tmp_path / "more.jsonl", *runs))
    with scripted_server(without_tools) as server:
        result = replay(server, "--where", "tag=bare", "--fail-on-regression")
    assert (result.status, result.json["left_out"]) == (2, {"no_tool_definitions": 4})
    assert "no tool call was tested" in result.err


@pytest.mark.parametrize(
    ("fault", "options", "reason"),
    [
        (None, ("--max-usd", 0.009), "--max-usd was reached"),
        (json_reply({}, 503, **{"Retry-After": "0"}), (), "some requests got no answer"),
        (None, ("--judge-model", "gpt-4o"), "a judge gave no usable score"),
        (None, ("--metric", "latency_p50"), "none of its metrics"),
    ],
)
def test_a_gate_does_not_pass_what_it_did_not_test(fault, options, reason):
    def model(request):
        if request.json()["model"] != MODEL:
            return answer({"content": "Hard to say."})
        return fault if fault and len(request.json()["messages"]) == 1 else faithful(request)

    with scripted_server(model) as server:
        result = replay(server, "--sample", 6, "--fail-on-regression", *options)
    assert result.status == 2
    assert f"The gate cannot pass: {reason}" in result.err


def test_the_control_has_its_recorded_name_and_its_refusals_do_not_favour_the_candidate(tmp_path):
    (tmp_path / "loupe.toml").write_text('[aliases.model]\n"gpt-4.1" = "big"')
    with scripted_server(lambda one: faithful(one) if one.json()["model"] == MODEL else json_reply({}, 400)) as server:
        result = replay(server, "--sample", 3, "--control", "--config", tmp_path / "loupe.toml")
    assert {one.json()["model"] for one in server.requests} == {MODEL, "gpt-4.1"}
    assert (result.status, "serves the recorded model" in result.err) == (2, True)


def test_a_control_that_disagrees_as_often_clears_the_candidate():
    with scripted_server(without_tools) as server:
        found = replay(server, "--control").json
    assert sorted({one.json()["model"] for one in server.requests}) == ["gpt-4.1", MODEL]
    agreement = found["metrics"]["score:same_action"]
    assert (agreement["baseline"], agreement["candidate"], found["sent"]) == (0.5, 0.5, 120)
    assert found["quality"] != "worse"


def test_the_sample_is_seeded_and_spread_and_leaves_out_what_cannot_be_sent(tmp_path):
    cut = llm(input={"messages": [{"role": "user", "content": "Hi [truncated]"}]}, output={"content": "Hi"})
    lost = llm(input={"messages": [{"role": "tool", "tool_call_id": "c", "content": "5"}]}, output={"content": "Hi"})
    loupe("ingest", write(tmp_path / "more.jsonl", run("bare", llm()), run("cut", cut), run("lost", lost)))

    def drawn(*options):
        with scripted_server(faithful) as server:
            found = replay(server, *options).json
        return sorted((number_of(one), len(one.json()["messages"])) for one in server.requests), found["left_out"]

    calls, _ = drawn("--sample", 20)
    assert len({number for number, _ in calls}) == 20
    assert sorted(length for _, length in calls) == [1] * 10 + [3] * 10
    assert drawn("--sample", 20)[0] == calls != drawn("--sample", 20, "--seed", 1)[0]
    assert drawn("--sample", 70)[1] == {"no_content": 1, "cut_off": 2}


def test_new_traces_do_not_change_the_sample_of_a_replay(tmp_path):
    with scripted_server(faithful) as server:
        replay(server, "--sample", 10)
        loupe("ingest", write(tmp_path / "more.jsonl", *recorded_runs(30, prefix="new", at=START + timedelta(days=1))))
        assert replay(server, "--sample", 12).json["sent"] == 2


def test_it_asks_first(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("n\n"))
    with scripted_server(faithful) as server:
        result = loupe(*arguments(server, "--sample", 10))
    assert (result.status, server.requests) == (2, [])
    assert all(part in result.err for part in (server.url, "10 calls", "about $0.0056"))


def test_a_rate_limit_is_waited_out():
    times = []

    def limited(request):
        times.append(time.monotonic())
        return json_reply({}, 429, **{"Retry-After": "0.3"}) if len(times) == 1 else faithful(request)

    with scripted_server(limited) as server:
        found = replay(server, "--sample", 3, "--concurrency", 1).json
    assert (found["sent"], found["failed"], len(times)) == (3, 0, 4)
    assert times[1] - times[0] >= 0.3


def test_a_setting_that_the_model_refuses_is_left_out_and_named():
    def strict(request):
        refusal = json_reply({"error": {"message": "Unsupported value: 'temperature'"}}, 400)
        return refusal if "temperature" in request.json() else faithful(request)

    with scripted_server(strict) as server:
        found = replay(server, "--sample", 4, model="gpt-5-mini").json
    assert (found["failed"], found["not_sent"]) == (0, ["temperature"])
    assert "max_completion_tokens" in server.requests[-1].json()


def test_calls_that_the_model_refuses_count_against_it_and_a_wrong_key_stops_at_once():
    with scripted_server(lambda one: json_reply({}, 400) if number_of(one) % 3 == 0 else faithful(one)) as server:
        for _ in range(2):  # The second time, each request fails.
            found = replay(server).json
            assert (found["failed"], found["metrics"]["failure_rate"]["verdict"]) == (20, "worse")
        server.replies[:] = [faithful]
        found = replay(server).json
        assert (found["metrics"]["failure_rate"]["candidate"], found["cost_usd"]) == (0, pytest.approx(60 * CALL_USD))
    with scripted_server(json_reply({"error": "wrong key"}, 401)) as server:
        result = replay(server, "--concurrency", 1)
    assert (result.status, len(server.requests)) == (2, 1)


@pytest.mark.parametrize("judge", [(), ("--judge-model", MODEL)])
@pytest.mark.parametrize("reports_usage", [True, False])
def test_the_limit_holds_with_concurrent_requests_that_use_all_their_tokens(judge, reports_usage):
    def long_winded(request):
        time.sleep(0.02)
        return answer({"content": "A"}, tokens=(100, request.json()["max_tokens"]) if reports_usage else None)

    with scripted_server(long_winded) as server:
        found, again = (replay(server, "--max-usd", 0.05, "--concurrency", 8, *judge).json for _ in range(2))
    spent = sum(100 * 0.4 + one.json()["max_tokens"] * 1.6 for one in server.requests) / 1e6
    assert 0.03 < spent <= 0.05
    assert found["reached_max_usd"] and again["reached_max_usd"]


@pytest.mark.parametrize(("options", "status"), [((), 2), (("--sample", 2, "--max-usd", 1), 2), (("--sample", 2), 0)])
def test_a_model_with_no_price_needs_a_limit_on_calls(options, status):
    with scripted_server(faithful) as server:
        result = replay(server, *options, model="in-house")
    assert (result.status, len(server.requests)) == (status, 0 if status else 2)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_after_a_kill_only_what_is_missing_is_sent(stop):
    has_arrived, may_answer = threading.Event(), threading.Event()

    def held(request):
        has_arrived.set()
        may_answer.wait(60)
        return faithful(request)

    with scripted_server(*[faithful] * 5, held, faithful) as server:
        command = [*COMMAND, *arguments(server, "--yes", "--sample", "10", "--concurrency", "1")]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            assert has_arrived.wait(60)
            process.send_signal(stop)
            time.sleep(0.3)
            may_answer.set()
        # Ctrl-C waits for the answer that is on its way.
        assert replay(server, "--sample", 10).json["sent"] == (5 if stop == signal.SIGKILL else 4)
    assert open_store().runs("agent=loupe-replay").collect().height == 10


def test_a_judge_command_scores_both_sides(tmp_path):
    script = tmp_path / "judge.sh"
    script.write_text(
        """grep -q '"candidate":{[^}]*No tools' && echo '{"correctness": 0.2}' || echo '{"correctness": 0.9}'"""
    )
    with scripted_server(without_tools) as server:
        score = replay(server, "--sample", 12, "--judge", f"sh '{script}'").json["metrics"]["score:correctness"]
        broken = replay(server, "--sample", 12, "--judge", "echo fine")
    assert (score["baseline"], score["candidate"], score["verdict"]) == (0.9, 0.2, "worse")
    assert (broken.status, len(server.requests)) == (2, 12)
    assert "must print scores as JSON" in broken.err


@pytest.mark.parametrize(("prefers", "share"), [("the recorded answer", 0), ("the first answer", 0.5)])
def test_a_judge_model_is_asked_in_both_orders(prefers, share):
    def judging(request):
        if request.json()["model"] == MODEL:
            return without_tools(request)
        first = json.dumps(request.json()["messages"][1]["content"].partition("<A>")[2].partition("</A>")[0])
        return answer({"content": "B" if prefers == "the recorded answer" and "No tools" in first else "A"})

    with scripted_server(judging) as server:
        found = replay(server, "--sample", 20, "--judge-model", "gpt-4o").json
    assert (found["metrics"]["score:preferred"]["candidate"], found["sent"]) == (share, 60)
    assert found["model_labelled"] == ["score:preferred"]
