"""How the training table was read: all that reading new rows the same way takes."""

from collections.abc import Collection
from functools import cached_property
from typing import Annotated, Literal, TypeVar

from pydantic import ConfigDict, Field
from pydantic.dataclasses import dataclass

from mlassess import limits
from mlassess.config.dataset import Reading
from mlassess.datasets.expressions.derived import Formulas
from mlassess.history.summaries import SavedJoin
from mlassess.reading.kinds import CategoryColumn, ColumnKind, NumberColumn, Saved

_Reading = TypeVar("_Reading", bound=Reading)
_Side = Annotated[int, Field(ge=1, le=limits.COLUMNS)]


@dataclass(frozen=True, config=ConfigDict(extra="forbid", defer_build=True))
class Image:
    height: _Side
    width: _Side
    full_scale: Annotated[int, Field(ge=1, le=255)]


class Layout(Saved):
    features: list[ColumnKind] = Field([])  # in a table; derived ones too
    image: Image | None = None  # in place of `features`
    inputs: list[ColumnKind] = Field([])  # no features themselves, but used by expressions or joins
    joins: list[SavedJoin] = Field([])
    derive: dict[str, str] = Field({})
    target: ColumnKind | None = None
    id: str | None = None
    exposure: str | None = None  # among `features`, as new rows need it; no model learns from it
    na_values: list[str] | dict[str, list[str]] = Field([])
    coerce: list[str] = Field([])
    encoding: str | None = None
    separator: str | None = None
    decimal: Literal[".", ","] | None = None

    @cached_property
    def feature_names(self) -> list[str]:
        if self.image:
            return [f"pixel{index}" for index in range(self.image.height * self.image.width)]
        return [feature.name for feature in self.features]

    @cached_property
    def kinds(self) -> dict[str, ColumnKind]:
        """By name, every column that is read or derived for the features."""
        if self.image:
            return {name: NumberColumn(name=name) for name in self.feature_names}
        return {kind.name: kind for kind in (*self.features, *self.inputs)}

    @cached_property
    def computed(self) -> list[str]:
        """The joined columns, and then the derived ones."""
        return [*(one.name for join in self.joins for one in join.columns), *self.derive]

    @cached_property
    def required(self) -> list[str]:
        """The columns that a file of new rows must have."""
        return [name for name in self.kinds if name not in self.computed]

    @cached_property
    def formulas(self) -> Formulas:
        return Formulas(self.derive)

    def keeping(self, names: Collection[str]) -> "Layout":
        """The layout that needs only these features, and what they are derived from."""
        if self.image:
            return self
        kept = set(names)
        needed = self.formulas.needed_for(kept, list(self.kinds))
        joins = [join for one in self.joins if (join := one.keeping(needed)).columns]
        inputs = [kind for name, kind in self.kinds.items() if name in needed and name not in kept]
        for name in dict.fromkeys(name for join in joins for name in join.inputs):
            if name not in needed:  # keys are matched as written, so a run need not list them
                kind = self.kinds[name]
                inputs.append(CategoryColumn(name=name) if kind.kind == "category" else kind)
        changes = {
            "features": [kind for kind in self.features if kind.name in kept],
            "inputs": inputs,
            "joins": joins,
            "derive": {name: text for name, text in self.derive.items() if name in needed},
        }
        fields = {key: getattr(self, key) for key in Layout.model_fields}
        return Layout.model_validate(fields | changes)

    def inherited_by(self, reading: _Reading) -> _Reading:
        """How to read a new file: as `reading` says, and otherwise as in training."""
        changes: dict[str, object] = {"coerce": [*self.coerce, *reading.coerce]}
        if self.encoding and "encoding" not in reading.model_fields_set:
            changes["encoding"] = self.encoding
        return reading.model_copy(update=changes)
