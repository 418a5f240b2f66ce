"""`loupe check --notify` and `loupe watch`, against a real HTTP server on this machine."""

import json
import re
import shutil
import sys
from datetime import UTC, datetime, timedelta

import pytest

from loupe_core import ingest
from loupe_core.outbound.notify import monitor
from loupe_core.outbound.notify.message import Item, as_text, compose
from loupe_core.store import Store
from tests.support.browser import eventually
from tests.support.cli import loupe
from tests.support.forks import forked_loupe
from tests.support.incidents import call, on, traffic
from tests.support.loopback import Reply, scripted_server
from tests.support.records import tool, write

SECRET = "/services/T0/B0/s3cr3t-token"
TOOL = "<!channel> @here *see* [x](http://evil.example) get_status"


def story(rng, day, n):
    """A loop on day 10. On day 14, a tool fails with an error that quotes the prompt."""
    steps = [call(rng, tokens=100_000)] * 50 if (day, n) == (10, 4) else [call(rng, input="the private prompt")]
    return [*steps, tool(TOOL, error="cannot parse the private prompt" if day == 14 else None)], {}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("notify")
    ingest(write(folder / "runs.jsonl", *traffic("bot", range(18), story)), folder / "store")
    return folder / "store"


@pytest.fixture
def store(original, tmp_path):
    return shutil.copytree(original, tmp_path / "store")


def check(store, day, hour, *options):
    return loupe("check", "--store", store, "--at", on(day, hour).isoformat(), *options)


def titles(server):
    return [request.json()["text"].splitlines()[0] for request in server.requests]


def test_json_and_exit_status(store):
    quiet, loud = check(store, 9, 12, "--json"), check(store, 10, 12, "--json")
    assert (quiet.status, quiet.json, loud.status) == (0, [], 1)
    (item,) = loud.json
    assert item.keys() == {"id", "kind", "agent", "since", "message", "url", "usd"}
    assert (item["kind"], item["agent"], item["since"]) == ("spend_spike", "bot", "2026-09-17T10:00:00Z")
    assert item["url"] == "/run?id=bot-10-4"
    berlin = loupe("check", "--store", store, "--at", "2026-09-17T12:15", "--tz", "Europe/Berlin")
    assert "between 12:00 and 12:15 CEST" in berlin.out


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--at", "noon"], "is not a time"),
        (["--at", "0001-01-02"], "outside the years"),
        (["--where", "since=2026-09-01"], "Use --at"),
        (["--notify"], "no address to notify"),
        (["--notify", "s3cr3t"], "is not a URL"),
        (["--notify", "http://user:s3cr3t@127.0.0.1/"], "is not valid"),
        (["--notify", "nosuch://s3cr3t"], "Apprise cannot read"),
        (["--notify", "$LOUPE_TEST_UNSET"], "needs the environment variable LOUPE_TEST_UNSET"),
    ],
)
def test_a_mistake_is_named_without_the_address(original, options, cause):
    result = loupe("check", "--store", original, *options)
    assert (result.status, result.out) == (2, "")
    assert cause in result.err
    assert "s3cr3t" not in result.err


def test_each_message_comes_once_across_checks_and_a_rebuild(store):
    with scripted_server(Reply()) as server:
        for day, hour in [(9, 12), (10, 11), (11, 9), (11, 12), (14, 18), (15, 8), (17, 17)]:
            assert check(store, day, hour, "--notify", server.url + SECRET).status in (0, 1)
            if day == 10:
                assert loupe("ingest", "--rebuild", "--store", store).status == 0
    assert [title[:26] for title in titles(server)] == [
        "Loupe: Spend spike (bot)",
        "Loupe: Ended: Spend spike ",
        "Loupe: Failing tool (bot, ",
        "Loupe: 2 incidents ended",
    ]
    opened, ended, together, _ = (request.json() for request in server.requests)
    assert opened["opened"] == ended["ended"]
    assert "It is back to normal. It cost $" in ended["text"]
    assert {one["kind"] for one in together["opened"]} == {"failing_tool", "new_failure"}
    assert "get_status" in together["text"]
    sent = "".join(request.json()["text"] for request in server.requests)
    assert not re.search(r"private prompt|[<@*\[]|://|evil\.example", sent)
    assert "s3cr3t" not in (store / "notified.json").read_text()


def test_two_processes_send_one_message(store):
    with scripted_server(Reply()) as server:
        command = ["check", "--store", str(store), "--at", on(10, 12).isoformat(), "--notify", server.url]
        with forked_loupe(*command) as one_runs, forked_loupe(*command) as other_runs:
            eventually(lambda: not (one_runs() or other_runs()))
    assert titles(server) == ["Loupe: Spend spike (bot)"]


def test_the_first_check_sends_nothing_that_has_ended(store):
    with scripted_server(Reply()) as server:
        assert check(store, 12, 12, "--notify", server.url).status == 0
    assert server.requests == []


def test_trying_it_on_history_does_not_disturb_the_checks_by_the_clock(store):
    with scripted_server(Reply()) as server:
        loupe("check", "--store", store, "--notify", server.url)
        for day in (14, 10):
            check(store, day, 18, "--notify", server.url)
        loupe("check", "--store", store, "--notify", server.url)
    assert [title[7:15] for title in titles(server)] == ["No trace", "Failing ", "Spend sp"]
    assert not any(request.json()["ended"] for request in server.requests)


