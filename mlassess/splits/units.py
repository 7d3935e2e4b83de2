"""Each row's time and group, as a resolved `split` section names them."""

from datetime import timedelta

import numpy as np
import pandas as pd

from mlassess.array_types import Array, Hashes, Indices
from mlassess.config.split import MOST_ID_PARTS, SplitConfig, is_number
from mlassess.datasets.dataset import Dataset
from mlassess.errors import UserError, listing, quote, suggest
from mlassess.reading.header import fold
from mlassess.reading.packed_dates import number_as_date
from mlassess.splits.keys import content_hashes, file_columns
from mlassess.splits.neighbours import neighbour_groups
from mlassess.splits.times import LEAST_DATED, row_times

_BETWEEN_PARTS = r"[ _./:#|-]+"
_FEWEST_COPIES = 0.01  # of the rows; fewer do not make the rows dependent to speak of


def find_columns(data: Dataset, names: list[str], key: str) -> list[str]:
    """The names as the data set spells them."""
    by_fold = {fold(name): name for name in data.columns}
    for name in names:
        if fold(name) not in by_fold:
            raise UserError(
                f"{key}: {quote(name)} is no column of {data.source}, or is its target or id. "
                + suggest(name, data.columns)
            )
    return [name if name in data.columns else by_fold[fold(name)] for name in names]


def split_times(config: SplitConfig, data: Dataset) -> Array | None:
    """(rows,) of dates or numbers, missing at the few undated rows."""
    if config.follows_file and data.places.shuffled:
        raise UserError(
            "split.file_order: a query's rows come in no fixed order. Select a column that dates "
            "them, and name it in split.column."
        )
    if config.follows_file:
        return data.rows.astype(np.float64)
    if not config.time_columns:
        return None
    names = find_columns(data, config.time_columns, "split.column")
    times = row_times(data.columns, names)
    if len(names) == 1 and times.dtype.kind == "M":
        times = data.moments(names[0])
    undated = np.flatnonzero(pd.isna(times))
    if len(undated) > (1 - LEAST_DATED) * len(times):
        order = " Parts run from the year down." if len(names) > 1 else ""
        raise UserError(
            f"{data.place(int(undated[0]))}, column {listing(names)}: no time, as in "
            f"{len(undated):,} of {len(times):,} rows. split.column sets aside a tenth at most."
            f"{order} Fill them in, remove those rows, or use split.type: random."
        )
    return times


def in_dates(config: SplitConfig, data: Dataset) -> SplitConfig:
    """Where dates are written as numbers, such as 20240131, a gap and a first value may be too."""
    names = find_columns(data, config.time_columns, "split.column")
    if len(names) != 1 or names[0] not in data.number_steps:
        return config
    changes = {}
    if config.gap and not isinstance(config.gap, str):
        gap = config.gap * data.number_steps[names[0]]
        changes["gap"] = f"{gap / timedelta(days=1):.12f}d"
    for key in ("validation", "test"):
        size = getattr(config, key)
        if isinstance(size, str) and is_number(size) and (moment := number_as_date(size)):
            changes[key] = moment.isoformat()
    return config.model_copy(update=changes)


def group_columns(config: SplitConfig, data: Dataset) -> pd.DataFrame | None:
    """The columns in which the rows of one group are equal."""
    if config.group:
        return data.columns[find_columns(data, [config.group], "split.group")]
    if config.id_parts and data.ids is not None:
        return id_parts(data.ids).reindex(columns=config.id_parts).astype("category")
    if config.neighbours:
        return _clusters(config.neighbours, data)
    if config.together == "copies":
        return file_columns(data)
    if isinstance(config.together, list):
        return data.columns[find_columns(data, config.together, "split.together")]
    return None


def id_parts(ids: pd.Series) -> pd.DataFrame:
    """Columns 1, 2 and so on: the runs of letters and digits. `rec_S01-3` is rec, S01 and 3.

    An id with nothing between them ends a part after its digits: `S01T3` is S01 and T3.
    """
    ids = ids.reset_index(drop=True).astype("string[pyarrow]")
    if not ids.str.contains(_BETWEEN_PARTS).any():
        ids = ids.str.replace(r"(\d)(\D)", r"\1 \2", regex=True)
    parts = ids.str.split(_BETWEEN_PARTS, n=MOST_ID_PARTS, expand=True, regex=True)
    return parts.rename(columns=lambda place: place + 1)


def _clusters(names: list[str] | str, data: Dataset) -> pd.DataFrame:
    """One column that names each row's cluster after one of its rows, whatever their order."""
    table = file_columns(data)
    if isinstance(names, list):
        table = data.columns[find_columns(data, names, "split.neighbours")]
    hashes = content_hashes(table)
    order = np.argsort(hashes, kind="stable")
    clusters = np.empty(len(table), np.intp)
    clusters[order] = neighbour_groups(table.take(order))
    least = pd.Series(hashes >> np.uint64(11)).groupby(clusters).transform("min")
    return pd.DataFrame({"cluster": least.astype(str).astype("category")})


def split_groups(config: SplitConfig, data: Dataset) -> Indices | None:
    """(rows,) codes, or None if the split has no groups to speak of."""
    return groups_of(config, group_columns(config, data))


def groups_of(config: SplitConfig, columns: pd.DataFrame | None) -> Indices | None:
    """The same, from the `group_columns`."""
    if columns is None:
        return None
    groups = group_codes(columns)
    # Stable keys hold copies together by themselves, and so does their one time.
    held_anyway = not config.grouped and (config.stable or bool(config.time_columns))
    if held_anyway and np.mean(np.bincount(groups)[groups] > 1) < _FEWEST_COPIES:
        return None
    return groups


def group_codes(columns: pd.DataFrame) -> Indices:
    """(rows,) codes in order of first appearance. A row with no values is a group of its own."""
    values = columns.iloc[:, 0] if columns.shape[1] == 1 else content_hashes(columns)
    codes = pd.factorize(values)[0]
    alone = np.flatnonzero(columns.isna().all(axis=1))
    codes[alone] = -1 - alone
    return np.asarray(pd.factorize(codes)[0])


def side_keys(config: SplitConfig, columns: pd.DataFrame | None, keys: Hashes) -> Hashes:
    """(rows,): what decides a row's side in a stable split, given the rows' own `keys`."""
    if columns is None:
        return keys
    hashes = content_hashes(columns, None, config.hash_as_written)
    return np.where(columns.isna().all(axis=1), keys, hashes)
