import asyncio
import contextvars
import functools
import inspect
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import date

import numpy
import pytest

from loupe_core import import_any, sdk


def python(code, folder, *flags):
    return subprocess.Popen([sys.executable, *flags, "-c", code], cwd=folder, stdout=subprocess.PIPE, text=True)


def test_a_run_reads_back_as_it_was_recorded(recording):
    labels = {"service": "shop", "environment": "ci", "release": "1.2", "session": "s", "user": "u"}
    with recording.run(tags=["nightly"], **labels) as run_id, sdk.step("agent", "plan", input="Go"):
        with sdk.step("llm", "ask") as record:
            record.update(model="gpt-4o", input_tokens=1000, output_tokens=100, attempt=2)
        with sdk.step("tool", "look", input={"q": "größe"}) as record:
            record["output"] = [1, 2]

    [trace] = import_any(recording.path.read_bytes())
    assert (trace.run.id, trace.run.agent, trace.run.outcome, trace.run.tags) == (run_id, "agent", "ok", ["nightly"])
    assert trace.run.model_dump().items() >= labels.items()
    assert [(step.name, step.parent_idx) for step in trace.steps] == [("plan", None), ("ask", 0), ("look", 0)]
    assert (trace.run.total_input_tokens, trace.steps[1].attributes["attempt"]) == (1000, 2)
    assert (trace.steps[2].input, trace.steps[2].output) == ({"q": "größe"}, [1, 2])


def test_the_input_is_copied_when_the_step_starts(recording):
    @sdk.trace_step
    def append(messages, *, role="user", **extra):
        messages.append("later")

    with recording.run():
        append(["first"], colour="red")
    assert recording.steps()[0]["input"] == {"messages": ["first"], "colour": "red"}


def test_nothing_is_recorded_outside_a_run(recording):
    @sdk.trace_step
    def numbers():
        yield 1

    with recording.run():
        pass
    with sdk.step("tool", "late") as record:
        record["output"] = list(numbers())
    assert record == {"output": [1]}
    assert recording.steps() == []


@pytest.mark.parametrize(
    ("exception", "error"),
    [(KeyError("id"), "KeyError: 'id'"), (KeyboardInterrupt(), "KeyboardInterrupt"), (SystemExit(0), None)],
)
def test_an_exception_is_recorded_and_raised_again(recording, exception, error):
    @sdk.trace_step
    def fail():
        raise exception

    with pytest.raises(type(exception)) as raised, recording.run():
        fail()
    assert raised.value is exception
    _, step, end = recording.records()
    assert (step.get("error"), end.get("error"), end["status"]) == (error, error, "error" if error else "ok")


def test_an_exception_that_cannot_be_changed_is_raised_again_too(recording):
    @dataclass(frozen=True)
    class Refused(Exception):
        reason: str

    @sdk.trace_step
    def fail():
        raise Refused("no")

    with pytest.raises(Refused), recording.run(), sdk.step("agent", "top"):
        fail()
    assert [step["error"] for step in recording.steps()] == ["Refused: no"] * 2


def test_cancellation_is_recorded(recording):
    @sdk.trace_step
    async def wait():
        await asyncio.Event().wait()

    with recording.run(), pytest.raises(TimeoutError):
        asyncio.run(asyncio.wait_for(wait(), 0.01))
    assert recording.steps()[0]["error"] == "CancelledError"


@pytest.mark.parametrize(
    ("kind", "result", "error"),
    [
        ("tool", {"error": "no such city"}, "no such city"),
        ("tool", {"error": {"code": 4}}, '{"code": 4}'),
        ("tool", {"error": None, "rows": 3}, None),
        ("other", {"error": 0.02}, None),
    ],
)
def test_a_tool_that_returns_an_error_has_failed(recording, kind, result, error):
    with recording.run():
        assert sdk.trace_step(kind)(lambda: result)() is result
    assert recording.steps()[0].get("error") == error


def test_values_that_json_cannot_hold(recording):
    @dataclass
    class Point:
        x: float

    class Broken:
        def __repr__(self):
            raise RuntimeError

    loop, deep, unread = [], [], iter([1])
    loop.append(loop)
    for _ in range(5000):
        deep = [deep]
    awkward = [Point(float("nan")), Broken(), loop, {(1, 2): {3}}, b"abc", date(2026, 1, 2), "\ud83d", 10**5000]
    with recording.run(), sdk.step("tool", "odd", input=awkward) as record:
        record["output"] = [deep, unread]
    expected = [
        {"x": "nan"},
        "<Broken>",
        ["<recursive>"],
        {"(1, 2)": [3]},
        "<3 bytes>",
        "2026-01-02",
        "\ud83d",
        "<int>",
    ]
    assert recording.steps()[0]["input"] == expected
    assert list(unread) == [1]
    assert len(import_any(recording.path.read_bytes())[0].steps) == 1


