"""Reading in pieces, or as a file grows, gives what one read gives."""

import io
from itertools import pairwise

import pytest

from loupe_core.importers import split
from tests.support.trace_files import FILES, clean, lines, read, step


@pytest.mark.parametrize("piece_bytes", [1, 200])
@pytest.mark.parametrize("name", FILES)
def test_pieces_give_the_same_spans(name, piece_bytes):
    data = FILES[name]
    ranges = split(io.BytesIO(data), start=0, end=len(data), piece_bytes=piece_bytes)
    assert (ranges[0][0], ranges[-1][1]) == (0, len(data))
    assert all(left[1] == right[0] for left, right in pairwise(ranges))
    pieces = [read(data, name, start=start, end=end) for start, end in ranges]
    assert [span for spans, _ in pieces for span in spans] == clean(data, name)
    assert not any(reading.problems for _, reading in pieces)


def test_pieces_know_their_lines():
    data = (lines(map(step, range(20))) + '\n{"a":}\n' + lines(map(step, range(20, 30)))).encode()
    ranges, before, found = split(io.BytesIO(data), start=0, end=len(data), piece_bytes=1), 0, []
    assert len(ranges) == 31
    for start, end in ranges:
        _, reading = read(data, "a.json", start=start, end=end)
        found += [before + problem.line for problem in reading.problems]
        before += reading.lines
    assert (found, before) == ([22], 32)


@pytest.mark.parametrize("name", ["steps.jsonl", "requests.jsonl", "collector.pb", "collector-zstd.json"])
def test_a_growing_file_gives_each_span_once_and_no_problem(name):
    data, at, spans = FILES[name], 0, []
    for end in range(5, len(data) + 1):
        more, reading = read(data, name, start=at, end=end)
        assert reading.problems == []
        spans, at = spans + more, reading.resume_at
    assert (spans, at) == (clean(data, name), len(data))


@pytest.mark.parametrize("name", FILES)
def test_going_on_from_any_point_loses_nothing(name):
    data = FILES[name]
    for cut in range(1, len(data), 17):
        early, reading = read(data[:cut], name)
        late, _ = read(data, name, start=reading.resume_at)
        assert [span.span_id for span in (early if reading.resume_at else []) + late] == [
            span.span_id for span in clean(data, name)
        ]


@pytest.mark.parametrize("name", ["array.json", "page.json", "wide.jsonl", "members.jsonl.gz", "rows.csv"])
def test_what_may_be_written_anew_is_read_whole_again(name):
    assert read(FILES[name], name)[1].resume_at == 0


@pytest.mark.parametrize("name", ["steps.jsonl", "array.json", "documents.json", "rows.csv"])
def test_records_may_straddle_the_reading_window(name):
    copies = 2**21 // len(FILES[name]) // 8
    padding = b"\n" * (2**20 - len(FILES[name]) * copies // 2)
    data = (
        FILES[name] + padding * (name != "rows.csv") + (b"\n" + FILES[name]) * copies * (1 + 4 * (name == "rows.csv"))
    )
    assert len(clean(data, name)) == 3 * data.count(FILES[name])
