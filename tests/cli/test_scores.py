"""Scores in the commands: totals, finding the bad runs, one run, groups and export."""

import pytest

from loupe_core import ingest, open_store, sdk
from tests.support.cli import loupe
from tests.support.records import llm, run, write

FEEDBACK = """trace_id,session_id,user_id,name,value,comment
a,,ann,correctness,0.2,Wrong order
a,,bob,correctness,0.4,
b,,,correctness,0.9,
gone,,,correctness,0.1,
a,,,toxicity,0.1,
b,,,toxicity,0.7,
,s,,topic,billing,
c,,,verbosity,3,
"""


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scores")
    of_step = {"type": "score", "run_id": "a", "idx": 1, "name": "check", "label": "pass", "at": "2026-11-05T10:00:00Z"}
    runs = [run("a", llm()), run("b", llm(), session="s"), run("c", llm(), agent="other"), run("d", llm())]
    write(folder / "in" / "runs.jsonl", *runs, [of_step])
    (folder / "in" / "feedback.csv").write_text(FEEDBACK)
    assert "8 spans and 9 scores" in loupe("ingest", folder / "in", "--store", folder / "store").err
    return folder / "store"


@pytest.mark.parametrize(
    ("flags", "ids"),
    [
        (["--sort", "score:correctness"], "abcd"),
        (["--sort", "score:toxicity"], "bacd"),
        (["--score", "correctness <= 0.3"], "a"),
        (["--score", "correctness>50%"], "b"),
        (["--score", "topic=Billing"], "b"),
        (["--score", "verbosity"], "c"),
    ],
)
def test_runs_are_sorted_worst_first_and_filtered(store, flags, ids):
    assert "".join(one["id"] for one in loupe("runs", *flags, "--json", "--store", store).json) == ids


@pytest.mark.parametrize(
    ("flags", "hint"),
    [(["--sort", "score:corectness"], "Did you mean correctness?"), (["--score", "toxicity<high"], "toxicity<0.5")],
)
def test_a_wrong_name_or_test_is_an_error(store, flags, hint):
    result = loupe("runs", *flags, "--store", store)
    assert (result.status, hint in result.err) == (2, True)


def test_show_has_each_score_with_its_step_and_comment(store):
    shown = loupe("show", "a", "--json", "--store", store).json
    assert shown["run"]["scores"] == {"check": 1, "correctness": pytest.approx(0.3), "toxicity": 0.1}
    assert (shown["scores"][0]["idx"], shown["scores"][0]["label"]) == (1, "pass")
    assert "Wrong order" in loupe("show", "a", "--store", store).out


def test_groups_have_the_mean_of_their_runs(store):
    groups = loupe("summary", "--by", "agent", "--json", "--store", store).json["groups"]
    assert {one["key"]["agent"]: one["scores"] for one in groups} == {
        "bot": pytest.approx({"check": 1, "correctness": 0.6, "toxicity": 0.4}),
        "other": {"verbosity": 3},
    }


def matched(store):
    scores = (
        open_store(store).scores("since=2026-01-01").select("run_id", "span_id", "name", "value", "label", "comment")
    )
    return sorted(scores.collect().rows(), key=str)


@pytest.mark.parametrize("name", ["runs.pb", "runs.jsonl"])
def test_exported_scores_come_back_and_do_not_double(store, tmp_path, name):
    loupe("export", "--store", store, "--out", tmp_path / name)
    ingest(tmp_path / name, tmp_path / "copy")
    assert matched(tmp_path / "copy") == matched(store)
    ingest(store.parent / "in", tmp_path / "copy")
    assert matched(tmp_path / "copy") == matched(store)


def test_the_recorder_scores_a_step_a_run_and_an_earlier_run(tmp_path):
    with sdk.run("bot", out=tmp_path / "traces") as run_id:
        with sdk.step("tool", "look"):
            sdk.score("found", True)
        sdk.score("rating", 2, comment="Slow")
        sdk.score("check", "fail")
    sdk.score("rating", 4, run_id)
    assert not ingest(tmp_path / "traces", tmp_path / "store").problems
    shown = loupe("show", run_id, "--json", "--store", tmp_path / "store").json["scores"]
    assert [(one["name"], one["value"], one["idx"]) for one in shown] == [
        ("check", 0, None),
        ("found", 1, 0),
        ("rating", 4, None),
    ]


def test_totals_count_a_run_once_and_name_what_matches_no_run(store):
    found = {row.pop("name"): row for row in loupe("scores", "--json", "--store", store).json}
    counts = {"count": 4, "runs": 2, "coverage": 0.5, "unmatched": 1, "better": "higher", "labels": {}}
    assert found["correctness"] == counts | {"mean": pytest.approx((0.3 + 0.9) / 2)}
    assert (found["topic"]["mean"], found["topic"]["labels"]) == (None, {"billing": 1})
    text = loupe("scores", "--store", store).out
    assert "1 score matches no run" in text
    assert "which way is better for check, verbosity." in text
    assert [row["name"] for row in loupe("scores", "--json", "--where", "agent=other", "--store", store).json] == [
        "verbosity"
    ]
