"""The JSON that reports return. A document's type gives both its keys and its JSON schema."""

import json
from collections.abc import Mapping
from typing import Any, Self

import msgspec
import polars as pl
import pydantic
import pydantic_core


class Document(msgspec.Struct, frozen=True):
    """A JSON object. Its fields may hold other documents, and the library's `Run` and `Step`."""

    @classmethod
    def from_row(cls, row: Mapping[str, Any], **more: Any) -> Self:
        """Take each field that is not in `more` from `row`."""
        return cls(**{name: row[name] for name in cls.__struct_fields__ if name not in more}, **more)


def mapping(frame: pl.DataFrame, key: str, value: str) -> dict[str, Any]:
    """Two columns as one JSON object."""
    return dict(frame.select(key, value).iter_rows())


def as_json(document: Any) -> Any:
    """The document as plain lists, dicts and values. NaN and infinity become None, and times ISO 8601 text."""
    return json.loads(pydantic_core.to_json(document, inf_nan_mode="null", fallback=_encodable))


def json_schema(document_type: Any) -> dict[str, Any]:
    return msgspec.json.schema(document_type, schema_hook=_model_schema)


def _encodable(value: Any) -> Any:
    return msgspec.structs.asdict(value) if isinstance(value, Document) else str(value)


def _model_schema(model: type[pydantic.BaseModel]) -> dict[str, Any]:
    return model.model_json_schema(mode="serialization")
