"""Typed JSON, written and read by pydantic. An unknown field or kind is refused."""

from functools import cache
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError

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
