"""Attributes, aliases and `keep_attributes`, from a trace file to each command. Every run costs $1."""

import csv
from datetime import timedelta

import pytest

from loupe_core import Filter, import_any, open_store
from loupe_core.analysis.groups import by_text
from tests.support.cli import loupe
from tests.support.records import START, llm, run, write

ODD_NAME, ODD_VALUE = 'cost "center", a.b=<i> ', '=SUM(1, "2")'
ODD = f"attr.{ODD_NAME}"


def call(version):
    return llm(cost_usd=1, attributes={"prompt_name": "greet", "prompt_version": version})


@pytest.fixture
def traces(tmp_path):
    def of(tenant, odd):
        return {"tenant.id": tenant, "email": f"{tenant}@example.com", ODD_NAME: odd}

    return write(
        tmp_path / "runs.jsonl",
        run("a", call("1"), attributes=of("acme", ODD_VALUE), session="s1"),
        run("b", call("2"), attributes=of("acme-eu", "(none)"), session="s2", at=START + timedelta(hours=1)),
        run("c", llm(cost_usd=1), session="s3", tags=["x", "y"], error="Over budget", at=START + timedelta(hours=2)),
    )


def settings(tmp_path, text):
    (tmp_path / "settings.toml").write_text(text)
    return "--config", tmp_path / "settings.toml"


def spend(by, *options):
    groups = loupe("summary", "--by", by_text([by]), "--json", *options).json["groups"]
    return {group["key"][by]: group["cost_usd"] for group in groups}


def ids(where, *options):
    return {one["id"] for one in loupe("runs", "--where", where, "--json", *options).json}


def test_an_odd_name_and_value_work_everywhere(traces, tmp_path):
    loupe("ingest", traces)
    where = Filter(**{ODD: ODD_VALUE})

    assert (ids(where), ids(Filter(**{ODD: "(none)"}))) == ({"a"}, {"b", "c"})
    assert spend(ODD) == {ODD_VALUE: 1, None: 2}
    assert open_store().runs(where).collect()["id"].to_list() == ["a"]
    column = '"' + ODD.replace('"', '""') + '"'
    assert loupe("sql", f"SELECT {column} AS v FROM runs WHERE id = 'a'", "--json").json == [{"v": ODD_VALUE}]

    loupe("costs", "--by", by_text([ODD]), "--csv", tmp_path / "costs.csv")
    with (tmp_path / "costs.csv").open(encoding="utf-8", newline="") as file:
        assert [row[ODD] for row in csv.DictReader(file)] == ["(none)", f"'{ODD_VALUE}"]

    loupe("export", "--where", where, "--out", tmp_path / "out.json", "--encoding", "json")
    (exported,) = import_any((tmp_path / "out.json").read_bytes())
    assert exported.run.attributes[ODD_NAME] == ODD_VALUE

    assert "Did you mean attr.tenant.id?" in loupe("prune", "--where", "attr.tenant!=acme", "--yes").err
    loupe("prune", "--where", where, "--yes")
    assert ids("agent=bot") == {"b", "c"}


def test_aliases_of_attributes_prompts_and_sessions(traces, tmp_path):
    loupe("ingest", traces)
    text = '[aliases."attr.tenant.id"]\nacme-eu = "acme"\n[aliases.prompt]\ngreet = "hi"\n[aliases.session]\ns2 = "s1"'
    config = settings(tmp_path, text)

    assert spend("attr.tenant.id", *config) == {"acme": 2, None: 1}
    assert ids("attr.tenant.id=acme-eu", *config) == {"a", "b"}
    assert spend("prompt", *config) == {"hi@1": 1, "hi@2": 1, None: 1}
    assert ids("prompt=hi@2", *config) == ids("prompt=greet@2", *config) == {"b"}
    assert loupe("session", "s2", "--json", *config).json["cost_usd"] == 2
    assert ids("prompt=bye", *settings(tmp_path, '[aliases.prompt]\n"greet@1" = "bye@7"')) == {"a"}
    assert "line 2" in loupe("runs", *settings(tmp_path, '[aliases.user]\n"(none)" = "anonymous"')).err


def test_no_content_keeps_only_the_listed_attributes(traces, tmp_path):
    loupe("ingest", traces, "--no-content", *settings(tmp_path, 'keep_attributes = ["tenant.id"]'))

    assert spend("attr.tenant.id") == {"acme": 1, "acme-eu": 1, None: 1}
    assert loupe("runs", "--search", "example.com", "--json").json == []


def test_prune_names_the_attributes_that_go_and_stops_at_a_misspelt_one(traces, tmp_path):
    loupe("ingest", traces)
    prune = ("prune", "--payloads-only", "--where", "agent=bot", "--yes")

    refused = loupe(*prune, *settings(tmp_path, 'keep_attributes = ["tenant_id"]'))
    assert refused.status == 2
    assert "Did you mean 'tenant.id'?" in refused.err

    done = loupe(*prune, *settings(tmp_path, 'keep_attributes = ["attr.tenant.id", "region"]'))
    assert "email" in done.err
    assert "These attributes stay: tenant.id." in done.err
    assert spend("attr.tenant.id") == {"acme": 1, "acme-eu": 1, None: 1}
    assert loupe("runs", "--search", "example.com", "--json").json == []


def test_sessions_are_searched_in_their_order_and_show_a_runs_own_error(traces):
    loupe("ingest", traces)

    first = loupe("sessions", "--search", "example.com", "--reverse", "--limit", 1, "--json")
    assert [one["id"] for one in first.json] == ["s1"]
    assert "A higher --limit shows more" in first.err
    assert loupe("session", "s3", "--json").json["turns"][0]["error"] == "Over budget"
    assert [loupe("summary", "--by", by, "--json").json["groups_overlap"] for by in ("tag", "user")] == [True, False]
