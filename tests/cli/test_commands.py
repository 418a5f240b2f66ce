import socket
from pathlib import Path

import polars as pl
import pytest

from loupe_core import ingest, open_store
from loupe_core.demo import FOLDER, is_demo_store, is_unused
from tests.support.cli import loupe
from tests.support.records import llm, run, tool, write


@pytest.fixture
def traces(tmp_path):
    runs = [run("aa1", llm(), tool("search", error="timeout")), run("aa2", llm(model="acme-7b"), agent="other")]
    assert loupe("ingest", write(tmp_path / "traces" / "a.jsonl", *runs).parent).status == 0
    return tmp_path / "traces"


def test_summary_names_what_has_no_price(traces):
    out = loupe("summary").out
    assert "$0.00021 + unpriced" in out
    assert "Spend leaves out 1 call with no known price." in out
    assert "no price" in next(line for line in out.splitlines() if line.startswith("acme-7b"))


def test_every_total_says_when_it_leaves_out_a_call_with_no_usage(tmp_path):
    runs = [run("partly", llm(), llm(1, 2, tokens=None)), run("wholly", llm(model="gpt-4o", tokens=None), agent="mute")]
    assert loupe("ingest", write(tmp_path / "a.jsonl", *runs)).status == 0

    def line(start, *command):
        return next(line for line in loupe(*command).out.splitlines() if line.strip().startswith(start))

    for partly in (line("bot", "summary"), line("partly", "runs"), line("0 ", "show", "partly")):
        assert "$0.00021 + unknown" in partly
    for wholly in (line("gpt-4o ", "summary"), line("wholly", "runs"), line("0 ", "show", "wholly")):
        assert "no usage" in wholly
    assert [one["calls_without_usage"] for one in loupe("runs", "--json").json] == [1, 1]
    assert loupe("show", "partly", "--json").json["run"]["calls_without_usage"] == 1
    assert open_store().runs().collect()["calls_without_usage"].to_list() == [1, 1]


def test_a_repeated_where_is_one_filter(traces):
    assert loupe("summary", "--where", "agent=bot", "--where", "tool=search", "--json").json["runs"] == 1


def test_runs(traces):
    assert [one["id"] for one in loupe("runs", "--json").json] == ["aa1", "aa2"]
    assert [one["id"] for one in loupe("runs", "--json", "--search", "TIMEOUT").json] == ["aa1"]
    assert loupe("runs", "--json", "--where", "agent=nobody").json == []
    assert "first 1" in loupe("runs", "--limit", "1").err


def test_sql_sees_costs(traces):
    rows = loupe("sql", "SELECT model, sum(cost_usd) usd FROM steps WHERE model LIKE 'gpt%' GROUP BY 1", "--json").json
    assert rows == [{"model": "gpt-4o-mini", "usd": pytest.approx(0.00021)}]


def test_files_are_those_of_the_table(traces):
    assert pl.read_parquet(loupe("files", "runs").out.splitlines(), hive_partitioning=False).height == 2


def test_a_refused_file_is_a_finding_until_it_is_gone(traces):
    (traces / "notes.json").write_text('{"a": 1}')
    for _ in range(2):
        result = loupe("ingest", traces)
        assert (result.status, "notes.json" in result.err) == (1, True)
    listed = {Path(source["path"]).name: source for source in loupe("sources", "--json").json}
    assert (listed["a.jsonl"]["spans"], listed["a.jsonl"]["problems"]) == (5, [])
    assert "not a trace file" in listed["notes.json"]["problems"][0]

    (traces / "notes.json").unlink()
    assert loupe("ingest", traces).status == 0
    assert len(loupe("sources", "--json").json) == 1


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["summary", "--bogus"], "--bogus"),
        (["bogus"], "bogus"),
        (["summary", "--where", "colour=red"], "no dimension"),
        (["summary", "--tz", "Nowhere"], "no time zone"),
        (["summary", "--store", "nowhere"], "no store"),
        (["summary", "--prices", "nowhere.toml"], "nowhere.toml"),
        (["runs", "--sort", "colour"], "cannot be sorted"),
        (["show", "aa"], "Several runs"),
        (["show", "zz"], "No run"),
        (["show", "\udce9"], "not valid UTF-8"),
        (["runs", "--search", "\udce9"], "not valid UTF-8"),
        (["sql", "SELECT '\udce9'"], "not valid UTF-8"),
        (["ingest", "\udce9"], "no file or folder"),
        (["sql", "SELECT nothing FROM steps"], "nothing"),
        (["sql", "SELEKT"], "query failed"),
        (["sql", "DELETE FROM runs WHERE agent = 'a'"], "loupe prune"),
        (["sql", "/* all */ -- tidy up\ndrop table steps"], "DROP is refused"),
        (["sql", "TRUNCATE TABLE runs"], "TRUNCATE is refused"),
        (["ingest"], "Name the files"),
        (["ingest", "nowhere"], "no file or folder"),
        (["ingest", __file__, "--store", "\udce9"], "not valid UTF-8"),
        (["serve", "--host", "0.0.0.0"], "LOUPE_TOKEN"),
    ],
)
def test_a_mistake_is_one_line_and_status_2(traces, arguments, says):
    result = loupe(*arguments)
    assert (result.status, result.out, len(result.err.splitlines())) == (2, "", 1)
    assert says in result.err


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = loupe("serve", "--port", taken.getsockname()[1])
    assert (result.status, "another --port" in result.err) == (2, True)


def test_the_demo_keeps_out_of_a_real_store(traces, tmp_path):
    assert "must not mix" in loupe("demo", "--store", tmp_path / "default-store").err


def test_the_demo_knows_its_own_store_until_real_traces_join_it(tmp_path):
    store = tmp_path / "demo"
    ingest(write(tmp_path / FOLDER / "synthetic-bot.jsonl", run("invented")), store)
    assert is_demo_store(store)
    ingest(write(tmp_path / "real.jsonl", run("real")), store)
    assert not is_demo_store(store)
    assert "must not mix" in loupe("demo", "--store", tmp_path).err


def test_the_demo_can_start_again_in_a_store_that_has_read_nothing(traces, tmp_path):
    ingest([], tmp_path / "stopped")
    assert [is_unused(tmp_path / name) for name in ("stopped", "missing", "default-store", "")] == [1, 1, 0, 0]


def test_trace_text_is_never_an_escape_or_markup(tmp_path):
    text = "[red]x\x1b]0;t\x07\x9b31m\u202e[/red]"
    steps = [llm(model=text, input=text, output=text), tool(text, input=text, error=text)]
    write(tmp_path / "a.jsonl", run("a" + text, *steps, agent=text, tags=[text]), run("b", llm()))
    (tmp_path / "b.json").write_text('{"\\u001b[2J": 1}')
    results = [loupe("ingest", tmp_path / "a.jsonl", tmp_path / "b.json"), loupe("sources")]
    for command in (
        ["summary"],
        ["runs"],
        ["show", "a"],
        ["diff", "a", "b"],
        ["failures"],
        ["costs"],
        ["sql", "SELECT name FROM steps"],
    ):
        results += [loupe(*command), loupe(*command, "--json")]
        assert "[red]x" in results[-2].out, command
    assert not {"\x1b", "\x07", "\x9b", "\u202e"} & set("".join(result.out + result.err for result in results))
