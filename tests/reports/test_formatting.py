import pytest

from loupe_core.reports import formatting as f


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f.short_id("0" * 16 + "abcdef0123456789"), "0" * 16 + "abcdef012345"),
        (f.short_id("00" + "a" * 30), "00" + "a" * 10),
        (f.usd(1234.567), "$1,234.57"),
        (f.usd(0.00342), "$0.0034"),
        (f.usd(-2), "−$2.00"),
        (f.usd(2, signed=True), "+$2.00"),
        (f.usd(-1e-14, signed=True), "$0.00"),
        (f.usd(None), "–"),
        (f.cost(None, 3, 1), "no price"),
        (f.cost(None, 0, 1), "no usage"),
        (f.cost(1, 0, 1), "$1.00 + unknown"),
        (f.cost(1, 0, 0), "$1.00"),
        (f.cost(1, 3, 0), "$1.00 + unpriced"),
        (f.headline_cost(1, 3, 1), "$1.00"),
        (f.headline_cost(None, 0, 1), "no usage"),
        (f.duration(0.42), "0.42 ms"),
        (f.duration(999.7), "1.00 s"),
        (f.duration(16_740), "16.7 s"),
        (f.duration(119_600), "2 min 0 s"),
        (f.duration(3_720_000), "1 h 2 min"),
        (f.percent(0.0001), "<0.1%"),
        (f.change(0.35), "+35%"),
        (f.change(-0.00001), "0.0%"),
        (f.points(-0.012), "−1.2 pt"),
        (f.points(-0.0001), "0.0 pt"),
        (f.some([*"abcde"]), "a, b, c, d, e"),
        (f.some([*"abcdefg"]), "a, b, c, d, e, and 2 more"),
    ],
)
def test_spelling(text, expected):
    assert text == expected
