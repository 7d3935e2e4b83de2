import numpy as np
import pandas as pd
import pytest

from mlassess.assessment.conformal import MOST_ROWS, Errors, fit_intervals, measure_coverage
from mlassess.assessment.predictions import Predictions
from mlassess.errors import UserError


def errors_of(truth, predicted, columns=None, log=False, never_negative=False, **about):
    about = pd.DataFrame({"row": np.arange(len(truth)), **about})
    columns = about[[]] if columns is None else columns
    return Errors(Predictions(about, truth, predicted, []), columns, log, never_negative)


def uneven(rows, seed, useless=1):
    """Errors that are three times as large for one kind, and grow with `size`."""
    random = np.random.RandomState(seed)
    columns = pd.DataFrame(random.rand(rows, useless)).add_prefix("useless")
    columns["kind"] = pd.Categorical(random.choice(["calm", "wild", None], rows))
    columns["size"] = np.where(random.rand(rows) < 0.1, np.nan, random.rand(rows))
    columns["day"] = pd.to_datetime(np.where(random.rand(rows) < 0.1, np.nan, 9), unit="D")
    noise = np.where(columns["kind"] == "wild", 3, 1) * (0.5 + columns["size"].fillna(0.5))
    predicted = random.normal(size=rows)
    return errors_of(predicted + noise.to_numpy() * random.normal(size=rows), predicted, columns)


def inside_and_width(intervals, new, level=0.9):
    truth = new.predictions.truth
    low, high = intervals.bounds(level, new.predictions.predicted, new.columns)
    return (low <= truth) & (truth <= high), high - low


def test_intervals_are_wider_where_errors_are_and_narrower_on_average():
    known, new = uneven(3000, 0), uneven(20_000, 1)
    inside, width = inside_and_width(fit_intervals(known), new)
    wild, size = new.columns["kind"] == "wild", new.columns["size"]
    assert inside.mean() == pytest.approx(0.9, abs=0.015)
    assert width[wild].mean() > 1.7 * width[~wild].mean()
    assert width[size > 0.8].mean() > 1.3 * width[size < 0.2].mean()
    fixed = 2 * np.quantile(np.abs(new.predictions.truth - new.predictions.predicted), 0.9)
    assert width.mean() < 0.92 * fixed


@pytest.mark.slow
@pytest.mark.parametrize("rows", [9, 80])
def test_few_rows_and_many_useless_columns_still_reach_the_level(rows):
    new = uneven(500, 1000, useless=20)
    fits = (fit_intervals(uneven(rows, seed, useless=20)) for seed in range(50))
    assert 0.885 < np.mean([inside_and_width(fit, new)[0].mean() for fit in fits]) < 0.93


def test_a_row_gets_the_same_bounds_whatever_it_comes_with():
    intervals, new = fit_intervals(uneven(2000, 0)), uneven(50, 1)
    alone = new.columns[7:8].assign(kind=lambda row: row["kind"].cat.remove_unused_categories())
    together = np.array(intervals.bounds(0.9, new.predictions.predicted, new.columns))
    assert (intervals.bounds(0.9, new.predictions.predicted[7:8], alone) == together[:, 7:8]).all()


def test_a_log_target_gets_a_range_in_proportion():
    predicted = np.geomspace(10, 1e6, 19)
    truth = (1 + predicted) * 2.0 ** np.resize([1, -1], 19) - 1
    intervals = fit_intervals(errors_of(truth, predicted, log=True))
    bounds = intervals.bounds(0.9, np.array([99.0]), pd.DataFrame(index=[0]))
    assert np.ravel(bounds) == pytest.approx([49, 199])


@pytest.mark.parametrize(("never_negative", "low"), [(True, 0), (False, -2)])
def test_only_a_target_that_goes_below_zero_has_bounds_there(never_negative, low):
    errors = errors_of(np.full(20, 4.0), np.ones(20), never_negative=never_negative)
    assert np.ravel(fit_intervals(errors).bounds(0.9, np.ones(1), errors.columns[:1])) == (
        pytest.approx([low, 4])
    )


def test_a_negative_prediction_lies_inside_its_interval():
    errors = errors_of(np.full(20, 4.0), np.ones(20), never_negative=True)
    bounds = fit_intervals(errors).bounds(0.9, np.array([-1.0, -5.0]), errors.columns[:2])
    assert np.array(bounds) == pytest.approx(np.array([[-1, -5], [2, 0]]))


def test_too_few_rows_or_groups_are_refused():
    with pytest.raises(UserError, match=r"at least 99 rows .* size is 98"):
        fit_intervals(uneven(98, 0)).radius(0.99)
    with pytest.raises(UserError, match=r"at least 9 groups .* size is 5"):
        fit_intervals(errors_of(np.ones(500), np.zeros(500), group=np.arange(500) % 5)).radius(0.9)
    assert measure_coverage(uneven(17, 0), 0.9) is None


def test_new_groups_are_covered():
    def grouped(groups, seed):
        random = np.random.RandomState(seed)
        group = np.arange(groups * 20) // 20
        truth = random.normal(size=groups)[group] + random.normal(0, 0.1, len(group))
        columns = pd.DataFrame(random.rand(groups, 3)[group])  # these tell the groups apart
        return errors_of(truth, np.zeros(len(group)), columns, group=group)

    new = grouped(300, 1000)
    fits = (fit_intervals(grouped(30, seed)) for seed in range(40))
    assert 0.885 < np.mean([inside_and_width(fit, new)[0].mean() for fit in fits]) < 0.95


def test_weights_say_which_rows_count():
    truth = np.repeat([1.0, 50.0], 100)
    errors = errors_of(truth, np.zeros(200), weight=np.repeat([1, 0.01], 100))
    assert fit_intervals(errors).radius(0.9) == pytest.approx(1)


def test_by_time_the_latest_errors_count_and_coverage_is_measured_forward():
    time = np.random.RandomState(0).permutation(2 * MOST_ROWS)
    calmer = errors_of(np.where(time < MOST_ROWS, 9.0, 1.0), np.zeros(len(time)), time=time)
    assert fit_intervals(calmer).radius(0.9) == pytest.approx(1)
    wilder = errors_of(np.repeat([1.0, 9.0], 100), np.zeros(200), time=np.arange(200))
    assert measure_coverage(wilder, 0.9) == pytest.approx(
        {"level": 0.9, "coverage": 0, "width": 2, "rows": 100}
    )


def test_the_measured_coverage_and_width_are_those_of_new_rows():
    known = uneven(4000, 0)
    inside, width = inside_and_width(fit_intervals(known), uneven(20_000, 1), 0.8)
    expected = {"level": 0.8, "coverage": inside.mean(), "width": width.mean(), "rows": 4000}
    assert measure_coverage(known, 0.8) == pytest.approx(expected, rel=0.04)


def test_rows_of_one_moment_set_intervals_but_cannot_check_them_forward():
    known, new = uneven(1000, 0), uneven(50, 1)
    dated = errors_of(known.predictions.truth, known.predictions.predicted, known.columns, time=1)
    widths = [inside_and_width(fit_intervals(errors), new)[1] for errors in (known, dated)]
    assert widths[0] == pytest.approx(widths[1])
    assert measure_coverage(dated, 0.9) is None
