"""The whole config, and its smaller sections: the threshold, the forecast and the gates."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field
from pydantic.json_schema import models_json_schema

from mlassess import limits
from mlassess.advice import ADVICE
from mlassess.config.dataset import DatasetConfig
from mlassess.config.document import TYPED_SECTIONS
from mlassess.config.model import MODELS, AnyModel, Average, OpenFraction, Problems, model_class
from mlassess.config.section import NonNegative, Positive, Probability, Section, Seed, Share, Text
from mlassess.config.split import DEFAULT_VALIDATION, GROUP_KEYS, SplitConfig
from mlassess.errors import quote
from mlassess.metrics import METRICS, Task, skill_metric

# rules.py checks these, so that it can name the nearest valid one.
MetricName = Annotated[str, Field(json_schema_extra={"enum": [*METRICS]})]
FindingCode = Annotated[str, Field(json_schema_extra={"enum": [*ADVICE]})]

FORECAST_METRICS = ["mase", "wape", "mae", "rmse"]

_Steps = Annotated[int, Field(ge=1, le=100_000)]


def _number_as_rule(value: Any) -> Any:
    return value if isinstance(value, dict | ThresholdRule) else {"value": value}


class Costs(Section):
    """What each kind of error costs, in any one unit. A right answer costs nothing."""

    false_positive: Positive
    false_negative: Positive


class ThresholdRule(Section):
    """The probability from which a row counts as positive. Give one key."""

    value: Probability | None = None
    maximize: Literal["f1"] | None = None
    min_precision: Share | None = Field(None, description="The best recall at this precision.")
    min_recall: Share | None = Field(None, description="The best precision at this recall.")
    costs: Costs | None = Field(None, description="The lowest expected cost.")

    def problems(self) -> Problems:
        """What is wrong beyond the type of each key, and where in the config."""
        if len(self.model_dump(exclude_none=True)) != 1:
            keys = "maximize, min_precision, min_recall and costs"
            yield ("threshold",), f"give a number, or one of {keys}."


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


class Gate(Section):
    """A condition that `train` must meet to exit 0."""

    metric: MetricName | None = None
    min: float | None = None
    max: float | None = None
    not_worse_than: Text | None = Field(None, description="A run, or a run's folder.")
    margin: NonNegative | None = None
    finding: FindingCode | None = Field(None, description="Fail if this finding is raised.")
    gap: Text | None = Field(None, description="A metric or rate whose gap `max` bounds.")
    by: Text | None = Field(None, description="The column whose groups that gap is between.")


class Config(Section):
    """An mlassess experiment."""

    name: Annotated[Text, Field(min_length=1, max_length=limits.NAME_CHARACTERS)] = Field(
        "run", description="The run's name; by default the config file's."
    )
    seed: Seed = Field(0, description="The model's randomness; never moves the split.")
    task: Task
    dataset: DatasetConfig
    split: SplitConfig = SplitConfig.model_validate({})
    forecast: ForecastConfig | None = None
    model: AnyModel
    metrics: list[MetricName] = Field([], description="The first is the primary one.")
    quantile: OpenFraction | None = Field(None, description="Predict this quantile, such as 0.9.")
    monotone: dict[Text, Literal["increasing", "decreasing"]] = Field(
        {}, description="The way that the prediction must go as each of these columns rises."
    )
    threshold: Annotated[ThresholdRule, BeforeValidator(_number_as_rule)] | None = None
    calibrate: bool = Field(False, description="Correct the probabilities on inner folds.")
    refit: bool = Field(False, description="After scoring, fit on all but the sealed rows.")
    repeats: Annotated[int, Field(ge=1, le=limits.REPEATS)] | None = Field(
        None, description="Seeds to train for the model's own noise; by default as many as needed."
    )
    gates: list[Gate] = Field([], description="Conditions for `train` to exit 0.")
    silence: list[Text] = Field([], description="Findings to leave out: CODE or CODE:COLUMN.")
    sweep: dict[str, Any] | None = Field(None, description="Dotted keys and the values to try.")

    @property
    def has_fair_oob(self) -> bool:
        """With groups, an out-of-bag row's own group is still in the bag, which flatters it."""
        return self.model.leaves_rows_out and not self.split.grouped

    @property
    def average(self) -> Average:
        """The average of the target that the model estimates."""
        return self.model.estimated_average(skill_metric(self.metrics), self.dataset.log_target)

    @property
    def gives_probabilities(self) -> bool:
        return self.calibrate or self.model.gives_probabilities

    def oob_is_tuned_for(self, metric: str) -> bool:
        """Whether this out-of-bag score rests on a step that its own rows chose."""
        tuned = self.calibrate or (self.threshold is not None and self.threshold.value is None)
        affected = ("labels", "probabilities") if self.calibrate else ("labels",)
        return tuned and self.has_fair_oob and METRICS[metric].needs in affected

    def plain(self) -> dict[str, Any]:
        """Every setting as JSON, which loads back as this config."""
        settings = self.model_dump(mode="json", exclude={"sweep"})
        settings["gates"] = [gate.model_dump(exclude_none=True) for gate in self.gates]
        if self.threshold:
            rule = self.threshold.model_dump(exclude_none=True)
            settings["threshold"] = rule.get("value", rule)
        return settings


def json_schema() -> dict[str, Any]:
    schema = Config.model_json_schema()
    schema["required"].remove("task")  # a named data set brings its own
    properties = schema["properties"]
    properties["threshold"]["anyOf"].append({"type": "number", "minimum": 0, "maximum": 1})
    for name in TYPED_SECTIONS:
        properties[name] = {"anyOf": [properties[name], {"type": "string"}]}
    models = [model_class(name) for name in MODELS]
    references, definitions = models_json_schema([(model, "validation") for model in models])
    schema["$defs"] |= definitions["$defs"]
    schema["$defs"]["ModelConfig"] = {"anyOf": [*references.values(), {"enum": [*MODELS]}]}
    for model in models:
        parameters = schema["$defs"][model.__name__]["properties"]
        parameters.update({alias: parameters[name] for alias, name in model.aliases.items()})
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
