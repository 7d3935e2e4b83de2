"""The findings that predictions alone reveal."""

import numpy as np
import pytest

from mlassess.assessment.resampling import Units
from mlassess.findings.model import model_findings
from tests.assessment.test_intervals import swinging
from tests.assessment.test_metrics import predictions

ROWS = 1000


@pytest.fixture
def random():
    return np.random.default_rng(0)


def found(scored, names=("rmse",), baseline=None, **options):
    raised = model_findings(names, {"validation": scored}, baseline, **options)
    return {one["code"]: one for one in raised}


@pytest.mark.parametrize(
    "about", [{}, {"group": np.arange(ROWS) // 20}, {"time": np.arange(ROWS)}], ids=list
)
def test_sound_predictions_raise_nothing(random, about):
    truth = random.uniform(50, 100, ROWS)
    scored = predictions(truth, truth + random.normal(size=ROWS), **about)
    guessed = predictions(truth, np.full(ROWS, 75), **about)
    assert not found(scored, ["rmse"], lambda name: guessed)
    assert not found(scored, ["bias"], lambda name: guessed)  # by which a constant is as good
    assert "no-better-than-baseline" in found(guessed, ["bias"], lambda name: guessed)


@pytest.mark.parametrize(
    ("errors", "about", "cause"),
    [
        ("normal", {"group": np.arange(ROWS) % 6}, "few"),
        ("normal", {"group": np.arange(ROWS) % 6, "time": np.arange(ROWS)}, "few"),
        ("normal", {"time": np.arange(ROWS) % 3}, "few"),
        ("normal", {"weight": np.where(np.arange(ROWS) < 5, 1e4, 1)}, "few"),
        ("swinging", {"time": np.arange(ROWS)}, "swings"),
        ("heavy", {}, "tails"),
    ],
)
def test_an_unreliable_interval_names_its_cause(random, errors, about, cause):
    errors = {
        "normal": random.normal(size=ROWS),
        "swinging": swinging(random, ROWS),
        "heavy": random.standard_t(2, ROWS),
    }[errors]
    truth = random.normal(size=ROWS)
    raised = found(predictions(truth, truth + errors, **about))
    assert raised["unreliable-interval"]["evidence"]["cause"] == cause


def test_totals_are_blamed_on_logs_only_where_logs_are_the_cause(random):
    typical = random.uniform(100, 200, ROWS)
    skewed = predictions(typical * random.lognormal(size=ROWS), typical)
    raised = found(skewed, log_target=True)["biased-totals"]
    assert raised["evidence"]["bias"] == pytest.approx(np.exp(-0.5) - 1, abs=0.05)
    assert "dataset.log_target: false" in raised["advice"]
    assert "log_target" not in found(skewed)["biased-totals"]["advice"]

    grown = predictions(1.5 * typical + random.normal(size=ROWS), typical, time=np.arange(ROWS))
    assert "level may have moved" in found(grown, log_target=True)["biased-totals"]["advice"]


def test_values_of_both_signs_have_no_total_to_miss(random):
    truth = random.normal(0.2, 1, ROWS)
    assert "biased-totals" not in found(predictions(truth, truth + 0.2))


def test_a_time_shift_advises_dropping_only_columns_that_it_names(random):
    truth = random.normal(size=ROWS)
    earlier, later = (
        predictions(truth, truth + random.normal(0, error, ROWS), time=np.arange(ROWS))
        for error in (0.1, 0.5)
    )
    assert "drop" not in found(later, last_fold=(earlier, later))["time-shift"]["advice"]
    named = found(later, last_fold=(earlier, later), drifting=["serial"])["time-shift"]
    assert "dataset.drop: 'serial'" in named["advice"]


def test_imbalance_is_of_the_weights():
    truth = np.arange(ROWS) % 2
    scored = predictions(truth, np.eye(2)[truth], weight=1 + 8 * truth)
    assert found(scored, ["accuracy"])["imbalance"]["evidence"] == {
        "label": "1",
        "share": pytest.approx(0.9),
    }


def test_accuracy_given_up_for_a_threshold_is_no_lack_of_skill(random):
    chance = random.beta(1, 3, ROWS)
    truth = (random.random(ROWS) < chance).astype(int)
    guessed = predictions(truth, np.tile([0.75, 0.25], (ROWS, 1)))
    for outputs, raised in (chance, False), (random.permutation(chance), True):
        wary = predictions(truth, np.column_stack([1 - outputs, outputs])).at_threshold(0.05)
        codes = found(wary, ["accuracy"], lambda name: guessed)
        assert ("no-better-than-baseline" in codes) == raised


def test_rows_of_one_time_are_resampled_as_rows_and_the_run_says_so(random):
    truth = random.uniform(50, 100, ROWS)
    scored = predictions(truth, truth + random.normal(size=ROWS), time=np.zeros(ROWS))
    assert Units.of(scored.about).method == "bootstrap over 1,000 rows"
    assert "of one time" in found(scored)["unreliable-interval"]["message"]
