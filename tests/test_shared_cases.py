"""Trace files from real SDKs and exports, with known totals. They lie beside the checkout, where there are any."""

import json
from pathlib import Path

import pytest

from tests.support.cli import loupe

CASES = sorted(path.parent for path in (Path(__file__).parents[2] / "shared" / "cases").rglob("expected.json"))
REMARKS = {"source", "notes", "refused", "may_refuse"}

pytestmark = pytest.mark.skipif(not CASES, reason="There is no ../shared/cases beside this checkout.")


def roughly(value):
    if isinstance(value, dict):
        return {key: roughly(one) for key, one in value.items()}
    return pytest.approx(value, rel=1e-4) if isinstance(value, float) else value


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.parent.name}/{case.name}")
def test_totals(case):
    expected = json.loads((case / "expected.json").read_text(encoding="utf-8"))

    ingest = loupe("ingest", case / "traces")

    assert ingest.status in ((0, 1) if "may_refuse" in expected else (int("refused" in expected),)), ingest.err
    if ingest.status:
        assert any(path.name in ingest.err for path in (case / "traces").rglob("*.*"))
    summary = loupe("summary", "--json").json
    for key, value in expected.items():
        if key not in REMARKS and value is not None:
            assert summary[key] == roughly(value), key
