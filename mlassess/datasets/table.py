"""A table with a target: the user's own, or Blue Book."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from mlassess.array_types import Floats, Mask
from mlassess.datasets.dataset import Dataset
from mlassess.datasets.expressions.derived import inputs_of
from mlassess.datasets.ids import FEWEST_TO_CALL_UNIQUE
from mlassess.datasets.joins import checksum_with, joined_cells, new_joins, trained_joins
from mlassess.datasets.joins.sheets import TypedSheet
from mlassess.datasets.layout import Layout
from mlassess.datasets.roles import TRAINED, LoadRequest, Roles, find_required
from mlassess.datasets.target import TypedTarget, check_exposures, read_target, read_weights
from mlassess.datasets.trained_reader import TrainedReader
from mlassess.errors import Refusals, UserError, quote
from mlassess.reading.cells import Column
from mlassess.reading.columns import ColumnReader, Typed
from mlassess.reading.dates import is_typed_date
from mlassess.reading.keys import id_text, unique_ids
from mlassess.reading.labels import case_warning
from mlassess.reading.packed_dates import may_be_serial
from mlassess.reading.sheet import Sheet
from mlassess.reading.totals import check_subtotals, check_totals_sum, check_totals_word
from mlassess.threads import in_threads, thread_pool

_NEARLY_ALL = 0.9
_ROWS_WORTH_THREADS = 50_000
_NEVER_FEATURES = {"dataset.drop", "dataset.id", "dataset.weight", "dataset.exposure"}
_SPLIT = {"split.column", "split.group"}
_AS_CATEGORIES = {"dataset.categorical", "dataset.ordered"}


def load_sheet(sheet: Sheet, request: LoadRequest, source: str) -> Dataset:
    """`source` says where the rows came from."""
    if pa.cpu_count() == 1:
        return _Loader(sheet, request).load(source, sheet.source.checksum)
    with thread_pool(1) as pool:  # typing leaves a core idle much of the time
        pending = pool.submit(sheet.source.checksum)
        return _Loader(sheet, request).load(source, pending.result)


class _Loader:
    """Types the rows that have a target, and decides which columns are features."""

    def __init__(self, whole: Sheet, request: LoadRequest) -> None:
        self.whole, self.request, self.config = whole, request, request.config
        self.trained = None
        if request.layout:
            find_required(whole.source.names, request.layout.required)
            self.trained = TrainedReader(whole.source, self.config, request.layout)
        self.reader = self.trained or ColumnReader(whole.source, self.config)
        main = TypedSheet(whole, self.reader, request.layout)
        if request.layout:
            self.joins = trained_joins(request.layout, self.config, self.config.path)
        else:
            self.joins = new_joins(main, self.config, request.time_column)
        self.joined = joined_cells(self.joins, main)
        self.roles = Roles(request, whole.source.names, [join.saved for join in self.joins])
        self.id_index = self.roles.index("dataset.id")
        self.sheet, self.refusals = whole, Refusals()
        with self.refusals.gathering():
            check_totals_word(whole, self.config.totals_row)
        with self.refusals.gathering():
            self.target = self._read_target()
            self.sheet = whole.take(self.target.known)
        self.weights: Floats | None = None  # set when their column is typed

    def load(self, source: str, digest: Callable[[], str]) -> Dataset:
        typed = self._type_columns()
        with self.refusals.gathering():
            ids = self._read_ids()
        self.refusals.check()
        self._derive(typed)
        names, target = self.roles.names, self.target
        warnings = [f"Column {quote(target.kind.name)} {target.note}"] if target.note else []
        warnings += [warning for join in self.joins for warning in join.warnings()]
        if learnt := self.request.layout:
            features = [name for name in learnt.feature_names if name != learnt.exposure]
        else:
            features = self._choose_features(typed, warnings)
        by_name = self._by_name(typed)
        columns = {name: column.values for name, column in by_name.items()}
        joined = {names[index] for index in self.roles.joined}
        own = {name: values for name, values in columns.items() if name not in joined}
        self._check_totals([by_name[name] for name in features if name in own], own)
        trainable = self._trainable(columns)
        self.whole.release(range(len(self.whole.parts)))
        pa.default_memory_pool().release_unused()
        layout = self.request.layout or self._layout(by_name, features)
        derived = [names[index] for index in self.roles.derived]
        if self.id_index is not None and not self.roles.keys[self.id_index].keys() & _SPLIT:
            if names[self.id_index] not in layout.kinds:
                columns.pop(names[self.id_index], None)
            elif self.id_index not in self.roles.used:  # only a join reads it
                derived.append(names[self.id_index])
        tables = [join.record() for join in self.joins]
        return Dataset(
            columns=pd.DataFrame(columns, copy=False),
            features=features,
            target=target.values,
            classes=target.classes,
            ids=ids,
            rows=target.known,
            without_target=len(self.whole) - len(self.sheet),
            sealed=None,
            image=layout.image,
            source=source,
            checksum=digest() if self.trained else checksum_with(digest(), tables),
            warnings=warnings,
            layout=layout,
            places=self.sheet.places,
            weights=self.weights,
            trainable=trainable,
            derived=tuple(derived),
            joins=tables,
            text=tuple(name for name in features if by_name[name].kind.kind == "text"),
            instants={name: one.utc for name, one in by_name.items() if one.utc is not None},
            number_steps={name: one.step for name, one in by_name.items() if one.step},
        )

    def _read_target(self) -> TypedTarget:
        index = self.roles.index("dataset.target")
        if index is None:
            raise UserError("dataset.target is missing. Name the column to predict.")
        if index in self.roles.derived:
            raise UserError(
                f"dataset.target: {quote(self.roles.names[index])} is a derived column. Name a "
                "column of the table; dataset.positive and dataset.log_target can reshape it."
            )
        column = self.whole.column(index, self.roles.names[index])
        return read_target(column, self.whole, self.reader, self.request, self.roles.keys[index])

    def _column(self, index: int) -> Column:
        return self.sheet.column(index, self.roles.names[index])

    def _type_columns(self) -> dict[int, Typed]:
        """By index, every column but the target and, unless something uses it, the id."""
        roles = self.roles

        def is_typed(index: int) -> bool:
            keys = roles.keys[index].keys()
            if index == self.id_index:
                is_read = index in roles.used | roles.matched
                return is_read or bool(keys & {"dataset.train_where", *_SPLIT})
            return "dataset.target" not in keys

        def type_and_release(index: int) -> Typed | UserError:
            try:
                return self._type(self._column(index))
            except UserError as refusal:
                return refusal
            finally:
                if index != self.id_index:
                    self.sheet.release([index])

        indices = list(filter(is_typed, range(len(self.sheet.parts))))
        jobs = pa.cpu_count() if len(self.sheet) >= _ROWS_WORTH_THREADS else 1
        typed = {}
        for index, result in zip(indices, in_threads(type_and_release, indices, jobs), strict=True):
            if isinstance(result, UserError):
                self.refusals.errors.append(result)
            else:
                typed[index] = result
        return typed

    def _derive(self, typed: dict[int, Typed]) -> None:
        """Adds the joined and the derived columns."""
        roles = self.roles
        for index in roles.derived:
            name = roles.names[index]
            if index in roles.joined:
                cells = self.joined.pop(name).take(self.target.known)
            else:
                earlier = {name: column.values for name, column in self._by_name(typed).items()}
                cells = roles.formulas.compute(name, earlier, len(self.sheet))
            typed[index] = self._type(self.sheet.placed(cells, name, index))

    def _by_name(self, typed: dict[int, Typed]) -> dict[str, Typed]:
        """Without the empty columns that have no name. Of two with one name, the first counts."""
        roles, named = self.roles, {}
        for index, column in typed.items():
            if index in roles.derived:
                named[roles.names[index]] = column
            elif index not in roles.unnamed or roles.keys[index] or not column.is_empty:
                named.setdefault(roles.names[index], column)
        return named

    def _type(self, column: Column) -> Typed:
        """As the config or the layout says, or else as the values show."""
        keys, reader = self.roles.keys[column.index], self.reader
        if "dataset.weight" in keys:
            self.weights = read_weights(column, reader.numbers)
            return reader.number(column)
        if "dataset.exposure" in keys:
            typed = self.trained.as_in_training(column) if self.trained else reader.number(column)
            target = None if self.refusals.errors else self.target.values
            check_exposures(column, typed.values, target)
            return typed
        if self.trained and TRAINED in keys:
            return self.trained.as_in_training(column)
        unnamed = column.index in self.roles.unnamed and not keys
        unseen = self.trained or unnamed or keys.keys() & _NEVER_FEATURES
        computed_with = column.index in self.roles.used or "dataset.train_where" in keys
        try:
            return self._type_by_role(column, keys)
        except UserError:
            if "split.column" in keys or (computed_with and not self.trained) or not unseen:
                raise
            return reader.category(column)

    def _type_by_role(self, column: Column, keys: dict[str, str]) -> Typed:
        reader = self.reader
        if "dataset.ordered" in keys:
            return reader.ordered(column, self.config.ordered[keys["dataset.ordered"]])
        if "dataset.categorical" in keys:
            return reader.category(column)
        if "dataset.text" in keys:
            return reader.text(column)
        if "dataset.numeric" in keys:
            return reader.number(column)
        if "dataset.dates" in keys:
            return reader.date(column)
        if "split.column" in keys:
            return reader.time(column)
        if column.index in self.roles.derived and not is_typed_date(column):
            return reader.words(column) if column.is_text else reader.number(column)
        if keys.keys() == {"dataset.id"} and not is_typed_date(column):
            return reader.identifier(column)
        return reader.infer(column)

    def _choose_features(self, typed: dict[int, Typed], warnings: list[str]) -> list[str]:
        """Adds to `warnings` what is left out unasked, and what may be misread."""
        features = []
        for index, column in typed.items():
            name, keys = self.roles.names[index], self.roles.keys[index].keys()
            if keys & _NEVER_FEATURES:
                continue
            if index in self.roles.unnamed and not keys:
                if not column.is_empty:
                    warnings.append(
                        f"Column {index + 1} has no name, so it is not a feature. Name it in the "
                        f"file to use it, or list {quote(name)} in dataset.drop."
                    )
            elif _names_rows(column) and not keys & _AS_CATEGORIES:
                warnings.append(
                    f"Column {quote(name)} holds another text in nearly every row, so it is not a "
                    "feature. Make it dataset.id, or list it in dataset.drop; to use it, list it "
                    "in dataset.text, or dataset.numeric if it holds amounts."
                )
            else:
                features.append(name)
                warnings += [f"Column {quote(name)} {column.note}"] if column.note else []
                is_stated = keys - {"dataset.train_where"} or index in self.roles.joined
                warnings += [] if is_stated else _type_warnings(name, column)
        if not features:
            raise UserError(
                f"{self.sheet.source.names.file} has no column left to learn from. "
                + (warnings[-1] if warnings else "Check dataset.drop and dataset.separator.")
            )
        return features

    def _check_totals(self, features: list[Typed], columns: dict[str, Any]) -> None:
        setting, places = self.config.totals_row, self.sheet.places
        if setting is False or (self.request.layout and self.request.layout.image):
            return
        amounts = [(one.kind.name, one.values) for one in features if one.kind.kind == "number"]
        if self.request.task == "regression":
            amounts.insert(0, (self.target.kind.name, self.target.values))
        check_totals_sum(self.whole, places, amounts, setting)
        check_subtotals(places, columns.values(), amounts)

    def _read_ids(self) -> "pd.Series | None":
        if self.id_index is None:
            return None
        if self.id_index in self.roles.derived:
            raise UserError(
                f"dataset.id: {quote(self.config.id)} is a derived column. Name a column of the "
                "table."
            )
        column = self._column(self.id_index)
        return id_text(column) if self.trained else unique_ids(column, "change dataset.id.")

    def _trainable(self, columns: dict[str, Any]) -> Mask | None:
        """(rows,): which meet dataset.train_where. It only thins, so it may look at the target."""
        condition, target = self.roles.condition, self.target
        if condition is None:
            return None
        truth = target.values
        if target.classes:
            truth = pd.Categorical.from_codes(target.values, target.classes)
        inputs = inputs_of(condition, {**columns, target.kind.name: truth}, len(self.sheet))
        holds = condition.holds(inputs)
        if not holds.any():
            raise UserError(
                f"dataset.train_where: no row of {self.sheet.source.names.file} meets "
                f"{quote(condition.text)}. Loosen the condition, or remove it."
            )
        return holds

    def _layout(self, typed: dict[str, Typed], features: list[str]) -> Layout:
        numbers, config = self.reader.numbers, self.config
        marks = {numbers.given} if numbers.given else numbers.seen
        index = self.roles.index("dataset.exposure")
        exposure = None if index is None else self.roles.names[index]
        features = [*features, exposure] if exposure else features
        chosen = set(features)
        everything = Layout(
            features=[typed[name].kind for name in features],
            inputs=[column.kind for name, column in typed.items() if name not in chosen],
            derive=config.derive,
            joins=[join.saved for join in self.joins],
            target=self.target.kind,
            id=config.id,
            exposure=exposure,
            na_values=config.na_values,
            coerce=config.coerce,
            encoding=config.encoding,
            separator=self.sheet.source.separator,
            decimal=None if len(marks) != 1 else "," if "," in marks else ".",
        )
        return everything.keeping(features)


def _names_rows(column: Typed) -> bool:
    """Whether it is text that differs in nearly every row, as ids and names do."""
    if column.kind.kind != "category":
        return False
    levels, rows = len(column.values.categories), len(column.values)
    filled = int(np.count_nonzero(column.values.codes >= 0))
    return levels >= max(_NEARLY_ALL * filled, FEWEST_TO_CALL_UNIQUE, rows / 2)


def _type_warnings(name: str, column: Typed) -> list[str]:
    """For a column that loses nothing as it is read, but may have been meant as another type."""
    if column.kind.kind == "number" and may_be_serial(name, column.values):
        return [
            f"Column {quote(name)} is read as numbers. If they are a spreadsheet's serial numbers "
            "for dates, list it in dataset.dates; if not, in dataset.numeric."
        ]
    if column.kind.kind != "category":
        return []
    levels = column.values.categories.tolist()
    padded = sum(level.startswith("00") for level in levels)
    if 2 * padded > len(levels) >= FEWEST_TO_CALL_UNIQUE and all(map(str.isdigit, levels)):
        return [
            f"Column {quote(name)} is read as codes, for the leading zeros of {quote(levels[0])}. "
            "List it in dataset.numeric if it holds amounts, or else in dataset.categorical."
        ]
    return case_warning(name, levels)
