"""What a config says of each column of a table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mlassess.config.dataset import DatasetConfig
from mlassess.datasets.expressions.derived import Formulas
from mlassess.datasets.expressions.parser import parse
from mlassess.datasets.layout import Layout
from mlassess.errors import UserError, listing, quote, suggest
from mlassess.history.summaries import SavedJoin
from mlassess.metrics import Task
from mlassess.reading.header import Names

TRAINED = "the run's columns"  # the role of a column that a layout says how to read
_SINGLE = ("target", "id", "weight", "exposure")  # the keys that name one column
_TYPES = ("ordered", "categorical", "numeric", "text", "dates", "coerce")
# A table of new rows need not have the columns that only these keys name.
_OPTIONAL = {"dataset.id", "dataset.drop", *(f"dataset.{key}" for key in _TYPES)}
_CLASHES = {
    "dataset.target": (
        *("dataset.id", "dataset.drop", "dataset.dates", "dataset.text", "dataset.weight"),
        *("dataset.exposure", "split.column", "split.group"),
    ),
    "dataset.dates": ("dataset.categorical", "dataset.ordered", "dataset.numeric", "dataset.text"),
    "dataset.numeric": ("dataset.categorical", "dataset.ordered", "dataset.text"),
    "dataset.coerce": ("dataset.categorical", "dataset.ordered", "dataset.text"),
    "split.column": ("dataset.categorical", "dataset.ordered", "dataset.text"),
    "dataset.text": ("dataset.categorical", "dataset.ordered"),
    "dataset.weight": ("dataset.categorical", "dataset.ordered", "dataset.text", "dataset.dates"),
    "dataset.exposure": (
        *("dataset.categorical", "dataset.ordered", "dataset.text", "dataset.dates"),
        *("dataset.id", "dataset.weight", "split.column", "split.group"),
    ),
}


@dataclass(frozen=True)
class LoadRequest:
    """Which table to load, and for what. With a `layout`, its rows are new to a trained model."""

    config: DatasetConfig
    task: Task
    time_column: str | None
    group_column: str | None
    layout: Layout | None = None

    def mentions(self) -> Iterator[tuple[str, str]]:
        """Each column that the config names, with the key. Earlier spellings prevail."""
        config = self.config
        named: dict[str, Sequence[str | None]] = {
            TRAINED: list(self.layout.kinds) if self.layout else [],
            "split.column": [self.time_column],
            "split.group": [self.group_column],
            **{f"dataset.{key}": [getattr(config, key)] for key in _SINGLE},
            **{f"dataset.{key}": list(getattr(config, key)) for key in (*_TYPES, "drop")},
        }
        for key, names in named.items():
            yield from ((name, key) for name in names if name is not None)

    @property
    def wanted(self) -> list[str]:
        return [name for name, _ in self.mentions()]


def find_required(names: Names, required: list[str]) -> list[int]:
    """The index of each column that a trained model needs. Refuses a file that lacks any."""
    missing = [name for name in required if not names.every(name)]
    indices = [names.find(name) for name in required if names.every(name)]
    if len(set(indices)) < len(indices):  # training told x from X, and this file has only one
        missing += [name for name in required if name not in names.all and name not in missing]
    if missing:
        used = set(indices)
        spare = [name for index, name in enumerate(names.all) if index not in used]
        near = suggest(missing[0], spare)
        raise UserError(
            f"{names.file} lacks the column{'s' * (len(missing) > 1)} {listing(missing)}, which "
            "the model was trained on. "
            + (near if near.startswith("Did") else "Add what is missing; cells may be empty.")
            + names.hint()
        )
    return indices


class Roles:
    """The name and the config keys of each column: the file's, the joined, and the derived."""

    def __init__(self, request: LoadRequest, file: Names, joins: list[SavedJoin]) -> None:
        config, layout = request.config, request.layout
        self.formulas = Formulas({**config.derive, **(layout.derive if layout else {})})
        joined = [one.name for join in joins for one in join.columns]
        names = self._with_derived(request, file, joined)
        self.joined = range(len(file.all), len(file.all) + len(joined))
        self.names = list(names.all)
        self.keys: list[dict[str, str]] = [{} for _ in names.all]  # each key's spelling of it
        self.derived = range(len(file.all), len(names.all))
        self.unnamed = names.unnamed
        for name, key in request.mentions():
            self._assign(names, name, key, optional=bool(layout) and key in _OPTIONAL)
        self.matched = {names.find(name) for join in joins for name in join.inputs}
        self._check_joins()
        for index, keys in enumerate(self.keys):
            if not (layout or "dataset.drop" in keys or index in names.unnamed):
                names.find(names.all[index])  # refuses a repeated name
            if len(keys) > 1:
                self._check_clashes(index)
        self.condition = None
        if config.train_where and not layout:
            self.condition = parse(config.train_where, "dataset.train_where")
            for name in self.condition.columns:
                self.keys[names.find(name, "dataset.train_where")]["dataset.train_where"] = name

    def index(self, key: str) -> int | None:
        return next((index for index, keys in enumerate(self.keys) if key in keys), None)

    def _check_joins(self) -> None:
        if self.index("dataset.target") in self.matched:
            raise UserError("dataset.join matches rows by the target. Name another column.")
        for index in self.joined:
            for key in self.keys[index].keys() - _OPTIONAL - {TRAINED}:
                raise UserError(
                    f"{key}: {quote(self.names[index])} is a joined column, which changes with "
                    "its table. Name a column of the main table."
                )

    def _with_derived(self, request: LoadRequest, file: Names, joined: list[str]) -> Names:
        """The file's names and those of the derived columns, whose expressions are checked."""
        # As computed, not as a later export has them.
        written = [*("" if name in joined else name for name in file.written), *joined]
        essential = {name for name, key in request.mentions() if key not in _OPTIONAL}
        self.used: set[int] = set()  # the columns that an expression reads
        for name, expression in self.formulas.expressions.items():
            key, names = f"dataset.derive.{name}", Names(file.file, written)
            if request.layout:
                if name not in essential and not all(map(names.every, expression.columns)):
                    continue
                for index in names.every(name):  # as computed, not as a later export has it
                    written[index] = ""
            elif names.every(name) or not name.strip():
                raise UserError(
                    f"{key}: {file.file} already has a column {quote(name)}. Give the derived "
                    "column a name of its own, and list the other in dataset.drop."
                )
            for used in expression.columns:
                self.used.add(self._input(names, used, key, request.config.target))
            written.append(name)
        return Names(file.file, written)

    def _input(self, names: Names, used: str, key: str, target: str | None) -> int:
        if used in self.formulas.expressions and not names.every(used):
            raise UserError(
                f"{key} uses {quote(used)} before it is derived. An expression can use the "
                "table's columns, and the derived ones above it."
            )
        index = names.find(used, key)
        if index in names.every(target or ""):
            raise UserError(
                f"{key} uses the target, {quote(used)}, which would give the answer away and is "
                "not there when predicting. Derive it from other columns."
            )
        return index

    def _assign(self, names: Names, name: str, key: str, optional: bool) -> None:
        found = names.every(name)
        if not (optional or (found and key == "dataset.drop")):
            found = [names.find(name, key)]
        for index in found:
            if not self.keys[index] and index not in self.derived:
                self.names[index] = name
            self.keys[index][key] = name

    def _check_clashes(self, index: int) -> None:
        keys = self.keys[index]
        for first in keys.keys() & _CLASHES.keys():
            if second := next((key for key in _CLASHES[first] if key in keys), None):
                raise UserError(
                    f"Column {quote(self.names[index])} is in both {first} and {second}. "
                    "Take it out of one."
                )
