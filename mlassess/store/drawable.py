"""The values that a page can draw, for the documents that hold its figures."""

import re
from datetime import datetime
from typing import Annotated, Any

from pydantic import Field

LARGEST = 1e300  # leaves an axis room for its margins
Amount = Annotated[float, Field(ge=-LARGEST, le=LARGEST)]
Count = Annotated[int, Field(ge=-(2**53), le=2**53)]

_ISO = re.compile(r"\d{4}-\d\d-\d\d(T\d\d:\d\d(:\d\d(\.\d+)?)?)?", re.ASCII)


def are_numbers(values: list[Any]) -> bool:
    return all(isinstance(value, int | float) for value in values)


def are_dates(values: list[Any]) -> bool:
    """Raises ValueError for a day that the calendar lacks."""
    return all(
        isinstance(value, str) and _ISO.fullmatch(value) and datetime.fromisoformat(value)
        for value in values
    )
