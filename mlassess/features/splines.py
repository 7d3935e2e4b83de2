"""A number for a model that fits smooth curves: damped in its tails, and bent at some knots."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from mlassess.array_types import Floats
from mlassess.features.arrays import Arrays
from mlassess.features.numbers import bounded, far_limits, moments
from mlassess.features.quantities import Quantity

# Outside the training range a line flattens out, stays level, or goes on as far as `far_limits`.
Beyond = Literal["damp", "hold", "extend"]

FLAG_SIZE = 0.7
STRAIGHT = 3.0  # deviations from the centre, past which a value is damped
_SKEWED = 1.0


@dataclass(frozen=True)
class Spline:
    """Its columns: the line, a ramp from each knot to the next, and a flag for missing values.

    With ramps, a penalty on the coefficients keeps neighbouring knots' values close.
    """

    quantity: Quantity
    median: float
    span: tuple[float, float]
    log_unit: Annotated[float, Field(gt=0)] | None  # a long-tailed amount is taken in logs
    centre: float
    deviation: Annotated[float, Field(gt=0)]
    beyond: Beyond
    knots: list[float]
    flag: bool
    sizes: tuple[float, float]  # of the line and of a ramp: the larger, the less it is penalised
    kind: Literal["spline"] = "spline"

    def __post_init__(self) -> None:
        if (np.diff(self.knots) <= 0).any():
            raise ValueError("its knots are out of order")

    @classmethod
    def fit(
        cls,
        quantity: Quantity,
        values: Floats,
        pieces: int,
        sizes: tuple[float, float],
        beyond: Beyond = "damp",
    ) -> "Spline":
        """`values` are the quantity's in the training rows; some must be known."""
        known = np.sort(values[~np.isnan(values)])
        distinct = np.unique(known)
        log_unit = None
        if beyond == "damp" and known[0] >= 0 and len(distinct) > 2 and _skew(known) > _SKEWED:
            log_unit = float(np.median(known[known > 0])) / 4
        line = known if log_unit is None else np.log1p(known / log_unit)
        centre, deviation = _centre_and_deviation(line)
        knots = distinct
        if len(distinct) > pieces + 1:
            knots = np.unique(known[np.linspace(0, len(known) - 1, pieces + 1).astype(int)])
        return cls(
            quantity=quantity,
            median=float(known[len(known) // 2]),
            span=(float(known[0]), float(known[-1])),
            log_unit=log_unit,
            centre=centre,
            deviation=deviation,
            beyond=beyond,
            knots=knots.tolist() if len(knots) > 2 else [],
            flag=len(known) < len(values),
            sizes=sizes,
        )

    @property
    def columns(self) -> list[str]:
        return list(self.quantity.columns)

    @property
    def width(self) -> int:
        return max(1, len(self.knots)) + self.flag

    def transform(self, table: Arrays) -> Floats:
        values = self.quantity.values(table)
        missing = np.isnan(values)
        filled = np.where(missing, self.median, values)
        columns = np.empty((self.width, len(values)))
        columns[0] = self.sizes[0] * self._line(filled)
        if self.knots:
            # Measured from the median, most ramps are 0 in a row, which keeps the matrix sparse.
            ramps = self._ramps(filled) - self.ramps_at_median
            columns[1 : len(self.knots)] = self.sizes[1] * ramps
        if self.flag:
            columns[-1] = FLAG_SIZE * missing
        return columns.T

    def _line(self, values: Floats) -> Floats:
        if self.beyond != "damp":
            limits = self.span if self.beyond == "hold" else far_limits(self.span)
            values = bounded(values, *limits)
        with np.errstate(over="ignore"):  # infinity is damped as any far value is
            if self.log_unit is not None:
                values = np.log1p(np.maximum(values, 0) / self.log_unit)
            scores = (values - self.centre) / self.deviation
        if self.beyond == "extend":
            return scores
        near = bounded(scores, -STRAIGHT, STRAIGHT)
        return np.asarray(near + np.arctan(scores - near))

    def _ramps(self, values: Floats) -> Floats:
        """(pieces, rows)"""
        starts, lengths = self._pieces
        return bounded(values - starts, 0, lengths) / lengths

    @cached_property
    def _pieces(self) -> tuple[Floats, Floats]:
        knots = np.array(self.knots)[:, None]
        return knots[:-1], knots[1:] - knots[:-1]

    @cached_property
    def ramps_at_median(self) -> Floats:
        return self._ramps(np.array([self.median]))


def _centre_and_deviation(ordered: Floats) -> tuple[float, float]:
    """The mean and deviation, unless far values such as -999 would squeeze the rest together."""
    low, middle, high = ordered[np.array([15, 50, 85]) * len(ordered) // 100].tolist()
    mean, deviation = moments(ordered)
    if 0 < 3 * (high - low) < deviation:
        return middle, high - low
    return mean, deviation if ordered[0] < ordered[-1] and deviation else 1.0


def _skew(values: Floats) -> float:
    scaled = values / np.abs(values).max()
    centred = scaled - scaled.mean()
    squares = centred**2
    return float((squares * centred).mean() / squares.mean() ** 1.5)
