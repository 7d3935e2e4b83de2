"""Prediction intervals that widen with the step, from a backtest's errors."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from mlassess.array_types import Floats, Integers
from mlassess.assessment.predictions import Predictions
from mlassess.record import IntervalCoverage

_LEAST_GROWTH = 0.05
_HALF_LIFE = 0.35  # of the errors, in order of their origins
_QUANTILES = 2001


@dataclass(frozen=True)
class StepIntervals:
    """An error is taken to be its series' scale * step ** growth * a draw from `errors`."""

    growth: float
    errors: Annotated[list[float], Field(min_length=1)]  # evenly spaced quantiles
    count: Annotated[int, Field(gt=0)]  # of the errors behind them
    never_negative: bool

    @classmethod
    def fit(cls, scored: Predictions, scales: Floats) -> "StepIntervals":
        steps = scored.about["step"].to_numpy()
        errors = (scored.truth - scored.predicted) / np.where(scales > 0, scales, np.inf)
        # The bounds follow the large errors, but not the few wild ones.
        sizes = np.minimum(np.abs(errors), np.quantile(np.abs(errors), 0.98))
        growths = np.linspace(_LEAST_GROWTH, 1, 20)
        misfits = [np.log(np.mean(sizes / steps**one) + 1e-300) for one in growths]
        growth = float(growths[np.argmin(misfits + growths * np.log(steps).mean())])
        # Later errors count for more: they were made with more history, and in times like the next.
        weights = 0.5 ** (-scored.about["origin"].rank(pct=True).to_numpy() / _HALF_LIFE)
        weights *= (scales > 0) | (not scales.any())
        shares = np.linspace(0, 1, _QUANTILES)
        found = np.quantile(errors / steps**growth, shares, weights=weights, method="inverted_cdf")
        never_negative = bool(min(scored.predicted.min(), scored.truth.min()) >= 0)
        return cls(growth, found.tolist(), len(errors), never_negative)

    def bounds(
        self, level: float, predicted: Floats, scales: Floats, steps: Integers
    ) -> tuple[Floats, Floats]:
        """They always hold the forecast itself."""
        tail = max(0.0, (1 - level) / 2 - 1 / (self.count + 1))
        below, above = np.quantile(self.errors, [tail, 1 - tail])
        sizes = scales * steps**self.growth
        low, high = predicted + min(below, 0) * sizes, predicted + max(above, 0) * sizes
        return (np.clip(0, low, predicted) if self.never_negative else low), high


def coverage(
    scored: Predictions, scales: Floats, level: float, intervals: StepIntervals | None = None
) -> IntervalCoverage | None:
    """Of `intervals`, or else of those that the errors known at each origin would have given."""
    about, held, widths = scored.about, [], []
    for origin, rows in about.groupby("origin").indices.items():
        earlier = np.flatnonzero(about["time"] < origin)
        if not intervals and len(earlier) < 2 / (1 - level):
            continue
        own = intervals or StepIntervals.fit(scored.take(earlier), scales[earlier])
        steps = about["step"].to_numpy()[rows]
        low, high = own.bounds(level, scored.predicted[rows], scales[rows], steps)
        held.append((low <= scored.truth[rows]) & (scored.truth[rows] <= high))
        widths.append(high - low)
    if not held:
        return None
    share, width = (float(np.concatenate(parts).mean()) for parts in (held, widths))
    return {"level": level, "coverage": share, "width": width, "rows": sum(map(len, held))}
