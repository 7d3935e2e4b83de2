"""The scores to expect on rows without a truth, if calibrated probabilities still come true."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mlassess.array_types import Floats
from mlassess.assessment.calibration import fit_calibration
from mlassess.assessment.intervals import bounded
from mlassess.assessment.predictions import Predictions
from mlassess.assessment.statistics import values
from mlassess.metrics import METRICS
from mlassess.record import Scores

_DRAWS = 50


def expected_scores(
    held_out: Predictions,
    validated: Scores,
    outputs: Floats,
    predicted: NDArray[np.int32],
) -> Scores:
    """The mean score of `outputs` (rows, classes) over truths drawn from their probabilities.

    The interval has the spread of the draws, and the uncertainty of the `validated` scores, whose
    rows calibrate the probabilities.
    """
    calibration = fit_calibration(held_out)
    edges = (calibration.apply(outputs) if calibration else outputs).cumsum(axis=1)[:, :-1]
    about = pd.DataFrame({"row": np.arange(len(outputs))})
    new = replace(held_out, about=about, predicted=predicted, probabilities=outputs)
    random = np.random.default_rng(0)
    truths = ((random.random((len(edges), 1)) > edges).sum(axis=1) for _ in range(_DRAWS))
    draws = pd.DataFrame(
        [values(validated, replace(new, truth=one)) for one in truths], dtype=float
    )
    expected: Scores = {}
    for name, scores in draws.dropna(axis=1, thresh=_DRAWS // 2).items():
        low, high = validated[name].get("low"), validated[name].get("high")
        unsure = math.nan if low is None or high is None else (high - low) / 2
        mean, half = float(scores.mean()), math.hypot(1.96 * scores.std(), unsure)
        expected[name] = bounded(mean, (mean - half, mean + half), METRICS[name].bounds)
    return expected