@pytest.mark.parametrize(
    "failure", [Reply(SECRET.encode(), 500), None, Reply(status=302, headers={"Location": SECRET})]
)
def test_a_failed_delivery_is_shown_and_tried_again_for_that_address_only(store, failure):
    with scripted_server(failure, Reply()) as flaky, scripted_server(Reply()) as steady:
        options = ("--notify", flaky.url + SECRET, "--notify", steady.url)
        failed, plain = check(store, 10, 12, *options), check(store, 10, 12)
        again = [check(store, 10, 12, *options), check(store, 10, 12, *options), check(store, 10, 12)]
    assert (failed.status, plain.status) == (2, 1)
    assert "Spend spike" in failed.out
    for result in (failed, plain):
        assert "A notification to address 1 was not delivered" in result.err
        assert not re.search("s3cr3t|127.0.0.1", result.out + result.err)
    assert not any("not delivered" in result.err for result in again)
    assert (len(flaky.requests), len(steady.requests)) == (2, 1)


def test_an_incident_that_ended_while_deliveries_failed_is_still_told(store):
    with scripted_server(Reply(status=503), Reply()) as server:
        for day in (10, 12):
            check(store, day, 12, "--notify", server.url)
    assert re.search("bot spent .* It is back to normal", server.requests[1].json()["text"])


def test_addresses_from_the_settings_and_the_environment_and_the_test_message(store, monkeypatch):
    (store / "loupe.toml").write_text('[notify]\nurls = ["${HOOK}"]\ndashboard = "https://loupe.example/"')
    with scripted_server(Reply()) as server:
        monkeypatch.setenv("HOOK", server.url + SECRET)
        check(store, 10, 12)
        assert server.requests == []
        assert loupe("check", "--test", "--store", store).err == "Sent a test message to address 1 ($HOOK).\n"
        check(store, 10, 12, "--notify", "--json")
    assert titles(server) == ["Loupe: test message", "Loupe: Spend spike (bot)"]
    assert server.requests[1].path == SECRET
    assert server.requests[1].json()["text"].endswith("\nhttps://loupe.example/run?id=bot-10-4")


def test_apprise_reaches_other_services(store, monkeypatch):
    with scripted_server(Reply(status=500), Reply()) as server:
        address = server.url.replace("http", "json") + SECRET
        failed, _, _ = (check(store, 10, hour, "--notify", address) for hour in (12, 13, 14))
    assert failed.status == 2
    assert "s3cr3t" not in failed.err
    assert [request.json()["title"] for request in server.requests] == ["Loupe: Spend spike (bot)"] * 2
    monkeypatch.setitem(sys.modules, "apprise", None)
    assert "pip install 'agent-loupe[notify]'" in check(store, 10, 12, "--notify", address).err


def test_watch_notifies_after_it_has_read_the_traces(tmp_path):
    first = datetime.now(UTC) - timedelta(days=10, hours=16.5)
    write(tmp_path / "traces" / "runs.jsonl", *traffic("bot", range(11), story, first=first))
    with scripted_server(Reply()) as server:
        (settings := tmp_path / "loupe.toml").write_text(f"[notify]\nurls = [{json.dumps(server.url)}]")
        with forked_loupe("watch", str(tmp_path / "traces"), "--store", str(tmp_path / "s"), "--config", str(settings)):
            eventually(lambda: server.requests)
        assert loupe("check", "--store", tmp_path / "s", "--notify", server.url).status == 1
    assert titles(server) == ["Loupe: Spend spike (bot)"]


def test_the_monitor_tries_again_and_reports_a_problem_once(store, monkeypatch):
    monkeypatch.setattr(monitor, "POLL_SECONDS", 0.01)
    monkeypatch.setattr(monitor, "RETRY_SECONDS", 0.01)
    reported = []
    with scripted_server(Reply(status=500), Reply(status=500), Reply()) as server:
        (store / "loupe.toml").write_text(f"[notify]\nurls = [{json.dumps(server.url)}]")
        with monitor.Monitor(Store.at(store), is_reading=lambda: False, report=reported.append):
            eventually(lambda: len(reported) == 2)
    assert reported == [
        "A notification to address 1 was not delivered: the server answered with HTTP 500. It will be tried again.",
        "Notified address 1: 1 opened, 0 ended.",
    ]


@pytest.mark.parametrize("text", ["get_status in gpt-4.1 cost $1,200.50 at 10:45 UTC: 3% (usually 2).", "検索ツール"])
def test_ordinary_text_is_unchanged(text):
    assert as_text(text) == text


@pytest.mark.parametrize(
    "text", ["_it_", "`a`", "~a~", "#general", ":fire:", "a@b", "www.evil.com", "a\u202eb", "a\n> b"]
)
def test_markup_is_disarmed(text):
    assert not re.search(r"[_`~#@>\n\u202e]|:f|\.com", as_text(text))


def test_a_message_has_a_limited_length_and_keeps_an_agent_s_items_together():
    items = [Item(str(n), "failure_rise", f"agent{n % 2}", "More failures", "", f"text{n}") for n in range(500)]
    body = compose(items, []).body
    assert re.findall(r"text(\d+)", body) == [*"0246813579"]
    assert "490 more incidents opened" in body
