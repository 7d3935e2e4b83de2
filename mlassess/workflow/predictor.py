"""A fitted workflow: all it takes to predict new rows."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from mlassess.array_types import Array, Matrix
from mlassess.assessment.calibration import Calibration
from mlassess.assessment.conformal import Intervals
from mlassess.assessment.predictions import decide
from mlassess.features.arrays import Arrays, Tabular
from mlassess.features.blocks import Blocks, Features
from mlassess.features.surprises import TrainingValues
from mlassess.features.target import Target, from_logs
from mlassess.models.base import Model, Outputs
from mlassess.models.coefficients import SOFTMAX, linked
from mlassess.record import Member
from mlassess.threads import in_threads
from mlassess.workflow.group_effects import GroupEffects

LEAST_PROBABILITY = 1e-6  # in a geometric mean, so that no one member can rule a class out
_ROWS_AT_ONCE = 20_000  # the added features of a large table would fill the memory


@dataclass(frozen=True)
class Pipeline:
    """Features and one model, fitted together."""

    model_type: str
    features: Features
    target: Target
    model: Model

    def outputs_for(self, matrix: Matrix, jobs: int) -> Outputs:
        """(rows, 1) in the target's own units, or (rows, classes)."""
        return self.target.decode(self.model.predict(matrix, jobs))


@dataclass(frozen=True)
class Scaling:
    """A forecast is level + scale * (the models' weighted outputs + the weighted local ones)."""

    level: str | None  # a column; None for a loss that needs a target from 0 up
    scale: str  # a column
    local: dict[str, float]  # the weight of each column that is a scaled forecast by itself

    @property
    def columns(self) -> list[str]:
        return [*([self.level] if self.level else []), self.scale, *self.local]

    def restore(self, outputs: Outputs, table: Arrays) -> Outputs:
        """(rows, 1), from the weighted sum of the models' outputs."""
        columns = table.frame(self.columns)
        local = columns[list(self.local)].to_numpy(np.float64) @ list(self.local.values())
        level = columns[self.level].to_numpy() if self.level else 0.0
        return np.asarray(level + columns[self.scale].to_numpy() * (outputs[:, 0] + local))[:, None]


@dataclass(frozen=True)
class Proxy:
    """A cheap member that is so like its blend that it can do most of the work of reasons."""

    pipeline: int  # its place
    model_walks: Annotated[int, Field(gt=0)]  # how many the whole blend still takes


@dataclass(frozen=True, kw_only=True)
class PredictorData:
    """The fields of a predictor that are saved as they are."""

    weights: list[float]  # one for each pipeline
    in_logs: bool  # whether the mean is taken of the outputs' logs
    are_scores: bool = False  # its outputs rank rows, but are no probabilities
    threshold: float | None = None
    calibration: Calibration | None = None
    never_negative: bool = False  # a mean below 0 is raised to it
    geometric: bool = False  # whether the mean of probabilities is the geometric one
    scaling: Scaling | None = None  # of a forecast, whose pipelines learn a scaled target
    exposure: str | None = None  # the column that the pipelines' outputs are multiplied by
    # These are added to the predictor that a run keeps.
    intervals: Intervals | None = None  # of a regression that has errors on unseen rows
    proxy: Proxy | None = None
    group_effects: GroupEffects | None = None
    missing_shares: dict[str, float] = field(default_factory=dict)  # in training, by column


@dataclass(frozen=True)
class Predictor(PredictorData):
    """The weighted mean of some pipelines, then the later steps. Most have just one pipeline."""

    pipelines: list[Pipeline]
    background: pd.DataFrame | None = None  # the typical rows that reasons compare a row with
    # These are known only after fitting, and are not saved.
    members: list[Member] = field(default_factory=list)  # of a blend, for its report
    warnings: list[str] = field(default_factory=list)

    @property
    def columns(self) -> list[str]:
        """The table's columns that it reads."""
        return [*self.features, self.exposure] if self.exposure else self.features

    @property
    def features(self) -> list[str]:
        """Those other than the exposure."""
        read = [name for one in self.pipelines for name in one.features.columns]
        return list(dict.fromkeys(read + (self.scaling.columns if self.scaling else [])))

    @property
    def single(self) -> Pipeline | None:
        """Its pipeline, if that alone gives its outputs."""
        return self.pipelines[0] if len(self.pipelines) == 1 and not self.scaling else None

    @cached_property
    def training_values(self) -> TrainingValues:
        encoders = (one for pipeline in self.pipelines for one in pipeline.features.encoders)
        return TrainingValues(encoders, self.missing_shares)

    def outputs(self, table: Tabular, jobs: int) -> Outputs:
        """(rows, 1) in the target's own units, or (rows, classes)."""
        arrays = Arrays.of(table)
        adds_features = any(isinstance(one.features, Blocks) for one in self.pipelines)
        if len(arrays) > _ROWS_AT_ONCE and adds_features:
            starts = range(0, len(arrays), _ROWS_AT_ONCE)
            parts = (arrays.take(slice(start, start + _ROWS_AT_ONCE)) for start in starts)
            return np.vstack(list(in_threads(partial(self.outputs, jobs=1), parts, jobs)))
        outputs = self.combine(
            one.outputs_for(one.features.transform(arrays, jobs), jobs) for one in self.pipelines
        )
        outputs = self.scaled(outputs, arrays)
        if self.group_effects:
            return self._floored(self.group_effects.apply(outputs, arrays, self.in_logs))
        return outputs

    def _floored(self, outputs: Outputs) -> Outputs:
        return np.maximum(outputs, 0) if self.never_negative else outputs

    def scaled(self, outputs: Outputs, table: Tabular) -> Outputs:
        """What `combine` gives, on each row's own scale: that of its exposure, or of its series."""
        if self.scaling:
            return self._floored(self.scaling.restore(outputs, Arrays.of(table)))
        return outputs * np.asarray(table[self.exposure])[:, None] if self.exposure else outputs

    def alone(self, index: int) -> "Predictor":
        """With only that one of its pipelines."""
        return replace(self, pipelines=[self.pipelines[index]], weights=[1.0], proxy=None)

    def combine(self, each: Iterable[Outputs]) -> Outputs:
        """Its outputs before they are `scaled`, from those of each of its pipelines."""
        how = self.weights, self.in_logs, self.geometric
        mean = next(iter(each)) if self.single else weighted_mean(each, *how)
        if not self.scaling:  # a forecast's scaled outputs may well be negative
            mean = self._floored(mean)
        return self.calibration.apply(mean) if self.calibration else mean

    def decide(self, outputs: Outputs, table: Tabular) -> Array:
        """(rows,) of values or class codes, for the table that gave these outputs."""
        single, is_adjusted = self.single, self.threshold is not None or self.calibration
        if single and single.model.decides and not is_adjusted:
            codes = single.model.decide(single.features.transform(table))
            return np.asarray(single.target.seen, np.int32)[codes]
        return decide(outputs, self.threshold)


def weighted_mean(
    each: Iterable[Outputs], weights: list[float], in_logs: bool, geometric: bool = False
) -> Outputs:
    if geometric:
        logs = (np.log(one + LEAST_PROBABILITY) for one in each)
        return linked(weighted_mean(logs, weights, in_logs=False), SOFTMAX)
    scaled = (np.log1p(outputs) if in_logs else outputs for outputs in each)
    mean = np.asarray(sum(weight * one for weight, one in zip(weights, scaled, strict=True)))
    return from_logs(mean) if in_logs else mean
