"""The metric that docs/architecture.md adds."""

import numpy as np

from mlassess.assessment.statistics import mean_of


def within_five(predictions):
    errors = np.abs(predictions.predicted - predictions.truth)
    return mean_of(errors <= 5, predictions)
