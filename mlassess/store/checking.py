"""Whether a run.json has the shape that record.py declares, without building a pydantic schema."""

import math
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, get_args, get_origin, get_type_hints, is_typeddict

from mlassess.metrics import METRICS
from mlassess.record import Record

_ALWAYS = ("format", "id", "name", "status", "created", "task")
_WHEN_FINISHED = ("config", "model", "split", "data", "rows", "metrics", "findings", "files")

_fields = cache(get_type_hints)


def damage(record: Any) -> str | None:
    """The first field that is missing or of the wrong shape."""
    if not isinstance(record, dict):
        return "its content"
    finished = record.get("status") == "finished"
    for name, kind in _fields(Record).items():
        needed = name in _ALWAYS or (finished and name in _WHEN_FINISHED)
        if not (fits(record[name], kind) if name in record else not needed):
            return name
    if finished:
        names = {tuple(scores) for scores in record["metrics"].values()}
        scored = {"train", "validation"} & set(record["metrics"])
        if not scored or len(names) != 1 or not set() < set(*names) <= set(METRICS):
            return "metrics"
    return None


def fits(value: Any, kind: Any) -> bool:
    origin, inner = get_origin(kind), get_args(kind)
    if is_typeddict(kind):
        return isinstance(value, dict) and all(
            fits(value[name], field) if name in value else name not in kind.__required_keys__
            for name, field in _fields(kind).items()
        )
    if origin is list:
        return isinstance(value, list) and all(fits(item, inner[0]) for item in value)
    if origin is dict:
        return isinstance(value, dict) and all(fits(item, inner[1]) for item in value.values())
    if origin is UnionType:
        return any(fits(value, option) for option in inner)
    if origin is Literal:
        return value in inner
    if kind is float:
        return isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))
    return kind is Any or isinstance(value, kind or NoneType)
