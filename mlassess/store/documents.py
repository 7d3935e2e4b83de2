"""A run's JSON files, checked so that whatever draws them can rely on their shape."""

import json
import re
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any

from mlassess.store.checking import fits
from mlassess.store.run import Run, damaged, read_file

Checks = Iterator[tuple[str, bool]]  # a field, and whether it holds

_ISO = re.compile(r"\d{4}-\d\d-\d\d(T\d\d:\d\d(:\d\d(\.\d+)?)?)?", re.ASCII)
LARGEST = 1e300  # leaves an axis room for its margins


def read_document(run: Run, name: str, kind: Any, checks: Callable[[Any], Checks]) -> Any:
    """`checks` sees a document of the declared `kind`, and is not resumed after a failure."""
    try:
        document = json.loads(read_file(run, name), parse_float=_amount, parse_int=_count)
        if not fits(document, kind):
            raise ValueError("a field is missing or of the wrong type")
        if field := next((field for field, holds in checks(document) if not holds), None):
            raise ValueError(f"{field} is wrong")
    except (ValueError, RecursionError) as error:
        raise damaged(run, name, error) from None
    return document


def _amount(text: str) -> float:
    if abs(value := float(text)) > LARGEST:
        raise ValueError(f"{value} is out of range")
    return value


def _count(text: str) -> int:
    if abs(value := int(text)) > 2**53:
        raise ValueError(f"{text[:30]} is out of range")
    return value


def are_numbers(values: list[Any]) -> bool:
    return all(isinstance(value, int | float) for value in values)


def are_dates(values: list[Any]) -> bool:
    """Raises ValueError for a day that the calendar lacks."""
    return all(
        isinstance(value, str) and _ISO.fullmatch(value) and datetime.fromisoformat(value)
        for value in values
    )