def test_numpy_numbers_stay_numbers(recording):
    with recording.run(), sdk.step("llm", "ask") as record:
        record.update(input_tokens=numpy.int64(1000), cost_usd=numpy.float32(0.5))
    [trace] = import_any(recording.path.read_bytes())
    assert (trace.run.total_input_tokens, trace.run.total_cost_usd) == (1000, 0.5)


def test_objects_that_all_point_at_each_other_do_not_hang_the_agent(recording):
    @dataclass
    class Agent:
        handoffs: list
        key: str = field(default="secret", repr=False)

    team, shared = [Agent([]) for _ in range(20)], {"a": 1}
    for agent in team:
        agent.handoffs += team
    with recording.run():
        sdk.trace_step(lambda agent: [shared, shared])(team[0])
    assert recording.steps()[0]["output"] == [{"a": 1}, {"a": 1}]
    assert "secret" not in recording.path.read_text()


def test_half_a_line_that_a_killed_process_left_costs_the_next_one_nothing(recording):
    recording.path.write_text('{"type":"step","run_id":"killed","input":"ab')
    with recording.run():
        pass
    _torn, start, end = recording.path.read_bytes().splitlines()
    assert (json.loads(start)["name"], json.loads(end)["status"]) == ("agent", "ok")


def test_static_and_class_methods_stay_what_they_are(recording):
    class Shop:
        @sdk.trace_step
        @staticmethod
        def double(number):
            return 2 * number

        @sdk.trace_step
        @classmethod
        def name(cls):
            return cls.__name__

    with recording.run():
        assert (Shop().double(2), Shop.name()) == (4, "Shop")
    assert [(step["name"], step["input"]) for step in recording.steps()] == [("double", {"number": 2}), ("name", {})]


def test_a_name_given_as_the_kind_is_a_warning(recording, caplog):
    with recording.run():
        sdk.trace_step("search")(lambda: None)()
    assert "kind 'search' as 'other'" in caplog.text


def test_a_file_that_cannot_be_written_is_one_warning(tmp_path, caplog):
    (tmp_path / "file").touch()
    with sdk.run("agent", out=tmp_path / "file" / "runs.jsonl"):
        assert sdk.trace_step(lambda: 7)() == 7
    [warning] = caplog.messages
    assert warning.startswith(f"Loupe could not write to {tmp_path}")


@pytest.mark.skipif(os.name != "posix", reason="limits the size of files with setrlimit")
def test_a_full_disk_costs_only_the_records_that_did_not_fit(recording):
    code = """
import resource
from loupe_core import sdk
with sdk.run("agent"):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500, limits[1]))
    for _ in range(2):
        with sdk.step("tool", "lost", input="x" * 1000): pass
    resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    with sdk.step("tool", "kept"): pass
"""
    with python(code, recording.path.parent) as process:
        assert process.wait() == 0
    _, _torn, step, end = recording.path.read_bytes().splitlines()
    assert (json.loads(step)["name"], json.loads(end)["status"]) == ("kept", "ok")


def test_parents_under_gather_and_in_threads(recording):
    def leaf(name):
        with sdk.step("tool", name):
            pass

    async def branch(name):
        with sdk.step("agent", name):
            await asyncio.sleep(0)
            await asyncio.to_thread(leaf, f"{name}-leaf")

    async def both():
        await asyncio.gather(branch("a"), branch("b"))

    with recording.run(), sdk.step("agent", "top"), ThreadPoolExecutor() as pool:
        asyncio.run(both())
        pool.submit(contextvars.copy_context().run, leaf, "pooled").result()
    assert recording.parents() == {"top": None, "a": "top", "b": "top", "a-leaf": "a", "b-leaf": "b", "pooled": "top"}


def test_a_generator_is_the_parent_of_its_own_work_alone(recording):
    @sdk.trace_step(kind="agent")
    def talk():
        with sdk.step("other", "open"):
            heard = yield "one"
            with sdk.step("tool", "inner"):
                pass
        try:
            yield heard
        except KeyError:
            return "done"

    assert inspect.isgeneratorfunction(talk)
    with recording.run():
        generator = talk()
        next(generator)
        with sdk.step("tool", "consumer"):
            assert contextvars.copy_context().run(generator.send, "two") == "two"
        with pytest.raises(StopIteration, match="done"):
            generator.throw(KeyError())
    assert recording.parents() == {"talk": None, "open": "talk", "inner": "open", "consumer": None}
    assert recording.steps()[0]["output"] == ["one", "two"]


