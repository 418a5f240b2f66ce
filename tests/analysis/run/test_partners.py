from datetime import timedelta

from loupe_core.analysis.run.partners import family, partners
from loupe_core.analysis.traces import find_run
from loupe_core.reports.run import describe_partner
from tests.support.conversations import Agent
from tests.support.records import START, run
from tests.support.stores import store_of

TASK = 'Wo ist "Bestellung" 订单 4711?'


def test_partners_are_a_good_run_with_the_same_input_then_the_others(tmp_path):
    def at(hours, run_id, task=TASK, *, model="gpt-4o-mini", **fields):
        return run(run_id, *Agent(task, model=model).answer(), at=START + timedelta(hours=hours), **fields)

    selection = store_of(
        tmp_path,
        [
            at(0, "this", status="error"),
            at(1, "another-agent", agent="other", model="gpt-4.1"),
            at(2, "failed-too", status="error"),
            at(3, "fork", model="gpt-4.1", parent_run_id="this", forked_from_step=1),
            at(-4, "success", "Something else"),
            at(5, "nearly-the-same", TASK + " Danke.", model="gpt-4.1"),
            at(800, "good"),
            at(900, "same", model="gpt-4.1"),
            at(999, "same-but-later", model="gpt-4.1"),
        ],
    )
    this, fork = find_run(selection, "this"), find_run(selection, "fork").run
    assert [(describe_partner(this.run, one), one.run.id, one.is_baseline) for one in partners(selection, this)] == [
        ("Successful run with the same input", "good", True),
        ("Fork, at step 1", "fork", False),
        ("Same input, another model", "same", False),
        ("Nearest successful run", "success", True),
    ]
    [parent] = family(selection, fork)
    assert (describe_partner(fork, parent), parent.run.id, parent.is_baseline) == ("Parent, at step 1", "this", True)


def test_a_lone_fork_has_no_partners(tmp_path):
    selection = store_of(tmp_path, [run("fork", parent_run_id="pruned")])
    assert partners(selection, find_run(selection, "fork")) == []
