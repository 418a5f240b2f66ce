"""The files in a zip archive are read as they would be in a folder."""

import gzip
import zipfile

import pytest

from loupe_core.importers import detect_format, limits
from tests.support.trace_files import FILES, clean, lines, read, step, zipped

STEPS = FILES["steps.jsonl"]


def messages(data, name="a.zip"):
    return [problem.text for problem in read(data, name)[1].problems]


def test_every_container_inside_one_archive():
    other_files = {"README.md": "Traces", "__MACOSX/._a.json": b"\0\5\26\7", ".git/a.json": "1", "empty.json": ""}
    files = {f"export/{name}": data for name, data in FILES.items() if name != "rows.zip"}
    data = zipped(files | other_files)
    assert clean(data, "misleading.txt") == [span for name, data in files.items() for span in clean(data, name)]
    assert (detect_format(data), read(data)[1].formats) == ("sdk", ["sdk", "otlp", "langfuse"])


def test_a_problem_names_its_file_and_line():
    files = {"a/bad\n.jsonl": STEPS + b"oops\n", "cut.jsonl": STEPS[:-9], "b.jsonl": lines([step(cost_usd=-1)])}
    spans, reading = read(zipped(files | {"settings.json": '{"theme": "dark"}'}), "a.zip")
    expected = ["a/bad?.jsonl: line 4: 'oops'", "cut.jsonl: line 3: the file ends", "settings.json: not a trace file"]
    assert [problem.text[: len(start)] for problem, start in zip(reading.problems, expected, strict=True)] == expected
    assert reading.bad_fields[0].text.startswith("b.jsonl: line 1: step 0")
    assert len(spans) == 6


def test_an_archive_without_traces_is_skipped_unless_it_is_named_like_data():
    assert messages(zipped({"cat.png": b"\x89PNG\0\0"}), "photos.zip") == []
    assert messages(zipped({"package.json": '{"name": "x"}'}), "tool.jar") == []
    assert "not a trace file" in messages(zipped({"cat.png": b"\x89PNG\0\0"}), "a.csv")[0]


def test_a_workbook_is_named():
    workbook = zipped({"[Content_Types].xml": "<Types/>", "xl/workbook.xml": "<workbook/>"})
    assert "is an Excel workbook" in messages(workbook, "a.csv")[0]
    _, reading = read(workbook, "a.xlsx")
    assert (reading.problems, "is an Excel workbook" in reading.skip_reason) == ([], True)


def test_a_damaged_file_costs_only_itself():
    data = zipped({"a.jsonl": STEPS, "b.jsonl": STEPS}, zipfile.ZIP_STORED).replace(b"llm", b"LLM", 1)
    spans, reading = read(data, "a.zip")
    assert len(spans) == 3
    assert [problem.text for problem in reading.problems] == ["a.jsonl: the file is damaged; copy the archive again"]


def encrypted(data):
    flags = data.index(b"PK\1\2") + 8
    return data[:flags] + b"\1" + data[flags + 1 :]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (zipped({"a.jsonl": STEPS})[:-30], "still being copied"),
        (zipped({"a.jsonl": STEPS}, zipfile.ZIP_BZIP2), "method other than deflate"),
        (encrypted(zipped({"a.jsonl": STEPS})), "encrypted"),
        (zipped({"inner.zip": zipped({"a.jsonl": STEPS})}), "inside another archive"),
    ],
    ids=["cut", "bzip2", "encrypted", "nested"],
)
def test_what_cannot_be_read_says_why(data, words):
    [message] = messages(data)
    assert words in message


def test_an_archive_past_a_limit_is_refused_before_it_is_read(monkeypatch):
    monkeypatch.setattr(limits, "RECORD_BYTES", limits.MIB)
    monkeypatch.setattr(limits, "ZIP_FILES", 2)
    assert messages(zipped({"a.jsonl": STEPS, "b.txt": b" " * 2 * limits.MIB})) == [limits.ZIP_TOO_LARGE]
    assert messages(zipped(dict.fromkeys("abc", STEPS))) == [limits.ZIP_TOO_MANY_FILES]


def test_compressed_files_inside_count_against_the_limit(monkeypatch):
    monkeypatch.setattr(limits, "RECORD_BYTES", 3 * limits.MIB)
    blank = gzip.compress(b"\n" * 2 * limits.MIB)
    spans, reading = read(zipped({"a.gz": blank, "b.gz": blank, "c.jsonl": STEPS}), "a.zip")
    assert spans == []
    assert [problem.text.endswith(limits.ZIP_TOO_LARGE) for problem in reading.problems] == [True]


@pytest.mark.parametrize("folder", ["", "copy/", ".claude/", "home/me/.claude/"])
def test_only_the_logs_of_a_coding_agent_are_read(folder):
    private = dict.fromkeys(["settings.json", "history.jsonl", ".credentials.json", "projects/-a/memory/a.jsonl"], "{x")
    files = private | {"projects/-a/session.jsonl": STEPS}
    assert clean(zipped({folder + name: data for name, data in files.items()}), "a.zip") == clean(STEPS, "a.jsonl")
