import pytest
from hypothesis import given
from hypothesis import strategies as st

from loupe_core.analysis.diff.sequences import match
from loupe_core.analysis.diff.words import word_diff
from loupe_core.reports.diff import facet_title, piece_text


@pytest.mark.parametrize(
    ("old", "new", "pieces"),
    [
        ("ships on Monday.", "ships on Friday.", ["ships on ", "-Monday", "+Friday", "."]),
        ("it was very late today", "it is quite early today", ["it ", "-was very late", "+is quite early", " today"]),
        ("订单已发货", "订单未发货", ["订单", "-已", "+未", "发货"]),
        ('{"days": 2}', '{"hint": "wait"}', ['{"', '-days": 2', '+hint": "wait"', "}"]),
        (r"then\nfetch", r"then\nstop", [r"then\n", "-fetch", "+stop"]),
        ("", "new", ["+new"]),
    ],
)
def test_changes_are_whole_words(old, new, pieces):
    marks = {"same": "", "removed": "-", "added": "+"}
    assert [marks[change] + text for change, text in word_diff(old, new)] == pieces


@given(st.text("ab \n.订", max_size=300), st.text("ab \n.订", max_size=300))
def test_the_pieces_give_back_both_texts(old, new):
    pieces = word_diff(old, new)
    assert "".join(text for change, text in pieces if change != "added") == old
    assert "".join(text for change, text in pieces if change != "removed") == new


@pytest.mark.parametrize(
    ("new", "added"),
    [("Rules:\n\n- be brief", "↵\n"), ("Rules:\n- be brief ", "·"), ("Rules:\n- be\u00a0brief", "<U+00A0>")],
)
def test_a_change_of_whitespace_is_named_and_shown(new, added):
    pieces = word_diff("Rules:\n- be brief", new)
    assert [piece_text(piece) for piece in pieces if piece.change == "added"] == [added]
    assert facet_title("result", pieces) == "Result (only whitespace differs)"
    assert facet_title("result", word_diff("Rules:\n- be kind", new)) == "Result"


def test_one_word_is_found_in_megabytes():
    filler = "lorem ipsum " * 200_000
    pieces = word_diff(f"{filler}cat {filler}", f"{filler}dog {filler}")
    assert [piece for piece in pieces if piece.change in ("removed", "added", "cut")] == [
        ("removed", "cat"),
        ("added", "dog"),
    ]
    assert sum(len(piece_text(piece)) for piece in pieces) < 2000


def test_a_comparison_that_stops_short_says_so():
    assert word_diff("a " * 100_000, "b " * 100_000)[-1].change == "cut"


def test_sequences_longer_than_the_window_lose_no_match():
    left = list(range(50_000))
    right = [*range(-3000, 0), *(item for item in left if item % 1000)]
    assert [(left[i], right[j]) for i, j in match(left, right)] == [(item, item) for item in left if item % 1000]
