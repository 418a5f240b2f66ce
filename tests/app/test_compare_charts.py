import math
from itertools import pairwise

import pytest

from loupe_app.compare_charts import ratio_ticks


@pytest.mark.parametrize(
    ("ratios", "margin"),
    [([0.99, 1.02], 0.1), ([1.0], 0.02), ([0.97, 1.18], 0.05), ([0.2, 1.4], 0.1), ([0.01, 140], 0.1), ([], 0.1)],
)
def test_the_changes_chart_has_a_readable_scale_for_changes_of_any_size(ratios, margin):
    ticks, drawn = ratio_ticks(ratios, margin), [1 - margin, 1 + margin, *ratios]
    assert 1 in ticks and len(ticks) >= 3
    assert min(drawn) <= ticks[0] and ticks[-1] <= max(drawn)
    assert min(math.log(high / low) for low, high in pairwise(ticks)) >= math.log(max(drawn) / min(drawn)) / 8
