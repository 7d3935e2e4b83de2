"""The `dataset` section of a config."""

from os.path import normpath
from typing import Annotated, Literal

from pydantic import Field, ValidationInfo, field_validator

from mlassess.config.section import Count, Section, Text, expecting
from mlassess.config.split import Gap


class Reading(Section):
    """How to read a table. Whatever is left out is worked out from the file, or asked for."""

    separator: Annotated[Text, Field(min_length=1)] | None = Field(
        None, description="The character between fields; `tab` for a tab."
    )
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark.")
    thousands: Literal[",", ".", " ", "'", ""] | None = Field(
        None, description="The mark between thousands."
    )
    encoding: Text = Field("utf-8", description="The text encoding, such as cp1252.")
    date_format: Text | dict[Text, Text] | None = Field(
        None,
        description="A format such as %d/%m/%Y, `unix` or `serial`; or one for each column.",
    )
    na_values: Annotated[
        list[Text] | dict[Text, list[Text]],
        expecting("a list of values, or a list for each column, such as {YearMade: [1000]}"),
    ] = Field([], description="More values that mean missing, in all columns or by column.")
    coerce: list[Text] = Field(
        [], description="Columns of numbers or dates in which any other cell is read as missing."
    )
    ignore_units: list[Text] = Field(
        [], description="Columns of new rows whose numbers are taken as they are, in any unit."
    )
    sheet: Text | None = Field(None, description="The workbook's sheet, by name or number.")
    header_row: Count | None = Field(None, description="The row of column names, counted from 1.")
    skip_rows: list[Count] = Field([], description="Rows that are not data, such as a units row.")
    totals_row: bool | None = Field(None, description="Whether the last row holds totals.")
    as_of: Text | None = Field(
        None, description="For joins by time: the column with each row's time, or a cut-off date."
    )
    tables: dict[Text, Text] = Field({}, description="Where joined tables are now, by their names.")


class JoinConfig(Reading):
    """Another table, whose columns or summaries are added to each row."""

    path: Text
    key: Annotated[
        Text | list[Text] | dict[Text, Text],
        expecting("a column, a list, or each main column with this table's, as in {origin: code}"),
    ]
    time: Text | None = Field(None, description="When each of this table's events happened.")
    delay: Gap | None = Field(None, description="How much later an event is known.")
    windows: Annotated[list[Gap], Field(max_length=10)] | None = Field(
        None, description="How far back summaries reach, such as [7d, 30d]."
    )
    name: Text | None = Field(None, description="Starts the new columns' names.")
    columns: list[Text] | None = Field(None, description="Use only these columns.")
    drop: list[Text] = Field([], description="Columns not to use.")
    dates: list[Text] = Field([], description="Columns of dates.")
    categorical: list[Text] = Field([], description="Columns of codes, even if they are numbers.")
    numeric: list[Text] = Field([], description="Columns of numbers.")
    tables: dict[Text, Text] = Field({}, max_length=0, exclude=True)  # only the main table has any

    @property
    def keys(self) -> dict[str, str]:
        """Each key column of the main table, and its name in this one."""
        if isinstance(self.key, dict):
            return self.key
        return {name: name for name in ([self.key] if isinstance(self.key, str) else self.key)}


class DatasetConfig(Reading):
    """Where the rows come from and what each column is."""

    type: Literal["table", "digits", "mnist", "bulldozers"] = "table"
    path: Text | None = Field(None, description="The file or folder, relative to the config.")
    target: Text | None = Field(None, description="The column to predict.")
    positive: Text | None = Field(None, description="Predict this class against the rest.")
    log_target: bool = Field(False, description="Fit on log1p; report in the original units.")
    id: Text | None = Field(None, description="Names rows in predictions; never a feature.")
    weight: Text | None = Field(None, description="Weighs the rows; never a feature.")
    exposure: Text | None = Field(None, description="The target grows with it; never a feature.")
    drop: list[Text] = Field([], description="Columns that are not features.")
    dates: list[Text] = Field([], description="Columns to expand into date parts.")
    categorical: list[Text] = Field([], description="Columns of codes, even if they are numbers.")
    numeric: list[Text] = Field(
        [], description="Columns of numbers, even if they look like dates, codes or missing."
    )
    text: list[Text] = Field([], description="Columns of free text.")
    ordered: dict[Text, list[Text]] = Field({}, description="Each column's levels, lowest first.")
    derive: dict[Text, Text] = Field({}, description="New columns, each with its expression.")
    train_where: Text | None = Field(None, description="A condition that training rows must meet.")
    sample: Annotated[Count, expecting("a number of rows")] | None = Field(
        None, description="Train on this many rows at most."
    )
    join: list[JoinConfig] = Field([], description="Other tables to take features from.")

    @field_validator("join")
    @classmethod
    def _with_self_joins(cls, joins: list[JoinConfig], info: ValidationInfo) -> list[JoinConfig]:
        """A table that is joined with itself is read alike, and gives its earlier outcomes."""
        main = info.data
        shared = (main.keys() & JoinConfig.model_fields.keys()) - {"path", "drop", "tables"}
        own = {key: main[key] for key in shared if main[key] != cls.model_fields[key].default}
        own |= {"name": "earlier", "columns": [main.get("target") or ""]}
        return [
            JoinConfig.model_validate(own | join.model_dump(exclude_defaults=True))
            if normpath(join.path) == normpath(main.get("path") or "")
            else join
            for join in joins
        ]

    def for_file(self, path: str | None, reading: Reading) -> "DatasetConfig":
        """The same roles for the columns of another table, which `reading` says how to read."""
        roles = self.model_fields_set - Reading.model_fields.keys()
        values = {key: getattr(self, key) for key in roles}
        values |= {key: getattr(reading, key) for key in reading.model_fields_set}
        return DatasetConfig.model_validate(values | {"type": "table", "path": path})
