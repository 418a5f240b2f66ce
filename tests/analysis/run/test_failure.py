import pytest

from loupe_core.analysis.run.failure import failure_of
from loupe_core.analysis.run.totals import totals
from tests.support.conversations import opened
from tests.support.records import run, step, tool

DECLINED = "PaymentError: card expired"


@pytest.mark.parametrize(
    ("steps", "error", "origin", "is_own", "errors"),
    [
        (
            [step("agent", "pay", 0, 3, error=DECLINED), tool("charge", 1, 2, parent=1, error=DECLINED)],
            DECLINED,
            2,
            False,
            1,
        ),
        ([tool("find", 0, 1, error="Timeout"), tool("charge", 1, 2, error=DECLINED)], DECLINED, 2, False, 2),
        ([tool("charge", 0, 1, error=DECLINED), tool("charge", 1, 2, error=DECLINED)], DECLINED, 2, False, 2),
        ([tool("find", 0, 1, error="Timeout"), tool("find", 1, 2)], "KeyError: 'total'", None, True, 2),
        ([tool("find")], "KeyError: 'total'", None, True, 1),
        ([tool("find")], "error", None, True, 1),
    ],
    ids=["passed up", "after another error", "retried", "after a recovery", "between steps", "no message"],
)
def test_where_the_error_of_a_run_began(tmp_path, steps, error, origin, is_own, errors):
    [found] = opened(tmp_path, run("r", *steps, error=error))
    assert failure_of(found)[:3] == (error, is_own, origin)
    assert totals(found)["errors"] == errors


def test_a_run_that_recovered_has_no_failure(tmp_path):
    [found] = opened(tmp_path, run("r", tool("find", error="Timeout")))
    assert (found.run.error, failure_of(found)) == (None, None)
