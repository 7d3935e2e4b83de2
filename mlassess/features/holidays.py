"""Days that stand out every year, learnt from the training rows and not from a list."""

import numpy as np
import pandas as pd

from mlassess.array_types import Floats, Times
from mlassess.features.arrays import Arrays
from mlassess.features.cells import NumberKey, TargetMeans
from mlassess.features.crosses import recurs
from mlassess.features.quantities import YEARLY_DAYS, Quantity
from mlassess.features.target import FOLDS, Responses

_NEARBY = "43D"  # three weeks on either side


def fit_holidays(name: str, dates: Times, responses: Responses) -> list[tuple[TargetMeans, Floats]]:
    """For each way to name a day of the year, how far it lies from the usual, if that recurs.

    Each encoder comes with the training rows' own encoding (rows, responses). That is learnt from
    other years alone, as a new row's will be: a day's other rows would give its target away.
    """
    days = pd.DatetimeIndex(dates).normalize()
    anomalies = _anomalies(days, responses)
    size = np.sqrt(np.square(anomalies).mean(axis=None))
    if not size > 0:  # as when the dates are months apart
        return []
    table = Arrays({name: anomalies.index.to_numpy()}, len(anomalies))
    by_year = anomalies.index.year.to_numpy(np.intp) % FOLDS
    daily = Responses(anomalies.to_numpy() / size, np.ones(len(table)), by_year)
    day_of_row = anomalies.index.get_indexer(days)

    fitted = []
    for operation in YEARLY_DAYS:
        key = NumberKey.fit(Quantity(operation, (name,)), table)
        encoder, own = TargetMeans.fit_transform([key], table, daily)
        if recurs(own, daily.values):
            fitted.append((encoder, np.where(day_of_row[:, None] < 0, 0.0, own[day_of_row])))
    return fitted


def _anomalies(days: pd.DatetimeIndex, responses: Responses) -> pd.DataFrame:
    """(days, responses): each day's mean, less the median of the same weekday in nearby weeks."""
    sums = pd.DataFrame(responses.values * responses.weights[:, None]).groupby(days).sum()
    weights = pd.Series(responses.weights).groupby(days).sum()
    means = sums.div(weights, axis=0).dropna()
    weekdays = means.groupby(means.index.day_of_week)
    usual = weekdays.transform(lambda one: one.rolling(_NEARBY, center=True).median())
    return means - usual
