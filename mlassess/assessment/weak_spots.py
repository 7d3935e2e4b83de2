"""Segments of the rows, each set by one column, whose errors are one-sided or clearly larger.

Every row gets a score whose mean is the same in all segments unless one is weak. A segment's mean
is tested against that of the other rows. docs/reports.md gives the method and its error rates.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri, softmax

from mlassess.array_types import Array, Codes, Floats, Mask
from mlassess.assessment.formulas.values import in_logs
from mlassess.assessment.losses import brier
from mlassess.assessment.predictions import Predictions
from mlassess.assessment.resampling import Units
from mlassess.assessment.slices import Segments, rank_bins
from mlassess.assessment.statistics import statistic
from mlassess.metrics import METRICS
from mlassess.record import WeakSpot

# The chance of naming any segment, were none weak. It is low, as a model that has overfitted noise
# has small biases of its own.
_FALSE_ALARMS = 0.02
_LEAST_EFFECT = 0.3  # in standard deviations of the score; on many rows anything is significant
_LEAST_RATIO = 1.4  # of errors that are called larger
_FEWEST_ROWS, _MOST_SPOTS, _TRIED_IN_A_COLUMN = 15, 3, 4
_SAME_ROWS = 0.3  # the correlation from which two segments are one spot
_FLOOR = 0.02  # under a probability, so that one confident mistake decides nothing
_MOST_CLASSES, _TYPICAL_ROWS = 30, 200

Kind = Literal["sided", "larger"]


class _Candidate(NamedTuple):
    z: float
    rows: Mask
    spot: WeakSpot


def weak_spots(metric: str, predictions: Predictions, columns: pd.DataFrame) -> list[WeakSpot]:
    """The clearest few. `columns` has a line for each prediction."""
    if len(predictions) < 2 * _FEWEST_ROWS:
        return []
    with np.errstate(all="ignore"):  # a score that never varies gives NaN, which passes no test
        search = _Search(metric, predictions, _FALSE_ALARMS / max(columns.shape[1], 1))
        found = [one for name in columns for one in search.in_column(name, columns[name])]
    kept: list[_Candidate] = []
    for one in sorted(found, key=lambda one: -one.z):
        repeats = (np.corrcoef(one.rows, other.rows)[0, 1] > _SAME_ROWS for other in kept)
        if len(kept) < _MOST_SPOTS and not any(repeats):
            kept.append(one)
    return [
        {**one.spot, "value": statistic(metric, predictions.take(np.flatnonzero(one.rows))).value}
        for one in kept
    ]


@dataclass
class _Search:
    metric: str
    predictions: Predictions
    level: float  # each column's part of the chance of a false alarm (Bonferroni)

    def in_column(self, name: str, values: pd.Series) -> Iterator[_Candidate]:
        segments = Segments.of(values)
        sizes = segments.totals(self.weights > 0)
        usable = np.minimum(sizes, np.count_nonzero(self.weights) - sizes) >= _FEWEST_ROWS
        if not usable.any():
            return
        share = segments.totals(self.weights) / self.weights.sum()
        for kind, scores in self._scores(segments.cells):
            centred = scores - self._mean(scores)
            effects = segments.totals(self.weights * centred) / len(scores) / (share * (1 - share))
            effects /= self._mean(centred**2) ** 0.5
            effects = np.abs(effects) if kind == "sided" else effects
            # As if the rows were independent, which is quick and never too strict.
            rough = np.where(usable, effects * np.sqrt(len(scores) * share * (1 - share)), 0)
            tails = 4 if kind == "sided" else 2  # each kind has half of the column's level
            critical = -ndtri(self.level / (tails * usable.sum()))
            promising = np.flatnonzero((rough > critical) & (effects > _LEAST_EFFECT))
            for at in promising[np.argsort(-rough[promising])][:_TRIED_IN_A_COLUMN]:
                rows = segments.rows(at)
                z = self._z(centred, rows)
                if abs(z) > critical and (facts := self._facts(kind, z, rows)):
                    level, count = segments.name(at), int(rows.sum())
                    spot: Any = {"column": name, "level": level, "rows": count}
                    yield _Candidate(abs(z), rows, spot | facts)

    @cached_property
    def weights(self) -> Floats:
        return self.predictions.weights

    def _mean(self, values: Array, rows: Mask | slice = slice(None)) -> float:
        return float(self.weights[rows] @ values[rows] / self.weights[rows].sum())

    @cached_property
    def outcomes(self) -> tuple[Floats, Floats] | None:
        """What was predicted and what happened, where their difference has a side."""
        own = self.predictions
        if not own.classes:
            return own.predicted, own.truth
        if len(own.classes) > 2 or own.probabilities is None or own.are_scores:
            return None
        return own.probabilities[:, 1], own.truth.astype(np.float64)

    @cached_property
    def errors(self) -> Floats:
        """As the metric sees them; for classes, 1 for a mistake."""
        own = in_logs(self.predictions) if METRICS[self.metric].takes_logs else self.predictions
        errors = own.predicted != own.truth if own.classes else own.predicted - own.truth
        return np.asarray(errors, np.float64)

    @cached_property
    def standardised(self) -> Floats:
        """Signed errors, each over the size that is natural for its prediction."""
        assert self.outcomes
        predicted, actual = self.outcomes
        if self.predictions.classes:
            return np.asarray((predicted - actual) / np.sqrt(predicted * (1 - predicted) + _FLOOR))
        # A power of the prediction: 0 for constant noise, 1/2 for counts, 1 for proportional noise.
        errors = self.errors / np.abs(self.errors).max()
        levels = np.log(np.maximum(np.abs(predicted) / np.abs(predicted).mean(), _FLOOR))
        bins = pd.DataFrame({"level": levels, "root": np.abs(errors) ** 0.5})
        means = bins.groupby(rank_bins(levels)).mean()
        power = 2 * np.cov(means["level"], np.log(means["root"]), ddof=0)[0, 1]
        power = np.nan_to_num(power / means["level"].var(ddof=0))
        least = -1 if METRICS[self.metric].takes_logs else 0
        return np.asarray(errors / np.exp(np.clip(power, least, least + 1) * np.nan_to_num(levels)))

    def _scores(self, cells: Codes) -> Iterator[tuple[Kind, Floats]]:
        own = self.predictions
        if self.outcomes and own.quantile is None:  # a quantile is meant to err to one side
            yield "sided", self.standardised
        if not own.classes:
            yield "larger", np.abs(self.standardised) ** 0.5  # the root tames heavy tails
        elif own.probabilities is None or len(own.classes) > _MOST_CLASSES:
            yield "larger", self.errors
        else:
            losses, natural = brier(own.truth, own.probabilities), _natural_brier(own, cells)
            claimed = self._mean(1 - np.square(own.probabilities).sum(axis=1))
            overconfidence = self._mean(losses) / max(claimed, self._mean(natural), _FLOOR**2)
            yield "larger", losses - natural * overconfidence

    @cached_property
    def clusterings(self) -> list[Codes]:
        """Each way in which rows may err together; the first has every row by itself."""
        about = self.predictions.about
        units = Units.of(about)
        found = [one.of_row for one in (units, units.stretches, units.groups) if one]
        found += [pd.factorize(about["time"], use_na_sentinel=False)[0]] if "time" in about else []
        return [np.arange(len(about)), *(codes for codes in found if codes is not None)]

    def _z(self, centred: Floats, rows: Mask) -> float:
        """The segment's mean less the others', over the largest estimate of its standard error."""
        weights = self.weights
        contrast = weights * np.where(rows, 1 / weights[rows].sum(), -1 / weights[~rows].sum())
        residuals = centred - np.where(rows, self._mean(centred, rows), self._mean(centred, ~rows))
        difference, own = contrast @ centred, self._mean(centred**2) * (contrast @ contrast)
        squares = []
        for codes in self.clusterings:
            # A cluster-robust variance fails for a segment of few clusters. One that takes every
            # cluster to be alike (Moulton's) does not, but it misses uneven noise.
            robust = np.square(np.bincount(codes, contrast * residuals)).sum()
            covariance = _pairs(weights * centred, codes) / (_pairs(weights, codes) or np.inf)
            shared = max(covariance, 0) * max(_pairs(contrast, codes), 0)
            squared = difference**2 / max(robust, own + shared)
            if shared:  # few clusters make it a t statistic; this is Wallace's z for one
                freedom = (1 + own / shared) ** 2 * max(codes.max(), 1)
                squared = freedom * np.log1p(squared / freedom)
            squares.append(squared)
        return float(np.sign(difference) * np.sqrt(min(squares)))

    def _facts(self, kind: Kind, z: float, rows: Mask) -> dict[str, Any] | None:
        """What to say of the segment, unless its plain figures do not bear the test out."""
        own, logs = self.predictions, METRICS[self.metric].takes_logs
        if kind == "sided":
            assert self.outcomes
            predicted, actual = (self._mean(values, rows) for values in self.outcomes)
            lean = self._mean(self.standardised, rows) / self._mean(self.standardised**2) ** 0.5
            if lean * np.sign(z) < _LEAST_EFFECT or (predicted > actual) != (z > 0):
                return None
            side = "too_high" if z > 0 else "too_low"
            ratio = {"relative": float(np.exp(self._mean(self.errors, rows)))} if logs else {}
            return {"kind": side, "predicted": predicted, "actual": actual, **ratio}
        inside, outside = (self._mean(np.abs(self.errors), part) for part in (rows, ~rows))
        if inside <= _LEAST_RATIO * outside:
            return None
        misses = self.errors if own.classes else np.abs(own.predicted - own.truth)
        errors = {"error": self._mean(misses, rows), "error_elsewhere": self._mean(misses, ~rows)}
        ratio = {"relative": inside / outside} if logs and outside else {}
        return {"kind": kind, **errors, **ratio}


def _pairs(values: Floats, codes: Codes) -> float:
    """The sum of the products of every two rows of one cluster."""
    return float((np.bincount(codes, values) ** 2 - np.bincount(codes, values**2)).sum())


def _natural_brier(predictions: Predictions, cells: Codes) -> Floats:
    """(rows,): the loss to expect if the cells differed only in how common each class is.

    Any model errs more where the classes are about even, and that alone is no weakness.
    """
    assert predictions.probabilities is not None
    logs = np.log(np.maximum(predictions.probabilities, _FLOOR**2))
    means = pd.DataFrame(logs).groupby(cells).mean().reindex(range(cells.max() + 1)).to_numpy()
    typical = np.linspace(0, len(logs) - 1, _TYPICAL_ROWS).astype(np.intp)
    shares = softmax(means[:, None] + logs[typical] - means[cells[typical]], axis=2)
    return np.asarray(1 - np.square(shares).sum(axis=2).mean(axis=1))[cells]
