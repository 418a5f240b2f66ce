import tomllib
from datetime import date

from loupe_core.analysis.costs import review_month
from loupe_core.analysis.renames import Rename, likely_renames
from loupe_core.reports.costs.caveats import caveats
from loupe_core.reports.renames import alias_line
from loupe_core.schema.filter import Filter
from tests.support.months import NOVEMBER, at, chat, priced_store, runs
from tests.support.records import tool
from tests.support.stores import selection_of

BEFORE, AFTER = range(1, 11), range(11, 21)


def daily(agent, days, model, *more, tokens=(1000, 100)):
    return [one for day in days for one in runs(at(11, day), chat(model, tokens=tokens), *more, agent=agent)]


def test_only_a_look_alike_that_takes_over_is_suggested_and_its_alias_ends_the_suggestion(tmp_path):
    old, new = 'drafter "v1"', "writer.é"
    agents = [
        *(daily(old, BEFORE, "a"), daily(new, AFTER, "a")),
        *(daily("b1", BEFORE, "b"), daily("other model", AFTER, "b2")),
        *(daily("c1", BEFORE, "c", tool("x")), daily("other tool", AFTER, "c", tool("y"))),
        *(daily("d1", BEFORE, "d"), daily("larger", AFTER, "d", tokens=(3000, 100))),
        *(daily("e1", range(1, 7), "e"), daily("much later", range(14, 21), "e")),
        *(daily("f1", range(1, 21), "f"), daily("beside it", AFTER, "f")),
        *(daily("g1", BEFORE, "g"), daily("one of two", AFTER, "g"), daily("two of two", AFTER, "g")),
    ]
    selection = priced_store(tmp_path, [one for agent in agents for one in agent])
    found = likely_renames(selection)
    assert found == [Rename(old, new, date(2026, 11, 11))]
    assert tomllib.loads(alias_line(found[0])) == {old: new}
    notes = caveats(review_month(selection.where(Filter(agent=[old, "b1"])), NOVEMBER))
    assert [note.endswith(alias_line(found[0])) for note in notes if old in note] == [True]
    assert any("b1 had no data" in note for note in notes)

    (tmp_path / "store" / "loupe.toml").write_text(f"[aliases.agent]\n{alias_line(found[0])}", encoding="utf-8")
    assert likely_renames(selection_of(tmp_path / "store")) == []
