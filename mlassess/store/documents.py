"""Typed JSON, written and read by pydantic. An unknown field or kind is refused."""

import re
from datetime import datetime
from functools import cache
from typing import Annotated, Any

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

# What a page can draw.
LARGEST = 1e300  # leaves an axis room for its margins
Amount = Annotated[float, Field(ge=-LARGEST, le=LARGEST)]
Count = Annotated[int, Field(ge=-(2**53), le=2**53)]

_ISO = re.compile(r"\d{4}-\d\d-\d\d(T\d\d:\d\d(:\d\d(\.\d+)?)?)?", re.ASCII)
_STRICT = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    # In a list, since pydantic hands a config down to the classes inside but not to the top one.
    return TypeAdapter(list[kind], config=_STRICT)


def document_bytes(kind: Any, document: Any) -> bytes:
    return _adapter(kind).dump_json([document])[1:-1]


def parse_document(kind: Any, content: bytes) -> Any:
    """Raises ValueError with the first field that is missing, unknown or of the wrong type."""
    try:
        [document] = _adapter(kind).validate_json(b"[" + content + b"]")
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"][1:])) or "its content"
        raise ValueError(f"{field}: {first['msg']}") from None
    return document


def are_numbers(values: list[Any]) -> bool:
    return all(isinstance(value, int | float) for value in values)


def are_dates(values: list[Any]) -> bool:
    """Raises ValueError for a day that the calendar lacks."""
    return all(
        isinstance(value, str) and _ISO.fullmatch(value) and datetime.fromisoformat(value)
        for value in values
    )
