import os

import pytest

from tests.benchmarks.soak import MOST_LIVE_FILES, soak


@pytest.mark.skipif(os.name != "posix", reason="Windows does not let a writer rename a file that is being read")
@pytest.mark.slow
def test_a_short_soak_loses_and_doubles_nothing(tmp_path):
    assert max(soak(tmp_path, seconds=3).live_files) <= MOST_LIVE_FILES
