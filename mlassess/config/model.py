"""The `model` section: the table of models, and what each of them must say.

A model is one class in `models/`. Its parameters and traits are declared here, and `Learner` or
`Blended` there adds how it is fitted. Parameters have scikit-learn's names, meanings and defaults.
"""

import pkgutil
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, PlainSerializer, PlainValidator, model_serializer
from pydantic_core import PydanticCustomError

from mlassess import limits
from mlassess.config.features import FeatureSettings, Form, Recipe
from mlassess.config.section import Count, Section, Share, expecting
from mlassess.errors import quote, suggest
from mlassess.metrics import Task
from mlassess.progress import Progress

# Named, not imported, so that a run loads the code of its own model only.
MODELS = {
    "sgd": "mlassess.models.sgd:Sgd",
    "tree": "mlassess.models.trees:DecisionTree",
    "random_forest": "mlassess.models.trees:RandomForest",
    "extra_trees": "mlassess.models.trees:ExtraTrees",
    "scratch_forest": "mlassess.models.trees:ScratchForest",
    "gradient_boosting": "mlassess.models.boosting:GradientBoosting",
    "linear": "mlassess.models.linear:Linear",
    "gaussian_process": "mlassess.models.gaussian_process:GaussianProcess",
    "estimator": "mlassess.models.estimator:Estimator",
    "blend": "mlassess.models.blend:Blend",
    "auto": "mlassess.models.auto:Auto",
}

_PREPARING = ("features", "half_life")

Average = Literal["mean", "mean of logs", "median"]
Problems = Iterator[tuple[tuple[str | int, ...], str]]  # a key, and its fault


def _not_a_count(value: object) -> object:
    # Otherwise min_samples_split: 1 would pass as the fraction 1.0 and grow no tree at all.
    if isinstance(value, int):
        raise ValueError("not a fraction")
    return value


Fraction = Annotated[Share, BeforeValidator(_not_a_count)]
OpenFraction = Annotated[float, Field(gt=0, lt=1)]
Estimators = Annotated[int, Field(ge=1, le=limits.ESTIMATORS)]
SampleSize = Annotated[Count | Fraction, expecting("a number of rows, or a fraction up to 1.0")]
MaxFeatures = Annotated[
    Count | Fraction | Literal["sqrt", "log2"] | None,
    expecting("a number of features, a fraction up to 1.0, sqrt or log2"),
]


