"""`init --join`: the key and the time of another table, worked out from both tables' values."""

from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlassess.array_types import Hashes
from mlassess.config.dataset import DatasetConfig, Reading
from mlassess.config.split import SplitConfig
from mlassess.datasets.ids import looks_like_id
from mlassess.datasets.joins.matching import cut_off_time
from mlassess.datasets.joins.planning import no_cut_off
from mlassess.datasets.joins.sheets import NEARLY_ALL, TypedSheet, as_floats
from mlassess.datasets.survey import survey_table
from mlassess.errors import UserError
from mlassess.locations import locate
from mlassess.reading.cells import Cells, glance, matches
from mlassess.reading.keys import key_hashes
from mlassess.splits import hints
from mlassess.splits.choosing import choose_split

# Both tables may have these, and mean different things by them.
_OWN_COUNTER = r"^(id|index|key|row ?(id|names?|number)?|unnamed 0)$"
_TIME_PART = rf"{hints.TIME}|^(hour|minute|second|quarter)$"


def with_joins(
    dataset: DatasetConfig, split: SplitConfig, tables: Sequence[Path], task: Any
) -> DatasetConfig:
    """`dataset` with a join for each of `tables`, and the time that they go by."""
    path, target = dataset.path or "", dataset.target or ""
    main = TypedSheet.open(path, dataset, [target])
    stated = dataset.model_dump(exclude_unset=True)
    joins = [join | {"path": locate(join["path"])} for join in stated.get("join", [])]
    for other in map(locate, tables):
        side = main if other == path else TypedSheet.open(other, Reading(), main.names.named)
        joins.append({"path": other, **_key_and_time(main, side, target, dataset.as_of)})
    timed = [join for join in joins if join.get("time") and not join.get("as_of")]
    own = [join for join in timed if join["path"] == path and "delay" not in join]
    if own or (timed and not dataset.as_of):
        data = survey_table(dataset.model_copy(update={"join": []}), task, split=split).dataset
        column = split.column or (own[0]["time"] if own else None)
        choice = choose_split(SplitConfig.model_validate({"column": column}), data)
        time = choice.structures.time if choice.structures else None
        if not (time and time.columns):
            raise no_cut_off(main.names.file, Path(timed[0]["path"]).name)
        if len(time.columns) == 1:
            stated["as_of"] = dataset.as_of or time.columns[0]
        for join in own:  # labels that overlap are not yet known to the next row
            join["delay"] = split.gap or choice.config.gap
            if split.grouped or choice.config.grouped:
                join["columns"] = []
    return DatasetConfig.model_validate(stated | {"join": joins})


def _key_and_time(
    main: TypedSheet, side: TypedSheet, target: str, as_of: str | None
) -> dict[str, Any]:
    dates = side.complete_dates()
    shared = [name for name in side.names.named if main.names.every(name)]
    times = dates or [name for name in shared if hints.is_like(name, hints.TIME)]
    found = sorted(_candidates(main, side, {target, *times}), reverse=True)
    pairs = {ours: theirs for *_, ours, theirs in found[:1]}
    if not pairs and dates and (days := main.complete_dates()) and side is not main:
        return {"key": {days[0]: dates[0]}}
    if not pairs:
        raise UserError(
            f"--join: no column of {side.names.file} seems to name the rows of {main.names.file}. "
            "Give the join in full: 'dataset.join=[{path: FILE, key: {MAIN_COLUMN: ITS_COLUMN}}]'."
        )
    time = None
    if _repeated(side, *pairs.values()):
        alone = _distinct(side, *pairs.values())
        varying = [one for one in times if _distinct(side, *pairs.values(), one) > alone]
        time = next(iter(sorted(varying or dates, key=lambda name: name != as_of)), None)
    elif side is not main:
        time = next((one for one in dates if _comes_later(main, side, pairs, one, as_of)), None)
    longer, beside = dict(pairs), [time] if time else []
    if _repeated(side, *pairs.values(), *beside) > 0.5:  # such as each store's products
        for *_, ours, theirs in found[1:]:
            longer.setdefault(ours, theirs)
            if not _repeated(side, *longer.values(), *beside):
                pairs = longer
                break
    key = pairs if list(pairs) != list(pairs.values()) else list(pairs)
    return {"key": key[0] if key == [*pairs][:1] else key} | ({"time": time} if time else {})


def _comes_later(
    main: TypedSheet, side: TypedSheet, pairs: dict[str, str], date: str, as_of: str | None
) -> bool:
    """Whether a table with one row for each key tells of events after some rows' time."""
    as_of = as_of or next(iter(main.complete_dates()), None)
    if not as_of or hints.is_like(date, hints.SUBJECT_DATE):
        return False
    is_column = main.names.every(as_of)
    now = as_floats(main.time(as_of)) if is_column else cut_off_time(as_of, True, main)
    times = pd.Series(as_floats(side.time(date)), _keys(side, *pairs.values()))
    return bool((times[times.index != 0].reindex(_keys(main, *pairs)).to_numpy() > now).any())


def _candidates(
    main: TypedSheet, side: TypedSheet, unfit: set[str]
) -> Iterator[tuple[int, float, bool, str, str]]:
    """Pairs of columns with values in common, after what ranks them: a larger one is likelier."""
    columns = product(_key_columns(main, unfit).items(), _key_columns(side, unfit).items())
    for (ours, (our_keys, is_text)), (theirs, (their_keys, _)) in columns:
        first, second = hints.words(ours), hints.words(theirs)
        refers = f"{_subject(main)} {first}" == second or f"{_subject(side)} {second}" == first
        is_named = refers or first.replace(" ", "") == second.replace(" ", "")
        ids = looks_like_id(ours) + looks_like_id(theirs)
        if side is main and (ours != theirs or not _repeated(main, ours)):
            continue
        if not (is_named or is_text or ids == 2):
            continue
        common = our_keys.index.intersection(their_keys.index)
        shared = our_keys[common].sum() * their_keys[common].sum()
        rank = 2 if is_named and ids else int(is_named or is_text)
        if first == second and hints.is_like(ours, _OWN_COUNTER) and shared < NEARLY_ALL:
            rank = 0
        if len(common) > 1:
            yield rank, len(common) * shared, is_named, ours, theirs


def _key_columns(table: TypedSheet, unfit: set[str]) -> dict[str, tuple[pd.Series, bool]]:
    """For each column of codes or whole numbers, each key's share, and whether they are text."""
    columns = {}
    for name in table.names.named:
        if name in unfit or hints.is_like(name, _TIME_PART) or table.holds_dates(name):
            continue
        some = Cells(glance(table.column(name).values)).as_text().values
        if not matches(some, r"-?\d*[.,]\d*[1-9]\d*").any():
            shares = pd.Series(_keys(table, name)).value_counts(normalize=True)
            is_text = bool(matches(some, r".*[^\d.,-].*").mean() > 0.5)
            columns[name] = shares[shares.index != 0], is_text
    return columns


def _subject(table: TypedSheet) -> str:
    """`customer`, for customers.csv."""
    return hints.words(table.names.file.split(".")[0]).removesuffix("s")


def _keys(table: TypedSheet, *names: str) -> Hashes:
    return key_hashes((table.column(name) for name in names), len(table.sheet))


def _distinct(table: TypedSheet, *names: str) -> int:
    return len(pd.unique(_keys(table, *names)))


def _repeated(table: TypedSheet, *names: str) -> float:
    """The share of the rows that have an earlier one's values in these columns."""
    keys = _keys(table, *names)
    return float(np.mean(pd.Series(keys).duplicated() & (keys != 0)))
