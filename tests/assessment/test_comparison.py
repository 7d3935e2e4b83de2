"""Pairing, differences and verdicts, on predictions alone."""

import numpy as np
import pytest

from mlassess.assessment import noise
from mlassess.assessment.comparison import change_between, difference, passing_margin, verdict
from mlassess.assessment.importance import importances
from mlassess.assessment.intervals import scores_with_intervals
from mlassess.assessment.pairing import pair
from mlassess.assessment.selection import expected_best
from mlassess.assessment.statistics import values
from mlassess.errors import UserError
from tests.assessment.test_metrics import predictions

TRUTH = np.random.default_rng(0).uniform(50, 150, 2000)
KEYS = np.random.default_rng(1).integers(2**63, 2**64, 2000, np.uint64)


def run(rows, offset=0.0, **about):
    """Predictions for these rows of one table, which `about` may number differently."""
    rows = np.asarray(rows)
    if "id" in about:
        about["id"] = [str(one) for one in about["id"]]
    return predictions(TRUTH[rows], TRUTH[rows] + offset, **{"row": rows, **about})


def keyed(rows, **about):
    return run(rows, key=KEYS[np.asarray(rows)], **about)


def test_runs_pair_by_key_after_the_table_grows_and_is_reordered():
    shuffled = np.random.default_rng(0).permutation(300)
    base, new = pair(keyed(range(200)), keyed(shuffled, row=np.arange(300)))
    assert base.truth.tolist() == new.truth.tolist() == TRUTH[:200].tolist()


@pytest.mark.parametrize("edited", [20, 200])
def test_rows_whose_cells_were_edited_still_pair(edited):
    keys = np.where(np.arange(200) < edited, KEYS[200:400], KEYS[:200])
    assert len(pair(keyed(range(200)), run(range(200), key=keys))[0]) == 200


def test_copies_of_an_id_pair_in_their_order():
    ids = np.arange(100) // 2
    assert pair(run(range(100), id=ids), run(range(100), id=ids))[1].about["row"].is_unique


def test_a_period_that_has_moved_on_pairs_on_less_than_a_new_draw():
    before, after = np.arange(1000), np.arange(800, 2000)
    assert len(pair(keyed(before, time=before), keyed(after, time=after))[0]) == 200
    with pytest.raises(UserError, match=r"200 match by key, too few: it takes 500.*split.stable"):
        pair(keyed(before), keyed(after))
    with pytest.raises(UserError, match="too few: it takes 100"):
        pair(keyed(before, time=before), keyed(after[150:], time=after[150:]))


def test_a_few_rows_pair_only_if_they_are_all_the_rows():
    assert len(pair(keyed(range(8)), keyed(range(8)))[0]) == 8
    with pytest.raises(UserError, match="too few: it takes 30"):
        pair(keyed(range(8)), keyed(range(9)))


@pytest.mark.parametrize("by", ["row", "id"])
def test_numbers_that_passed_to_other_rows_do_not_pair(by):
    with pytest.raises(UserError, match=f"match by {by}, and their true values differ in 100 rows"):
        pair(run(range(100), **{by: range(100)}), run(range(1, 121), **{by: range(120)}))

    def rare(rows):
        truth = (np.arange(rows) == 5).astype(int)
        labels = np.arange(rows).astype(str if by == "id" else int)
        return predictions(truth, np.eye(2)[truth], **{by: labels})

    with pytest.raises(UserError, match="too few to show that they are the same rows"):
        pair(rare(100), rare(120))


def test_weights_must_agree_but_for_their_unit():
    rows, weights = range(100), TRUTH[100:200]
    assert len(pair(run(rows, weight=weights), run(rows, weight=weights * 1000))[0]) == 100
    with pytest.raises(UserError, match="only one of them weighs"):
        pair(run(rows, weight=weights), run(rows))
    with pytest.raises(UserError, match=r"differently.*dataset.weight"):
        pair(run(rows, weight=weights), run(rows, weight=weights[::-1]))


def noisy(offset, seed, rows=range(1000)):
    return run(rows, offset + np.random.default_rng(seed).normal(0, 10, len(rows)))


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (-20, -5, "better"),
        (-20, 5, "better"),
        (5, -20, "worse"),
        (0, 10, "worse"),
        (-10, 10, "inconclusive"),
        (0, 0, "inconclusive"),
    ],
)
def test_bias_is_judged_by_its_distance_from_0(before, after, expected):
    base, new, later = noisy(before, 1), noisy(after, 2), noisy(after, 2, range(1000, 2000))
    scores = [scores_with_intervals(["bias"], one)[0]["bias"] for one in (base, later)]
    for change in difference("bias", base, new)[0], change_between("bias", *scores):
        assert change["value"] == pytest.approx((abs(after) - abs(before)) / 100, abs=0.02)
        assert verdict("bias", change, 0) == expected


@pytest.mark.parametrize("name", ["rmse", "r2", "bias"])
def test_the_passing_margin_is_the_smallest_that_passes(name):
    good, bad = noisy(0, 1), noisy(5, 2)
    change, _ = difference(name, good, bad)
    margin = passing_margin(name, change)
    assert verdict(name, change, margin) == "equivalent"
    assert verdict(name, change, margin * 0.999) == "inconclusive"
    assert passing_margin(name, difference(name, bad, good)[0]) == 0
    assert passing_margin(name, {"value": 1.0, "low": None, "high": None}) is None


def test_scores_on_different_rows_add_their_uncertainties():
    earlier = {"value": 10.0, "low": 7.0, "high": 15.0}
    later = {"value": 20.0, "low": 8.0, "high": 24.0}
    assert change_between("rmse", earlier, later) == {"value": 10, "low": -3, "high": 15}
    assert change_between("rmse", {"value": 10.0}, later)["low"] is None


def test_seed_noise_grows_where_fewer_rows_or_folds_measured_it():
    repeats = [run(range(10), offset) for offset in (1, 2, 3)]
    measured = noise.from_repeats(["mae"], repeats, scale=2)
    assert measured["sd"]["mae"] == pytest.approx(2)
    assert noise.on_shared_rows(measured, 900, 100)["sd"]["mae"] == pytest.approx(6)


def test_importance_follows_the_weights():
    rows, order = np.arange(100), np.arange(100)[::-1]
    about = {"weight": np.where(rows < 50, 3.0, 1.0)}
    shuffled = run(rows, np.where(rows < 50, 8.0, 0.0), **about)
    [found], _ = importances("mae", run(rows, **about), [order], [[shuffled]])
    assert found["value"] == pytest.approx(6)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["accuracy", "roc_auc"])
def test_the_luck_of_the_best_trial_is_taken_out(name):
    """Every trial guesses, so the winner's true score is 0.5."""
    random, best, expected = np.random.default_rng(0), [], []
    for _ in range(25):
        truth = random.integers(2, size=200)
        trials = [predictions(truth, random.dirichlet([1, 1], 200)) for _ in range(20)]
        best.append(max(values([name], trial)[name] for trial in trials))
        expected.append(expected_best(name, trials))
    assert np.mean(best) > 0.55
    assert np.mean(expected) == pytest.approx(0.5, abs=0.02)


def test_a_clear_winner_keeps_its_score():
    trials = [noisy(offset, seed) for seed, offset in enumerate([20, 0, 30])]
    timed = [predictions(one.truth, one.predicted, time=range(1000)) for one in trials]
    for some in trials, timed:
        assert expected_best("rmse", some) == pytest.approx(values(["rmse"], trials[1])["rmse"])
    assert expected_best("rmse", [run(range(50), 1, group=0)] * 2) is None
