"""Parts of reports in a form that tests can compare."""

from loupe_core.reports.compare.document import verdict_fields
from loupe_core.reports.documents import as_json


def verdict_json(comparison):
    return as_json(verdict_fields(comparison))
