"""Copies of one span that different versions of an importer have read."""

import polars as pl
import pytest

from loupe_core.assemble import assemble
from loupe_core.importers import format_traits
from loupe_core.schema.tables import span_frame
from tests.support.spans import call


def step_from(*copies):
    """Each copy is the version of its importer, and a span."""
    frames = [span_frame([span], sources=["test"], versions={span.format: version}) for version, span in copies]
    (step,) = assemble(pl.concat(frames).lazy(), format_traits()).steps.iter_rows(named=True)
    return step


def test_a_value_that_the_newer_importer_cleared_stays_cleared():
    step = step_from((1, call("a", reported_cost_usd=0.5)), (2, call("a", tokens=None, kind="other")))
    assert (step["kind"], step["input_tokens"], step["reported_cost_usd"]) == ("other", None, None)


def test_a_more_finished_copy_wins_although_an_older_importer_read_it():
    step = step_from((1, call("a", tokens=(100, 50))), (2, call("a", end=None, tokens=(100, 1), provider="openai")))
    assert (step["output_tokens"], step["provider"]) == (50, "openai")


@pytest.mark.parametrize("versions", [(1, 9), (9, 1)])
def test_versions_of_different_formats_are_not_compared(versions):
    fuller = call("a", name="fuller", provider="openai", reported_cost_usd=0.5)
    step = step_from(*zip(versions, [fuller, call("a", format="langfuse", service_tier="flex")], strict=True))
    assert (step["name"], step["provider"], step["service_tier"]) == ("fuller", "openai", "flex")
