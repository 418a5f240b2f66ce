"""FOCUS, the cost format that AWS, Azure and Google Cloud export: https://focus.finops.org/focus-specification/

It has no column for a model, and its units for tokens differ by cloud. So the model is found in the row's descriptions,
and tokens are not read.
"""

import re

from loupe_core.importers.bills.cells import Row, identity, label, moment, money, require_dollars
from loupe_core.schema.bills import BillLine, Kind

_MODEL_SERVICE = re.compile(r"(?i)bedrock|open ?ai|foundry models|gemini|claude|anthropic")
_MIXED_SERVICE = re.compile(r"(?i)vertex|cognitive services|azure ai|foundry")  # These also sell other things.
_CLOUDS = {"aws|amazon": "aws", "microsoft|azure": "azure", "google": "google"}
_VARIANT = r"sonnet|opus|haiku|mini|nano|micro|pro|flash|lite|turbo|codex|chat|small|large|ada|audio|realtime|oss"
_MODEL = re.compile(
    rf"(?i)(?<![a-z0-9])(?:(?:claude|gpt|gemini|nova|text[ -]embedding)(?=[ -]?(?:\d|{_VARIANT}))|o\d)"
    rf"(?:[ -]?(?:{_VARIANT})(?![a-z])|[ -]?(?<!\d)\d(?:\.\d)?o?(?![\dkm]))*"
)
_DESCRIPTIONS = ("skumeter", "x_skumetername", "chargedescription", "servicename", "x_usagetype")
_MEASURE = re.compile(r"cost|price|quantity|credits|exporttime|export_time|exchange")
_KINDS: dict[str, Kind] = {"credit": "credit", "adjustment": "credit", "tax": "tax", "purchase": "fee"}


def read_row(row: Row) -> BillLine:
    start, end = moment(row, "chargeperiodstart"), moment(row, "chargeperiodend")
    texts = [str(row[name]) for name in _DESCRIPTIONS if name in row]
    model = next((found[0] for text in texts if (found := _MODEL.search(text))), None)
    about = " ".join(texts)
    has_tokens = "token" in f"{about} {label(row, 'consumedunit', 'pricingunit')}".lower()
    if not (_MODEL_SERVICE.search(about) or (_MIXED_SERVICE.search(about) and (model or has_tokens))):
        return BillLine(start=start, end=end)
    require_dollars(label(row, "billingcurrency"))
    kind = _KINDS.get((label(row, "chargecategory") or "").lower(), "usage" if model or has_tokens else "fee")
    cloud = label(row, "hostprovidername", "providername", "serviceprovidername", "invoiceissuername")
    return BillLine(
        start=start,
        end=end,
        identity=identity(row, without=[name for name in row if _MEASURE.search(name) and "id" not in name]),
        kind=kind,
        provider=next((name for names, name in _CLOUDS.items() if re.search(names, cloud or "", re.IGNORECASE)), cloud),
        project=label(row, "subaccountname", "subaccountid"),
        project_id=label(row, "subaccountid"),
        model=model if model and kind == "usage" else texts[0],
        usd=money(row, "billedcost"),
    )
