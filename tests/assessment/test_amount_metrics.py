"""The metrics of counts, amounts and quantiles, against scikit-learn's."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from mlassess.assessment.intervals import scores_with_intervals
from mlassess.assessment.predictions import Predictions
from mlassess.assessment.statistics import statistic

NAMES = ["poisson_deviance", "tweedie_deviance", "gini", "pinball"]


def generated(seed, rows):
    random = np.random.default_rng(seed)
    about = pd.DataFrame({"exposure": random.uniform(0.1, 2, rows), "quantile": 0.8})
    about["weight"] = random.integers(0, 4, rows) if seed % 2 else 1
    predicted = random.choice([0.2, 0.5, 0.6, 1.5], rows) * about["exposure"].to_numpy()
    return Predictions(about, random.poisson(predicted).astype(float), predicted, [])


def lorenz_gini(scored, order_by):
    amounts = pd.DataFrame({"x": scored.exposures, "y": scored.truth}).mul(scored.weights, axis=0)
    curve = amounts.groupby((order_by / scored.exposures).round(9)).sum().cumsum()
    curve /= curve.iloc[-1]
    return 1 - 2 * metrics.auc([0, *curve.x], [0, *curve.y])


@pytest.mark.parametrize("seed", range(8))
def test_they_agree_with_scikit_learn(seed):
    scored = generated(seed, 20 + 40 * seed)
    pair, weighted = (scored.truth, scored.predicted), {"sample_weight": scored.weights}
    expected = [
        metrics.mean_poisson_deviance(*pair, **weighted),
        metrics.mean_tweedie_deviance(*pair, power=1.5, **weighted),
        lorenz_gini(scored, scored.predicted) / lorenz_gini(scored, scored.truth),
        metrics.mean_pinball_loss(*pair, alpha=0.8, **weighted),
    ]
    assert [statistic(name, scored).value for name in NAMES] == pytest.approx(expected, rel=1e-7)

    happened = (scored.truth > 0).astype(float)
    binary = Predictions(scored.about[["weight"]], happened, scored.predicted.round(1), [])
    area = metrics.roc_auc_score(happened, binary.predicted, **weighted)
    assert statistic("gini", binary).value == pytest.approx(2 * area - 1)
    chances = np.column_stack([1 - binary.predicted / 4, binary.predicted / 4])
    classes = Predictions(binary.about, happened.astype(int), happened, ["no", "yes"], chances)
    assert statistic("gini", classes).value == pytest.approx(2 * area - 1)


def test_their_intervals_hold_the_true_value():
    whole = generated(0, 200_000)
    true, held = [statistic(name, whole).value for name in NAMES], []
    for rows in np.arange(60_000).reshape(150, -1):
        scores, _ = scores_with_intervals(NAMES, whole.take(rows))
        pairs = zip(scores.values(), true, strict=True)
        held.append([one["low"] <= value <= one["high"] for one, value in pairs])
    assert np.mean(held, axis=0) == pytest.approx([0.95] * 4, abs=0.045)
