import pytest

from loupe_core import open_store
from tests.support.cli import loupe
from tests.support.records import llm, run, write

MILLION = (1_000_000, 0)


@pytest.fixture
def config(tmp_path):
    runs = [
        run("old", llm(model="gpt-4o-2024-05-13", tokens=MILLION), agent="drafter"),  # $5
        run("new", llm(model="gpt-4o", tokens=MILLION), agent="writer"),  # $2.50
        run("private", llm(model="prod-chat", tokens=MILLION), agent="other"),
    ]
    assert loupe("ingest", write(tmp_path / "runs.jsonl", *runs)).status == 0
    path = tmp_path / "settings.toml"
    path.write_text(
        '[aliases.agent]\ndrafter = "writer"\n[aliases.model]\ngpt-4o-2024-05-13 = "gpt-4o"\nprod-chat = "gpt-4o"'
    )
    return path


@pytest.mark.parametrize("name", ["writer", "drafter"])
def test_a_renamed_agent_is_one_agent_under_either_name(config, name):
    runs = loupe("runs", "--where", f"agent={name}", "--config", config, "--json").json

    assert {run["id"]: run["agent"] for run in runs} == {"old": "writer", "new": "writer"}
    assert len(loupe("runs", "--where", f"agent={name}", "--json").json) == 1


def test_an_alias_keeps_a_models_price_and_prices_a_model_that_had_none(config):
    assert loupe("summary", "--config", config, "--json").json["cost_by_model"] == {"gpt-4o": pytest.approx(10)}
    step = open_store(config=config).trace("old").steps[1]
    assert (step.model, step.cost_usd) == ("gpt-4o", pytest.approx(5))


@pytest.mark.parametrize(
    ("where", "left"),
    [("agent=drafter", {"new", "private"}), ("agent=writer", {"private"}), ("agent!=drafter", {"old", "new"})],
)
def test_prune_takes_no_run_by_surprise(config, where, left):
    assert loupe("prune", "--where", where, "--config", config, "--yes").status == 0

    assert {run["id"] for run in loupe("runs", "--json").json} == left


def test_a_settings_file_that_is_named_must_exist(config):
    result = loupe("summary", "--config", config.with_name("nowhere.toml"))

    assert result.status == 2
    assert "nowhere.toml" in result.err