def test_an_async_generator_that_is_closed_early_has_not_failed(recording):
    @sdk.trace_step
    async def count():
        try:
            yield 1
            yield 2
        finally:
            with sdk.step("other", "clean up"):
                await asyncio.sleep(0)

    async def consume():
        generator = count()
        await anext(generator)
        with sdk.step("tool", "consumer"):
            await generator.aclose()
        return [number async for number in count()]

    assert asyncio.run(consume()) == [1, 2]
    with recording.run():
        asyncio.run(consume())
    assert recording.parents() == {"count": None, "consumer": None, "clean up": "count"}
    counts = [(step["output"], step.get("error")) for step in recording.steps() if step["name"] == "count"]
    assert counts == [([1], None), ([1, 2], None)]


def test_a_method_behind_a_plain_decorator_is_awaited(recording):
    def passing(function):
        return functools.wraps(function)(lambda *args: function(*args))

    class Shop:
        @sdk.trace_step(name="price")
        @passing
        async def look_up(self, item):
            return 5

    with recording.run():
        assert asyncio.run(Shop().look_up("tent")) == 5
    [step] = recording.steps()
    assert (step["name"], step["input"], step["output"]) == ("price", {"item": "tent"}, 5)


def test_content_can_be_switched_off(recording):
    with recording.run(content=False):
        sdk.trace_step(lambda text: {"error": "refused", "echo": text})("secret")
    assert "secret" not in recording.path.read_text()
    assert recording.steps()[0]["error"] == "refused"


@pytest.mark.parametrize(("out", "files"), [("shared.jsonl", 1), ("folder", 3)])
def test_the_file_works_alone_in_several_processes_that_die(tmp_path, out, files):
    shutil.copy(sdk.__file__, tmp_path / "loupe_sdk.py")
    code = f"""
import os, loupe_sdk as sdk
with sdk.run("agent", out="traces/{out}"), sdk.step("agent", "never ends"):
    for _ in range(30):
        with sdk.step("tool", "big", input="x" * 70_000): pass
    os._exit(1)
"""
    for process in [python(code, tmp_path, "-S") for _ in range(3)]:
        process.communicate()
    paths = list(tmp_path.rglob("*.jsonl"))
    traces = [trace for path in paths for trace in import_any(path.read_bytes())]
    assert len(paths) == files
    assert [(len(trace.steps), trace.run.outcome) for trace in traces] == [(30, "unfinished")] * 3


@pytest.mark.skipif(not hasattr(os, "fork"), reason="forks")
@pytest.mark.parametrize(("out", "files"), [("runs.jsonl", 1), ("folder", 3)])
def test_a_run_follows_into_forked_children_which_cannot_end_it(tmp_path, out, files):
    code = f"""
import os, sys
from loupe_core import sdk
with sdk.run("agent", out="{out}"), sdk.step("agent", "top"):
    for name in ("first", "second"):
        if not os.fork():
            with sdk.step("agent", name), sdk.step("tool", name + " leaf"): pass
            sys.exit(3)
        os.wait()
    with sdk.step("tool", "own"): pass
"""
    python(code, tmp_path).communicate()
    paths = list(tmp_path.rglob("*.jsonl"))
    text = b"".join(path.read_bytes() for path in paths)
    [trace] = import_any(text)
    tree = [("top", None), ("first", 0), ("first leaf", 1), ("second", 0), ("second leaf", 3), ("own", 0)]
    assert [(step.name, step.parent_idx) for step in trace.steps] == tree
    assert (trace.run.outcome, len(paths), len(text.splitlines())) == ("ok", files, 8)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="forks")
def test_a_pool_that_outlives_its_run_adds_no_later_work_to_it(recording):
    code = """
import multiprocessing
from loupe_core import sdk
@sdk.trace_step
def work(which): pass
with sdk.run("first"):
    pool = multiprocessing.get_context("fork").Pool(1)
    pool.apply(work, ["own"])
with sdk.run("second"), pool:
    pool.apply(work, ["another's"])
"""
    python(code, recording.path.parent).communicate()
    assert [step["input"] for step in recording.steps()] == [{"which": "own"}]


def test_importing_it_loads_no_other_library(tmp_path):
    code = """
import sys
before = set(sys.modules)
from loupe_core import sdk
print(*{name.split(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
"""
    assert python(code, tmp_path).communicate()[0].split() == ["loupe_core"]
