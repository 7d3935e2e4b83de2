"""One spelling for an id or a code that file formats write in several ways."""

import pyarrow as pa
import pyarrow.compute as pc

_DAY = r"\d{4}-\d\d-\d\d"
_RESPELLABLE = rf"^(-?\d+\.0+$|{_DAY}[T ]\d)"
# Towards what most CSV files hold, so that few tables are respelled at all.
_RULES = (
    (r"^(-?\d+)\.0+$", r"\1"),
    (rf"^({_DAY})T(\d)", r"\1 \2"),
    (rf"^({_DAY} \d\d:\d\d)($|[Z+-])", r"\1:00\2"),
    (rf"^({_DAY} [\d:]+)(?:\.0+|(\.\d*[1-9])0+)($|[Z+-])", r"\1\2\3"),
    (rf"^({_DAY} [\d:.]+)(Z|\+00|\+0000)$", r"\1+00:00"),
    (rf"^({_DAY}) 00:00:00$", r"\1"),
)
_OTHER_DAY = r"^(\d{1,2}[/.-]\d{1,2}[/.-]\d{4}|\d{4}/\d{1,2}/\d{1,2})$"
_DAY_ORDERS = ("%Y/%m/%d", "%m/%d/%Y", "%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y")


def usual_spelling(texts: pa.Array) -> pa.Array:
    """1.0 as 1, and dates as 2024-01-31 or 2024-01-31 09:30:00. Other text stays as it is."""
    if _all_match(texts[:1], _OTHER_DAY) and _all_match(texts, _OTHER_DAY):
        return _year_first(texts)
    if pc.any(pc.match_substring_regex(texts, _RESPELLABLE)).as_py():
        for pattern, replacement in _RULES:
            texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts


def _all_match(texts: pa.Array, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(texts, pattern)).as_py())


def _year_first(texts: pa.Array) -> pa.Array:
    """By the first order of day, month and year that reads them all."""
    for order in _DAY_ORDERS:
        days = pc.strptime(texts, order, "s", error_is_null=True)
        if not days.null_count:
            return days.cast(pa.date32()).cast(texts.type)
    return texts
