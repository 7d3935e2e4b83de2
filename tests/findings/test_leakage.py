"""Dates and text that do or do not give the class away."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from mlassess.findings.leakage import leakage

ROWS = 2000


def leaks(column, classes):
    table = pd.DataFrame({"x": column, "noise": np.random.default_rng(1).random(ROWS)})
    found = leakage(table, np.asarray(classes, np.int32), np.arange(ROWS), None, None)
    return [name for one in found for name in one["columns"]]


def dated(ages):
    return pd.Timestamp("2024-06-30") - pd.to_timedelta(np.asarray(ages, int), "D")


@pytest.mark.parametrize("share_left", [0.05, 0.3, 0.8])
@pytest.mark.parametrize("days_between_updates", [0, 10, 40])
def test_a_date_that_stops_with_the_outcome_leaks(share_left, days_between_updates):
    random = np.random.default_rng(0)
    left = random.random(ROWS) < share_left
    active = random.exponential(days_between_updates, ROWS)
    assert leaks(dated(np.where(left, random.integers(0, 700, ROWS), active)), left) == ["x"]


@pytest.mark.parametrize("growing", [False, True])
@pytest.mark.parametrize(
    "log_odds",
    [
        lambda ages: (ages - 350) / 150,
        lambda ages: (350 - ages) / 60,
        lambda ages: 3 * np.sin(ages / 58),
        lambda ages: np.where(ages < 40, 1, -4),
    ],
    ids=["trend", "steep trend", "seasons", "recent outbreak"],
)
def test_the_date_of_an_event_is_no_leak(log_odds, growing):
    random = np.random.default_rng(0)
    ages = random.exponential(200, ROWS) % 700 if growing else random.integers(0, 700, ROWS)
    assert leaks(dated(ages), random.random(ROWS) < expit(log_odds(ages))) == []


def test_text_in_a_file_sorted_by_label_is_no_leak():
    texts = [f"comment {number}" for number in np.random.default_rng(0).permutation(ROWS)]
    assert leaks(pd.Categorical(texts, texts), np.arange(ROWS) < ROWS / 2) == []
