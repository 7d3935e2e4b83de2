"""Which columns a join adds, and what must hold for them to be free of leaks."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from mlassess.array_types import Floats
from mlassess.config.dataset import DatasetConfig, JoinConfig
from mlassess.datasets.ids import FEWEST_TO_CALL_UNIQUE, looks_like_id
from mlassess.datasets.joins.matching import Join
from mlassess.datasets.joins.sheets import NEARLY_ALL, TypedSheet, as_floats
from mlassess.errors import UserError, listing, quote
from mlassess.history.summaries import JoinedColumn, SavedJoin, choose_summaries, choose_windows
from mlassess.reading.columns import Typed
from mlassess.reading.header import fold

_TIME_PARTS = ("year", "quarter", "month", "week", "day", "hour", "minute")


class NewJoin(Join):
    """A join that no run has saved yet."""

    def fit(self, main: TypedSheet, dataset: DatasetConfig, time_column: str | None) -> None:
        """Chooses the columns to add, from what is known by the main table's last row."""
        config, target = self.config, dataset.target or ""
        as_of = self._as_of(main, config.as_of or dataset.as_of or time_column)
        config = config.model_copy(update={"as_of": as_of})
        whole = [name for name, one in self.typed.items() if _are_whole_days(one.values)]
        cut_off = bool(as_of and not main.names.every(as_of))
        repeats = bool(config.time or len(self._repeats()))
        self.saved = SavedJoin(
            config=config, columns=[], kinds=[], whole_days=whole, cut_off=cut_off, repeats=repeats
        )
        with self._own_keys():
            used = dict(self._read_columns(target))
        self.typed |= used
        if repeats and not config.time:
            remedy = f"If its rows are events, set {self.place}.time, so that none comes too late."
            if any(one.kind.kind == "date" for one in used.values()):
                self._refuse_repeats(remedy)
            self.notes.append(f"{self.file} repeats keys, so each row gets summaries. {remedy}")
        keys, before = self._match(main), self._before(main)
        self._check_history(main, keys, before, target)
        if repeats:
            config, columns = self._summaries(config, used, before.max())
        else:
            copy = partial(JoinedColumn, statistic="last")
            columns = [copy(name=f"{config.name}_{name}", column=name) for name in used]
        if not columns:
            raise UserError(f"{self.place}: {self.file} has no column to add. Remove the join.")
        kinds = [one.kind for one in self.typed.values()]
        found = {"config": config, "columns": columns, "kinds": kinds}
        self.saved = self.saved.model_copy(update=found)

    def _as_of(self, main: TypedSheet, given: str | None) -> str | None:
        if given or not self.config.time:
            return given if self.config.time else None
        dates = [self.config.time] if self._is_copy(main) else main.complete_dates()
        if len(dates) != 1:
            raise no_cut_off(main.names.file, self.file)
        self.notes.append(
            f"{self.file} is summarised as of each row's {quote(dates[0])}. If that is not when "
            "you would predict, set dataset.as_of to another column or to a cut-off date."
        )
        return dates[0]

    def _is_copy(self, main: TypedSheet) -> bool:
        return all(map(self.table.names.every, main.names.named))

    def _read_columns(self, target: str) -> Iterator[tuple[str, Typed]]:
        config, names, reader = self.config, self.table.names, self.table.reader
        stated = {"categorical": reader.category, "numeric": reader.number, "dates": reader.date}
        reads: dict[int, Any] = {}
        for key, read in stated.items():
            for name in getattr(config, key):
                if names.every(name) or not names.every(target):  # else it may be a derived one
                    reads[names.find(name, f"dataset.{key}")] = read
        unused = {names.find(name) for name in [*config.keys.values(), *self.typed, *config.drop]}
        for name in names.named if config.columns is None else config.columns:
            column = self.table.column(name, "dataset.columns")
            if column.index in unused:
                continue
            if fold(name) == fold(target) and not config.time:
                self.notes.append(
                    f"{quote(name)} of {self.file} is left out, as it may be the target itself. If "
                    f"it holds earlier outcomes, set {self.place}.time; if not, rename it."
                )
                continue
            is_chosen = config.columns is not None or column.index in reads
            is_label = looks_like_id(name) or fold(name) in _TIME_PARTS
            if is_chosen or not (config.time and is_label):
                typed = reads.get(column.index, reader.infer)(column)
                if is_chosen or not _numbers_rows(typed):
                    self.notes += [f"{column.where} {typed.note}"] if typed.note else []
                    yield name, typed

    def _check_history(self, main: TypedSheet, keys: Any, before: Floats, target: str) -> None:
        config = self.saved.config
        if (keys < 0).all():
            ours = listing(main.column(name).at(0) for name in config.keys)
            theirs = listing(self.table.key(name).at(0) for name in config.keys.values())
            raise UserError(
                f"{self.place}.key: no row of {main.names.file} has a match in {self.file}: one "
                f"has {ours}, and the other {theirs}. Name columns that agree."
            )
        if not config.time:
            return
        if not self._is_copy(main):
            if not self.events.windows(keys, before).count.any():
                raise no_cut_off(main.names.file, self.file, config.as_of)
        elif (as_floats(main.time(config.time)) < before).any():
            raise UserError(
                f"{self.place}: some rows' {quote(config.time)} is before {quote(config.as_of)}, "
                f"so they would see their own outcome. Set {self.place}.as_of to that column."
            )
        has_outcomes = fold(target) in map(fold, self.typed)
        if has_outcomes and config.delay is None and config.as_of == config.time:
            self.notes.append(
                f"An earlier row's {quote(target)} is taken as known from its {quote(config.time)} "
                f"on. If it is known only later, set {self.place}.delay; if not, set that to 0."
            )

    def _summaries(
        self, config: JoinConfig, used: dict[str, Typed], latest: float
    ) -> tuple[JoinConfig, list[JoinedColumn]]:
        times = self.events.times
        known = (times < latest) & (self._codes >= 0)
        pauses = self.events.pauses(latest)
        usual = float(np.median(pauses)) if len(pauses) else None
        n_keys = int(np.count_nonzero(np.bincount(self._codes[known])))
        if config.windows is None or not config.time:
            span = float(np.ptp(times[known])) if known.any() else 0.0
            windows = choose_windows(usual or span / 10, span, n_keys, self.dated)
            config = config.model_copy(update={"windows": windows})
        regular = bool(usual and np.mean(pauses == usual) >= NEARLY_ALL)
        kinds = ("number", "category")
        columns = {name: one.values[known] for name, one in used.items() if one.kind.kind in kinds}
        for name, one in used.items():
            if one.kind.kind == "date" and self.dated and (as_floats(one) > times).any():
                self.notes.append(
                    f"{self.file} has dates in {quote(name)} after its {quote(config.time)}. List "
                    f"any column that is filled in only then in {self.place}.drop."
                )
        unit = "days_" if self.dated else ""
        return config, list(choose_summaries(config, columns, unit, regular, n_keys))


def no_cut_off(main: str, other: str, tried: str | None = None) -> UserError:
    problem = f"no column of {main} clearly says when each row is predicted"
    problem = f"no row of {main} has an event before {quote(tried)}" if tried else problem
    return UserError(
        f"{other} has times, but {problem}. Give the cut-off date, before which its events were "
        "known, as in dataset.as_of=2024-06-30; or name a column there."
    )


def _are_whole_days(values: Any) -> bool:
    return values.dtype.kind == "M" and not (values > values.astype("datetime64[D]")).any()


def _numbers_rows(column: Typed) -> bool:
    """Whether it only counts the rows, or has a text of its own for nearly each."""
    values = column.values
    if len(values) < FEWEST_TO_CALL_UNIQUE:
        return False
    if column.kind.kind == "category":
        return len(values.categories) >= NEARLY_ALL * len(values)
    return column.kind.kind == "number" and bool((np.diff(values) == 1).all())
