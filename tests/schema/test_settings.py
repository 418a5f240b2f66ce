import pytest

from loupe_core.errors import LoupeError
from loupe_core.schema.settings import load_settings


def load(tmp_path, text, **options):
    (tmp_path / "loupe.toml").write_text(text, **{"encoding": "utf-8", **options})
    return load_settings(tmp_path / "loupe.toml")


def test_every_section_is_read_as_notepad_saves_it(tmp_path):
    text = """keep_attributes = ["tenant.id", "attr.team"]
[aliases.agent]
a = "b"
b = "c"
[aliases.model]
gpt-4.1 = "big"
[aliases.attr.tenant.id]
acme-inc = "acme"
[scores.verbosity]
better = "lower"
[compare]
adjust = ["attr.segment"]
[[budget]]
where = "attr.team=search"
usd = 200
each = "user"
[notify]
urls = ["https://hooks.example/secret"]
"""
    settings = load(tmp_path, text, encoding="utf-8-sig", newline="\r\n")

    assert settings.kept_attributes == {"tenant.id", "team"}
    assert settings.aliases == {
        "agent": {"a": "c", "b": "c"},
        "model": {"gpt-4.1": "big"},
        "attr.tenant.id": {"acme-inc": "acme"},
    }
    assert (settings.scores["verbosity"].better, settings.compare.adjust) == ("lower", ("attr.segment",))
    assert [(one.where, one.usd, one.each) for one in settings.budget] == [("attr.team=search", 200, "user")]
    assert "secret" not in repr(settings)
    assert {settings, load(tmp_path, text)} == {settings}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nkeep_atributes = []", "line 2, keep_atributes: There is no such setting. Use keep_attributes."),
        ("[[budget]]\nusd = 1\n\n[[budget]]\nusd = '5'", "line 5, budget.usd: Expected `float`, got `str`."),
        ("[[budget]]\nusd = 1\n[[budget]]\nwhere = 'agent=a'", "line 3, budget: usd is missing."),
        ("[[budget]]\nusd = 1\nwhere = 'agnet=a'", "line 3, budget.where: There is no dimension 'agnet'. Did you"),
        ("[budget]\nusd = 1", "line 1, budget: There can be several of these"),
        ("[[budget]]\nusd = inf", "line 2, budget.usd"),
        ("[aliases.agent]\na = 'b'\nb = 'a'", "line 2, aliases.agent.a: The aliases of 'a' go round in a circle."),
        ("\n[aliases.agents]\na = 'b'", "line 2, aliases.agents: There is no dimension 'agents'. Did you mean agent?"),
        ("[scores.x]\nbetter = 'up'", "line 2, scores.x.better"),
        ("[compare]\nadjust = [\n  'tenant',\n]", "line 2, compare.adjust"),
        ("[compare\n", "line 1"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, text, message):
    with pytest.raises(LoupeError) as raised:
        load(tmp_path, text)

    assert message in str(raised.value)
