"""What a date's text leaves open or adds: its century, and its offset from UTC."""

import re
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mlassess.array_types import Integers, Mask, Times
from mlassess.reading.cells import Cells, among, glance, groups, matches

Offsets = NDArray[np.timedelta64]

LAST_SHORT_YEAR = 2068  # as strptime reads two digits
OFFSET = r"(?P<sign>[+-])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?"

_CLOCK = r"(?i).*(?:\d[:.]\d\d|\dT\d{4})[\d:.,]* ?(?:[ap]\.?m\.?)? ?"
_ZONED = _CLOCK + r"(z|utc|gmt|(utc|gmt)?[+-]\d\d(:?\d\d)?)"
_BIRTH = re.compile(r"birth|born|\bdob\b", re.IGNORECASE)
# Fixed, so that a file is read the same on any day. Later years are found from the dates alone.
_PRESENT = 2026
_YEARS_AHEAD = 40  # as far as contracts and loans run


def utc_offsets(cells: Cells) -> Offsets | None:
    """(rows,): how far each date's clock is ahead of UTC. None if the dates name no zone."""
    values = cells.values
    if not cells.is_text:
        if not getattr(values.type, "tz", None):
            return None
        zoned = values.cast(pa.timestamp("us", values.type.tz), safe=False)
        ahead = pc.subtract(pc.local_timestamp(zoned), zoned.cast(pa.timestamp("us")))
        return cells.spread(ahead.fill_null(0).to_numpy(zero_copy_only=False))
    if not matches(glance(values.filter(~cells.empty())), _ZONED).any():
        return None
    endings = Cells(pc.utf8_slice_codeunits(values, -6)).distinct()  # there are only a few
    minutes = offset_minutes(groups(endings.values, f"{OFFSET}$"))
    return cells.spread(endings.spread(minutes).astype("timedelta64[m]"))


def offset_minutes(found: dict[str, pa.Array]) -> Integers:
    """From the groups of OFFSET; 0 where there is none."""
    minutes = 60 * whole_numbers(found["zone_hour"]) + whole_numbers(found["zone_minute"])
    return np.where(among(found["sign"], ["-"]), -minutes, minutes)


def whole_numbers(digits: pa.Array) -> Integers:
    """With 0 for empty text."""
    return np.asarray(pc.utf8_lpad(digits, 1, "0").cast(pa.int64()).to_numpy())


def zone_of(offsets: Offsets | None) -> Literal["utc", "local"] | None:
    if offsets is None:
        return None
    return "local" if offsets.any() else "utc"


def months_of(times: Times) -> Integers:
    """From 1 to 12."""
    return times.astype("datetime64[M]").astype(np.int64) % 12 + 1


def months_on_utc(local: Times, offsets: Offsets) -> list[int]:
    """The months in which a clock that is sometimes off UTC may be on it, as London's in winter."""
    present = ~np.isnat(local)
    months, shifted = months_of(local[present]), offsets[present].astype(bool)
    if shifted.all():
        return []
    never = np.setdiff1d(months[shifted], months[~shifted])
    return [month for month in range(1, 13) if month not in never]


def _years(times: Times) -> Integers:
    return times.astype("datetime64[Y]").astype(np.int64) + 1970


def in_century(times: Times, short: Mask, last_year: int) -> Times:
    """(values,): with those whose year is `short` moved into the 100 years up to `last_year`."""
    months = times.astype("datetime64[M]")
    centuries = np.where(short & ~np.isnat(times), (last_year - _years(times)) // 100, 0)
    return np.asarray(months + (1200 * centuries).astype("timedelta64[M]") + (times - months))


def guess_last_year(name: str, times: Times) -> int:
    """The latest year that a column's two digits mean; `times` may be in any century.

    They are in the past, unless they carry on from recent years, as due dates do.
    """
    now = _PRESENT
    ahead = np.unique((_years(times[~np.isnat(times)]) - now) % 100)  # 99 is last year
    future = ahead[(ahead > 0) & (ahead <= _YEARS_AHEAD)]
    if not len(future) or _BIRTH.search(name.replace("_", " ")):
        return now
    recent = ((ahead == 0) | (ahead > 75)).any()
    older = ((ahead > _YEARS_AHEAD) & (ahead <= 75)).any()
    if not older and (recent or future[-1] <= 10):
        return now + int(future[-1])
    # A long history may still run a few years on; births from 1930 run all the way round.
    unbroken = future[np.cumsum(np.diff(future, prepend=0) > 2) == 0]
    return now + int(unbroken[-1]) if recent and len(unbroken) and unbroken[-1] <= 15 else now


def last_year_for_new_rows(times: Times) -> int:
    """The end of the 100 years that best hold training's dates and those still to come."""
    present = times[times < np.datetime64(f"{_PRESENT + 60}")]  # not 9999-12-31
    if not len(present):
        return LAST_SHORT_YEAR
    first, last = _years(np.array([present.min(), present.max()])).tolist()
    return int(max(last, min(max(last, _PRESENT) + 20, first + 90), 100))
