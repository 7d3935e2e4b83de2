"""A fitted workflow: all it takes to predict new rows."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mlassess.assessment.calibration import Calibration
from mlassess.assessment.predictions import decide
from mlassess.features.target import from_logs
from mlassess.models.base import Outputs
from mlassess.record import Member
from mlassess.workflow.pipeline import Pipeline


@dataclass(frozen=True)
class Predictor:
    """The weighted mean of some pipelines, then the later steps. Most have just one pipeline."""

    pipelines: list[Pipeline]
    weights: list[float]
    in_logs: bool  # whether the mean is taken of the outputs' logs
    are_scores: bool = False  # its outputs rank rows, but are no probabilities
    threshold: float | None = None
    calibration: Calibration | None = None
    never_negative: bool = False  # a mean below 0 is raised to it
    # These are known only after fitting, and are not saved.
    inner: Outputs | None = None  # a blend's outputs on its inner folds, for the later steps
    members: list[Member] = field(default_factory=list)  # of a blend, for its report
    warnings: list[str] = field(default_factory=list)

    @property
    def columns(self) -> list[str]:
        """The table's columns that it reads."""
        return list(dict.fromkeys(n for one in self.pipelines for n in one.features.columns))

    @property
    def single(self) -> Pipeline | None:
        """Its pipeline, if it has only one."""
        return self.pipelines[0] if len(self.pipelines) == 1 else None

    def outputs(self, table: pd.DataFrame, jobs: int) -> Outputs:
        """(rows, 1) in the target's own units, or (rows, classes)."""
        return self.combine(pipeline.outputs(table, jobs) for pipeline in self.pipelines)

    def combine(self, each: Iterable[Outputs]) -> Outputs:
        """The predictor's outputs, from those of each of its pipelines."""
        mean = next(iter(each)) if self.single else weighted_mean(each, self.weights, self.in_logs)
        if self.never_negative:
            mean = np.maximum(mean, 0)
        return self.calibration.apply(mean) if self.calibration else mean

    def decide(self, outputs: Outputs, table: pd.DataFrame | None = None) -> NDArray[Any]:
        """(rows,) of values or class codes, for the table that gave these outputs."""
        single, is_adjusted = self.single, self.threshold is not None or self.calibration
        if single and single.model.decides and not is_adjusted and table is not None:
            codes = single.model.decide(single.features.transform(table))
            return np.asarray(single.target.seen, np.int32)[codes]
        return decide(outputs, self.threshold)

    def surprises(self, table: pd.DataFrame) -> Counter[tuple[str, str]]:
        """By kind and column, how many cells hold what no pipeline met in training."""
        counts = [pipeline.features.surprises(table) for pipeline in self.pipelines]
        known = [set(pipeline.features.columns) for pipeline in self.pipelines]
        fewest: Counter[tuple[str, str]] = Counter()
        for kind, column in dict.fromkeys(key for count in counts for key in count):
            readers = (count for count, names in zip(counts, known, strict=True) if column in names)
            fewest[kind, column] = min(count[kind, column] for count in readers)
        return +fewest


def weighted_mean(each: Iterable[Outputs], weights: list[float], in_logs: bool) -> Outputs:
    scaled = (np.log1p(outputs) if in_logs else outputs for outputs in each)
    mean = np.asarray(sum(weight * one for weight, one in zip(weights, scaled, strict=True)))
    return from_logs(mean) if in_logs else mean
