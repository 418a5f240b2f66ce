from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loupe_core import Filter
from loupe_core.schema.filter import from_params


def test_terms():
    parsed = Filter(""" agent = a b , agent=c,tag!="x, ""y"" ",user='u,1',since=2026-11-01""")
    assert parsed.params() == {"agent": ["a b", "c"], "tag!": ['x, "y" '], "user": ["u,1"], "since": ["2026-11-01"]}


def test_keywords_say_the_same_as_text():
    assert Filter(agent=["a", "b"], since=date(2026, 11, 1)) == Filter.parse("agent=a,agent=b,since=2026-11-01")


@given(st.lists(st.text(), min_size=1), st.sampled_from(["user", "user!"]))
def test_any_value_survives_as_text_and_in_a_url(values, key):
    original = Filter(**{key: values})
    assert Filter(str(original)) == original
    assert from_params({**original.params(), "page": ["2"]}) == original


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("agnet=a", "no dimension 'agnet'"),
        ("agent", "key=value"),
        ("agent=", "key=value"),
        ("agent=a,b", "in quotes"),
        ('agent="a', "key=value"),
        ("outcome=error", "no outcome 'error'"),
        ("since=01/11/2026", "not a date"),
        ("since!=2026-11-01", "cannot be excluded"),
    ],
)
def test_a_mistake_is_named(text, says):
    with pytest.raises(ValueError, match=says):
        Filter(text)


@pytest.mark.parametrize(
    ("value", "says"),
    [([], "is empty"), (iter(()), "is empty"), (17, "user=17"), ([17], "user=17"), (None, "user=None")],
)
def test_a_keyword_with_no_text_is_a_mistake_and_never_all_runs(value, says):
    with pytest.raises(ValueError, match=says):
        Filter(user=value)


def test_excluding_none_keeps_every_run():
    assert Filter(**{"user!": []}) == Filter()
