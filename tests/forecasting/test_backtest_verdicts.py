import numpy as np
import pandas as pd
import pytest

from mlassess.assessment.comparison import difference
from mlassess.assessment.predictions import Predictions


@pytest.mark.parametrize("origins", [5, 20])
def test_errors_that_move_together_across_series_give_few_false_verdicts(origins):
    """Two equally good forecasts, whose errors are mostly one random walk from each origin."""
    random, shape = np.random.default_rng(0), (origins, 8, 30)
    origin, step, series = np.indices(shape).reshape(3, -1)
    about = pd.DataFrame({"time": 8 * origin + step, "step": step + 1, "series": series})

    def forecast(size=1.0):
        common = random.normal(size=(origins, 8, 1))
        errors = (common + 0.5 * random.normal(size=shape)).cumsum(axis=1)
        return Predictions(about, np.zeros(len(about)), size * errors.ravel(), [])

    changes = [difference("mae", forecast(), forecast())[0] for _ in range(100)]
    assert sum(not one["low"] < 0 < one["high"] for one in changes) <= 9
    assert difference("mae", forecast(), forecast(0.1))[0]["high"] < 0