class ModelConfig(Section):
    """A model's parameters. A subclass overrides the traits that do not suit it."""

    type: str
    class_weight: Literal["balanced"] | None = None
    oob_score: bool = False
    features: FeatureSettings | None = None
    half_life: Annotated[float, Field(ge=0.01)] | None = Field(
        None, description="Under a time split, a row's weight halves for this share of later rows."
    )

    aliases: ClassVar[Mapping[str, str]] = {}  # other names for parameters
    blended: ClassVar[bool] = False  # whether it is made of other models
    objectives: ClassVar[tuple[str, ...]] = ()  # the metrics' objectives that its `loss` takes
    keeps_monotone: ClassVar[bool] = False  # whether it obeys `Training.monotone`

    @model_serializer(mode="wrap")
    def _without_unused_keys(self, serialise: Any) -> Any:
        optional = (*_PREPARING, "loss") if self.objectives else _PREPARING
        unused = [name for name in optional if getattr(self, name) is None]
        return {name: value for name, value in serialise(self).items() if name not in unused}

    def for_prepared_rows(self) -> Self:
        """Without the keys that shape the matrix and the weights, which are no library's."""
        return self.model_copy(update=dict.fromkeys(_PREPARING))

    def start_up(self, progress: Progress) -> float:
        """Load the model's code, so that fitting times compare. Gives the seconds of compiling."""
        return 0.0

    def with_defaults(self, task: Task) -> Self:
        """With the parameters filled in whose default depends on the task."""
        return self

    def aimed_at(self, objective: str | None) -> Self:
        """With that loss, if it has it and none is stated."""
        return self._filled(loss=objective) if objective in self.objectives else self

    def parts(self) -> Iterator[tuple[tuple[str | int, ...], "ModelConfig"]]:
        """Each stated model that is fitted for it, with its key within the section."""
        yield (), self

    def problems(self, task: Task) -> Problems:
        """What is wrong with these parameters, beyond the type of each."""
        if self.class_weight and task == "regression":
            yield ("class_weight",), "this is for classification. Remove it, or change the task."
        if self.features and self.recipe.form == "table":
            yield ("features",), "this model takes the columns as they are. Remove it."
        elif self.features and self.features.splines and self.recipe.form != "splines":
            yield ("features", "splines"), "these are for sgd and linear. Remove it."
        if self.reports_oob and not self.leaves_rows_out:
            fields = type(self).model_fields
            remedy = " Or set model.bootstrap: true." * ("bootstrap" in fields)
            remedy += " Or add model.bagging." * ("bagging" in fields)
            yield ("oob_score",), f"no row is ever out of bag. Set this to false.{remedy}"

    def describe(self) -> str:
        return self.type

    def for_repeat(self, repeat: int) -> Self:
        """The parameters of a fit that measures seed noise. Its seed differs in any case."""
        return self

    def estimated_average(self, metric: str, log_target: bool) -> Average:
        """The average of the target that it estimates, and would predict without features."""
        return "mean of logs" if log_target else "mean"

    @property
    def form(self) -> Form:
        """How it wants the columns encoded."""
        return "trees"

    @property
    def recipe(self) -> Recipe:
        settings = self.features or FeatureSettings()
        adds_splines = self.form == "one_hot" and settings.splines
        return Recipe("splines" if adds_splines else self.form, settings)

    @property
    def is_tuned(self) -> bool:
        """Whether a parameter is still to be chosen on inner folds."""
        return False

    @property
    def most_rows(self) -> int | None:
        """Of more training rows than this, it learns from a sample."""
        return None

    @property
    def gives_probabilities(self) -> bool:
        """False if its outputs for classes only rank the rows."""
        return True

    @property
    def is_randomised(self) -> bool:
        """Whether another seed gives another model."""
        return True

    @property
    def n_members(self) -> int:
        """How many models, each drawn alike and apart, it averages."""
        return 1

    @property
    def leaves_rows_out(self) -> bool:
        """Whether its members each miss some of the training rows."""
        return False

    @property
    def reports_oob(self) -> bool:
        return self.oob_score

    @property
    def count_parameter(self) -> str | None:
        """The parameter, if any, whose value needs a target that is never negative."""
        return None

    @property
    def needs_positive_target(self) -> bool:
        """Whether `count_parameter` rules out 0 as well."""
        return False

    def _filled(self, **defaults: Any) -> Self:
        unset = {name: value for name, value in defaults.items() if getattr(self, name) is None}
        return self.model_copy(update=unset)

    def _check_choice(self, name: str, task: Task, choices: tuple[str, ...]) -> Problems:
        value = getattr(self, name)
        if value not in choices:
            yield (name,), f"{quote(value)} is not for {task}. {suggest(value, choices)}"


def model_class(name: str) -> type[ModelConfig]:
    found: type[ModelConfig] = pkgutil.resolve_name(MODELS[name])
    return found


def models_taking(parameter: str) -> list[str]:
    return [name for name in MODELS if parameter in model_class(name).model_fields]


def _parse_model(value: Any) -> ModelConfig:
    """A section, or just a type, as the class that the table names for it."""
    if isinstance(value, ModelConfig):
        return value
    section = {"type": value} if isinstance(value, str) else value
    if not isinstance(section, dict):
        raise PydanticCustomError("model_attributes_type", "not a mapping")
    if str(section.get("type")) not in MODELS:
        raise PydanticCustomError("unknown_model", "not a model")
    return model_class(section["type"]).model_validate(section)


AnyModel = Annotated[
    ModelConfig,
    PlainValidator(_parse_model, json_schema_input_type=ModelConfig),
    PlainSerializer(lambda model: model.model_dump(mode="json")),
]
