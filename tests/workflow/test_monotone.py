"""`monotone`, on the saved model: no row's prediction may move the wrong way."""

import numpy as np
import pandas as pd
import pytest

import mlassess
from mlassess.errors import UserError

pytestmark = pytest.mark.filterwarnings("ignore:.*far outside the range")

GRADES = ["poor", "fair", "good", "best"]
QUICK = {"type": "auto", "effort": "quick"}
BOTH = {"debt": "increasing", "income": "decreasing"}


def applicants(seed, rows=400):
    """The risk waves with debt and falls with it in the south, so an unbound model breaks rules."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "debt": random.integers(0, 40, rows).astype(float),
            "income": random.lognormal(3, 0.5, rows),
            "grade": random.choice(GRADES, rows),
            "region": random.choice(["north", "south", "east"], rows),
            "branch": random.integers(0, 30, rows),
            "years": random.uniform(0.2, 1, rows),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(rows), "D"),
        }
    )
    risk = (
        table.debt / 12 * np.where(table.region == "south", -0.5, 1)
        + np.sin(table.debt / 2)
        - np.log(table.income / 20)
        + table.grade.map({"poor": 1, "fair": -1, "good": 0.5, "best": -1})
        + random.normal(0, 0.7, 30)[table.branch]
        + random.normal(0, 0.5, rows)
    )
    table.loc[random.random(rows) < 0.1, "debt"] = np.nan
    return table, risk.to_numpy()


def train(folder, seed, kind, dataset=(), **keys):
    table, risk = applicants(seed)
    targets = {
        "class": np.where(risk > 1, "bad", "good"),
        "amount": np.exp(risk / 2),
        "count": np.random.default_rng(seed).poisson(np.exp(risk / 2) * table.years),
    }
    dataset = {"target": "y", "ordered": {"grade": GRADES}, **dict(dataset)}
    config = {
        "task": "classification" if kind == "class" else "regression",
        "dataset": dataset | ({"positive": "bad"} if kind == "class" else {}),
        "split": {"type": "random", "validation": 0.2},
        "model": QUICK,
        "monotone": BOTH,
        "repeats": 1,
        "seed": seed,
    }
    return mlassess.train(config | keys, data=table.assign(y=targets[kind]), runs_dir=folder)


def steps(run, column, seed):
    """(rows, grid - 1): how each row's prediction moves as the column rises, past its range too."""
    grid = GRADES if column == "grade" else [-1e6, *np.arange(-5, 70, 0.75), 1e6]
    table = applicants(seed)[0].sample(40, random_state=seed)
    swept = table.loc[table.index.repeat(len(grid))].assign(**{column: grid * len(table)})
    predicted = run.predict(swept.reset_index(drop=True))
    values = predicted["probability_bad" if "probability_bad" in predicted else "y"]
    return np.diff(values.to_numpy().reshape(len(table), -1))


FEATURES = {"target_encoding": True, "crosses": 4, "ratios": 3}
BOOSTING = {"type": "gradient_boosting", "n_estimators": 40, "min_samples_leaf": 5}
FOREST = {"type": "random_forest", "n_estimators": 5}
BY_BRANCH = {"type": "random", "validation": 0.2, "together": ["branch"]}
CASES = {
    "auto": ("class", {"calibrate": True, "model": "auto"}),
    "ordered": ("class", {"monotone": BOTH | {"grade": "decreasing"}}),
    "derived": ("amount", {"dataset": {"derive": {"a": "debt / income", "b": "0 - a"}}}),
    "logs": ("amount", {"dataset": {"log_target": True}}),
    "by time": ("amount", {"split": {"type": "time", "column": "day"}}),
    "groups": ("class", {"split": BY_BRANCH}),
    "copies": ("amount", {"split": BY_BRANCH | {"together": ["debt"]}}),
    "exposure": ("count", {"dataset": {"exposure": "years"}, "split": BY_BRANCH}),
    "quantile": ("amount", {"quantile": 0.8}),
    "median": ("amount", {"metrics": ["mae"]}),
    "boosting": ("amount", {"model": BOOSTING | {"features": FEATURES, "extra_trees": True}}),
    "bag": ("class", {"model": BOOSTING | {"bagging": {"n_estimators": 2}}}),
    "linear": ("class", {"model": {"type": "linear", "features": FEATURES}}),
    "forest": ("class", {"model": FOREST, "calibrate": True}),
    "blend": ("amount", {"model": {"type": "blend", "members": [FOREST, "tree", "linear"]}}),
    "alone": ("amount", {"dataset": {"drop": ["grade", "region", "branch", "years", "day"]}}),
}


@pytest.mark.parametrize(("seed", "case"), list(enumerate(CASES)))
def test_no_prediction_moves_the_wrong_way(tmp_path, seed, case):
    kind, keys = CASES[case]
    run = train(tmp_path, seed, kind, **keys)
    for column, direction in keys.get("monotone", BOTH).items():
        moves = steps(run, column, seed) * (1 if direction == "increasing" else -1)
        assert moves.min() >= 0
        assert moves.max() > 0


def test_the_same_check_catches_a_model_without_it(tmp_path):
    run = train(tmp_path, 0, "class", monotone={})
    assert (steps(run, "debt", 0).min(axis=1) < 0).mean() > 0.5


def test_what_is_left_out_is_noted(tmp_path):
    derive = {"ratio": "debt / income", "double": "2 * years"}
    monotone = {"Debt": "increasing", "grade": "decreasing", "double": "increasing"}
    run = train(tmp_path, 0, "class", {"derive": derive}, monotone=monotone)
    notes = " ".join(run.record["warnings"])
    assert "'ratio' is left out: it is derived from 'debt'" in notes
    assert "cannot keep monotone are left out: 'gaussian_process'" in notes
    assert "The member linear is left out" in notes
    assert "its inputs also move 'years'" in notes


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"model": "sgd"}, "sgd cannot keep monotone"),
        ({"model": {"type": "blend", "members": ["tree", "scratch_forest"]}}, "scratch_forest can"),
        ({"model": "linear", "monotone": {"grade": "increasing"}}, "ordered category 'grade'"),
        ({"monotone": {"region": "increasing"}}, "'region' has no order"),
        ({"monotone": {"day": "increasing"}}, "'day' has no order"),
        ({"monotone": {"dept": "increasing"}}, "Did you mean 'debt'"),
        ({"monotone": {"debt": "up"}}, "increasing"),
        ({"dataset": {"drop": ["debt"]}}, "'debt' is not a feature"),
        ({"task": "classification"}, "two classes"),
    ],
)
def test_what_cannot_be_kept_is_refused(tmp_path, keys, message):
    with pytest.raises(UserError, match=message):
        train(tmp_path, 0, "count", **keys)


def test_gini_ranks_classes_too(tmp_path):
    metrics = train(tmp_path, 0, "class", metrics=["gini", "roc_auc"]).metrics
    assert metrics["baseline"]["gini"]["value"] == 0
    scores = {name: score["value"] for name, score in metrics["validation"].items()}
    assert scores["gini"] == pytest.approx(2 * scores["roc_auc"] - 1)
