"""The `forecast` section."""

from typing import Annotated

from pydantic import Field

from mlassess.config.dataset import DatasetConfig
from mlassess.config.model import Problems
from mlassess.config.section import Section, Text
from mlassess.config.split import DEFAULT_VALIDATION, GROUP_KEYS, SplitConfig
from mlassess.errors import quote

FORECAST_METRICS = ["mase", "wape", "mae", "rmse"]

_Steps = Annotated[int, Field(ge=1, le=100_000)]


class ForecastConfig(Section):
    """Forecast the next steps of each series. The time is split.column."""

    horizon: _Steps = Field(description="How far ahead, in steps of the series.")
    series: list[Text] = Field([], description="The columns that name a series; none for one.")
    known: list[Text] = Field([], description="Columns known ahead; others serve as history only.")
    seasons: list[_Steps] | None = Field(
        None, description="Lengths in steps. Left out: those of the calendar."
    )

    def problems(self, dataset: DatasetConfig, split: SplitConfig) -> Problems:
        """Each key, from the top of the config, that does not suit a forecast, and what to do."""
        if split.type not in ("auto", "time"):
            yield ("split", "type"), "a forecast is scored on later periods. Set this to time."
        if not split.column:
            yield ("split", "column"), "a forecast needs this key. Name the column of times."
        for key in (*GROUP_KEYS, "gap", "test"):
            if getattr(split, key):
                remedy = "Score later periods with `evaluate`, and remove it."
                remedy = remedy if key == "test" else "Remove it."
                yield ("split", key), f"a forecast's backtest does not take this. {remedy}"
        if not isinstance(split.validation, str | None) and split.validation != DEFAULT_VALIDATION:
            remedy = "Give the first origin's date in quotes, or their number in split.folds."
            yield ("split", "validation"), f"a backtest takes no share of rows. {remedy}"
        if dataset.log_target:
            yield ("dataset", "log_target"), "a forecast scales each series itself. Remove it."
        for name in self.known:
            if name in (dataset.target, *self.series, *split.time_columns):
                yield ("forecast", "known"), f"{quote(name)} has another role. Remove it here."
