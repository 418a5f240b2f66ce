import random
import string
import uuid

import polars as pl
import pytest

from loupe_core.schema.signatures import exception, signature

CHAINED = """Traceback (most recent call last):
  File "/app/a.py", line 3, in get
    return cache[key]
KeyError: 'a'

During handling of the above exception, another exception occurred:

Traceback (most recent call last):
  File "/app/a.py", line 5, in get
    raise ValueError(f"no order {key}")
    ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
ValueError: no order 1234
"""
GROUP = """  + Exception Group Traceback (most recent call last):
  |   File "a.py", line 9, in main
  | ExceptionGroup: unhandled errors in a TaskGroup (1 sub-exception)
  +-+---------------- 1 ----------------
    | Traceback (most recent call last):
    |   File "a.py", line 4, in work
    |     raise TimeoutError("slow")
    | TimeoutError: slow
    +------------------------------------
"""


def signatures(*errors):
    return pl.DataFrame({"error": errors}).select(signature(exception(pl.col("error")))).to_series().to_list()


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        ("ConnectTimeout: no answer after 1,204.5 ms", "ConnectTimeout: no answer after <n> ms"),
        ("KeyError: 'order_4812'", "KeyError: 'order_<n>'"),
        ("balance is -12.50 at 2026-11-02T09:00:01+00:00", "balance is <n> at <n>"),
        ("cannot reach 10.0.3.17:5432", "cannot reach <n>"),
        ("订单123不存在", "订单<n>不存在"),
        ("GET https://shop.example/a?b=1&c=x failed.", "GET <url> failed."),
        ("no user ann.lee@shop.example", "no user <email>"),
        ("No such file: '/srv/my data/a b.txt'", "No such file: '<path>'"),
        (r"cannot open C:\Users\ann\x.db: locked", "cannot open <path>: locked"),
        ("src/shop/api.py and report.csv are missing", "<path> and <path> are missing"),
        ("I/O error: expected application/json", "I/O error: expected application/json"),
        ("HTTP 429: retry in 429 s", "HTTP 429: retry in <n> s"),
        ("Error code: 503 - busy", "Error code: 503 - busy"),
        ("got 404 Not Found after 404 ms", "got 404 Not Found after <n> ms"),
        ("upstream returned 503", "upstream returned 503"),
        ("the query returned 450 rows", "the query returned <n> rows"),
        ("job 137 returned non-zero exit status 137.", "job <n> returned non-zero exit status 137."),
        ("expired on Mon, 02 Nov 2026 09:00:00 GMT", "expired on <n> GMT"),
        ("pod api-7d9f8b6c5-xkqzp is gone", "pod api-<n> is gone"),
        ("S3UploadFailedError: part 7", "S3UploadFailedError: part <n>"),
        ("\x1b[31mtoo\r\n  slow\x1b[0m", "too slow"),
        (CHAINED, "ValueError: no order <n>"),
        (CHAINED.replace("\n", "\r\n"), "ValueError: no order <n>"),
        (CHAINED.replace("\n  File", "\n\n\n  File").replace("\nValue", "\n\n\nValue"), "ValueError: no order <n>"),
        (GROUP, "TimeoutError: slow"),
        (
            "TypeError: x is undefined\n    at get (/app/a.js:3:9)\n    at main (/app/a.js:9:1)",
            "TypeError: x is undefined",
        ),
        ("panic: nil map\n\ngoroutine 7 [running]:\nmain.main()", "panic: nil map"),
        pytest.param("no " * 100_000, ("no " * 100).strip(), id="long"),
    ],
)
def test_signature(error, expected):
    assert signatures(error) == [expected]


@pytest.mark.parametrize(
    "error",
    [
        *("Error 401", "Upstream failed (503)", "401", "429 status code (no body)", "Exception: 502", "[500] busy"),
        *('{"code": 429}', '{"error":{"code":-32601,"message":"no"}}', "{'error_code': '1045'}"),
        *("[Errno 2] failed", "[WinError 5] denied", "failed (os error 28)", "SQLSTATE[42P01]", "ORA-00942: no table"),
        *("gRPC failed, code=14", "rpc error: code = 14", "closed with code 1006", "HTTPException: 404: no order"),
        *("Command exited with 137", "Command exited with 1", "exit 137", "exit code -9", "killed by signal 9"),
        *("KeyError: 'address1'", "KeyError: 'sha256'", "KeyError: 'ipv4_address'", "has no attribute 'line_12'"),
    ],
)
def test_a_status_a_code_or_a_name_is_the_cause_and_is_kept(error):
    assert signatures(error) == [error]


@pytest.mark.parametrize(
    "error",
    [
        *("Error: 500 rows were skipped", "exited with 3 errors", "failed with 404.5 points", "500 items left"),
        *("unknown zip code 94107", '{"zip_code": 94107}', '{"code": 483920}', "no order (4711)", "in get(404)"),
        *("KeyError: 'user48'", "KeyError: 404", "Internal error 48213", "500,000 is too many"),
    ],
)
def test_a_quantity_or_an_id_that_looks_like_a_code_is_masked(error):
    assert not set(signatures(error)[0]) & set(string.digits)


def test_random_ids_share_a_signature_whether_or_not_they_hold_a_digit():
    draw = random.Random(1)

    def error():
        call = "".join(draw.choices(string.ascii_letters + string.digits, k=24))
        return f"run {uuid.UUID(int=draw.getrandbits(128))} at {draw.getrandbits(32):08x} lost call_{call}"

    assert set(signatures(*(error() for _ in range(5000)))) == {"run <n> at <n> lost call_<n>"}
