"""The values in a bill's cells, as providers and spreadsheets write them. Each function raises BadField."""

import calendar
import math
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

from loupe_core.importers.fields import EPOCH, BadField, shown, timestamp

Row = Mapping[str, Any]  # By `column_name`, without empty cells.

DAY = timedelta(days=1)
_EMPTY = ("", "-", "--", "–", "null", "none", "n/a")
_CURRENCY_SIGNS = {"€": "eur", "£": "gbp", "¥": "jpy", "₹": "inr"}
_DOLLARS = re.compile(r"(?i)us\$|usd|\$|[\s'’]")
_POINT = re.compile(r"[1-9]\d{0,2}(,\d{2,3})*,\d{3}\.\d*|[1-9]\d{0,2}(,\d{3}){2,}|(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_COMMA = re.compile(r"[1-9]\d{0,2}(\.\d{3})+,\d*|[1-9]\d{0,2}(\.\d{3}){2,}|\d+,\d+([eE][+-]?\d+)?")
_ONE_GROUP = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_MONTH_FORMS = ("%Y-%m", "%Y/%m", "%m/%Y", "%m.%Y", "%m-%Y", "%b %Y", "%B %Y", "%b-%Y")
_DAY_FORMS = ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y")
_DAY_FORMS_US = ("%b %d, %Y", "%B %d, %Y")
_SLASHED = re.compile(r"(\d\d?)[/-](\d\d?)[/-](\d{4})")
_TIME_OF_DAY = re.compile(r"[ T]+\d\d?:\d\d.*")


@lru_cache(maxsize=1024)
def column_name(title: str) -> str:
    """`Amount (USD)` is `amount_usd`."""
    spelled = "".join(f" {_CURRENCY_SIGNS[char]}" if char in _CURRENCY_SIGNS else char for char in title.lower())
    return re.sub(r"[\W_]+", "_", spelled).strip("_")


def filled(cells: Mapping[str, Any]) -> Row:
    values = ((name, " ".join(value.split()) if isinstance(value, str) else value) for name, value in cells.items())
    return {
        column_name(name): value
        for name, value in values
        if value is not None and not (isinstance(value, str) and value.lower() in _EMPTY)
    }


def label(row: Row, *columns: str) -> str | None:
    """The text of the first of these columns that is filled."""
    return next((str(row[name]) for name in columns if name in row), None)


def identity(row: Row, *, without: Collection[str] = ()) -> tuple[tuple[str, str], ...]:
    return tuple(sorted((name, str(value)) for name, value in row.items() if name not in without))


def require_dollars(currency: str | None) -> None:
    if currency and currency.lower() not in ("usd", "$", "us$"):
        raise BadField(
            f"the bill is in {shown(currency.upper())}, and Loupe's prices are in US dollars; "
            "export it in USD, or convert its amounts"
        )


def money(row: Row, column: str) -> float:
    """An amount, which may be negative: `-5`, `($5.00)`."""
    if column not in row:
        raise BadField(f"{column} is empty; write 0, or remove the row")
    text = _DOLLARS.sub("", str(row[column])).replace("−", "-")
    if unit := re.fullmatch(r"[-(]?([A-Z]{1,3}|[€£¥₹])?[-\d.,]+([A-Z]{3}|[€£¥₹])?\)?", text):
        require_dollars(_CURRENCY_SIGNS.get(sign := unit[1] or unit[2], sign))
    if negative := re.fullmatch(r"-(.+)|(.+)-|\((.+)\)", text):
        text = negative[1] or negative[2] or negative[3]
    if "," in text and _ONE_GROUP.fullmatch(text):
        raise BadField(f"{column} is {shown(row[column])}, where the comma may be a decimal mark; use a point")
    return _number(text, row, column) * (-1 if negative else 1)


def count(row: Row, *columns: str) -> float:
    """The first of these columns that is filled, or 0. A count is whole, so `1.234` is grouped in thousands."""
    if not (column := next((name for name in columns if name in row), None)):
        return 0
    text = re.sub(r"[\s'’]", "", str(row[column]))
    if isinstance(row[column], str) and _ONE_GROUP.fullmatch(text):
        text = re.sub(r"[.,]", "", text)
    return _number(text, row, column)


def _number(text: str, row: Row, column: str) -> float:
    number = math.nan
    if _POINT.fullmatch(text):
        number = float(text.replace(",", ""))
    elif _COMMA.fullmatch(text):
        number = float(text.replace(".", "").replace(",", "."))
    if not number < 1e18:
        raise BadField(f"{column} is {shown(row[column])}, not a number such as 1234.56")
    return number


def moment(row: Row, column: str) -> datetime:
    """A time in ISO 8601 or Unix form, or the start of a day."""
    if column not in row:
        raise BadField(f"{column} is empty; fill it in, or remove the row")
    value = row[column]
    if isinstance(value, str) and re.search(r"(?i)\de\+\d", value):
        raise BadField(f"{column} is {shown(value)}, which has lost digits in a spreadsheet; use the original export")
    if isinstance(value, str) and re.fullmatch(r"\d{1,3}([,. ]\d{3}){3}", value):
        value = re.sub(r"\D", "", value)
    with suppress(ValueError):  # Azure writes times without seconds.
        value = datetime.fromisoformat(value) if isinstance(value, str) and "-" in value else value
    with suppress(BadField):
        if microseconds := timestamp(value, column, strict=True):
            return _checked(EPOCH + timedelta(microseconds=microseconds), row, column)
    return _day(row, column)


def period(row: Row, column: str) -> tuple[datetime, datetime]:
    """The start and the end of the day or the month that a cell names."""
    text = str(row.get(column, ""))
    forms = (*_MONTH_FORMS, "%b-%y", "%Y%m") if "month" in column else _MONTH_FORMS
    start = _parsed(text, forms)
    if start or "month" in column:
        return month_around(_checked(start, row, column) if start else _day(row, column))
    start = _day(row, column)
    return start, start + DAY


def month_around(day: datetime) -> tuple[datetime, datetime]:
    first = day.replace(day=1)
    return first, first + calendar.monthrange(day.year, day.month)[1] * DAY


def _day(row: Row, column: str) -> datetime:
    if column not in row:
        raise BadField(f"{column} is empty; fill it in, or remove the row")
    text = str(row[column])
    date_part = _TIME_OF_DAY.sub("", text)
    if found := _parsed(date_part, (*_DAY_FORMS, *_DAY_FORMS_US, *(["%Y%m%d"] if len(date_part) == 8 else []))):
        return _checked(found, row, column)
    if _SLASHED.fullmatch(date_part):
        readings = {_parsed(date_part.replace("-", "/"), [form]) for form in ("%d/%m/%Y", "%m/%d/%Y")} - {None}
        if len(readings) > 1:
            raise BadField(f"{column} is {shown(text)}, where either number may be the month; write it as YYYY-MM-DD")
        if found := next(iter(readings), None):
            return _checked(found, row, column)
    raise BadField(f"{column} is {shown(text)}, not a date such as 2026-11-30 or a month such as 2026-11")


def _parsed(text: str, forms: Collection[str]) -> datetime | None:
    for form in forms:
        with suppress(ValueError):
            return datetime.strptime(text, form).replace(tzinfo=UTC)
    return None


def _checked(time: datetime, row: Row, column: str) -> datetime:
    if not 2000 <= time.year <= 2100:
        raise BadField(f"{column} is {shown(row[column])}, which is not in the years 2000 to 2100")
    return time
