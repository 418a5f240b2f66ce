import re
import shutil

import pytest

from loupe_core.schema.tables import TABLES
from tests.release.generate import REFERENCE, ROOT, promised, reference, surface

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def test_the_public_surface_is_the_committed_one():
    now = surface()
    assert not promised() - now, "Programs depend on these: put them back."
    assert not now - promised(), "If these are to be promised for ever, run `make generated`."


def test_the_command_reference_is_current():
    assert REFERENCE.read_text(encoding="utf-8") == reference(), "Run `make generated`."


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_in_the_docs_lead_somewhere(page):
    text = re.sub(r"(?s)```.*?```", "", page.read_text(encoding="utf-8"))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_python_example_runs(tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "samples", tmp_path / "samples")
    monkeypatch.chdir(tmp_path)
    exec(re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text(encoding="utf-8"))[0], {})
    assert "cost_usd" in capsys.readouterr().out


@pytest.mark.parametrize("table", ["runs", "steps", "spans", "scores"])
def test_the_manual_names_every_stored_column(table):
    page = (ROOT / "docs" / "store.md").read_text(encoding="utf-8")
    section = page.partition(f"### `{table}`\n")[2].partition("\n#")[0]
    described_elsewhere = {*TABLES["runs"].schema, *TABLES["steps"].schema} if table == "spans" else ()
    assert [
        name for name in TABLES[table].schema if f"`{name}`" not in section and name not in described_elsewhere
    ] == []
