"""Which rows `evaluate` scores, on tables whose rows often equal each other."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import mean_squared_error, roc_auc_score

import mlassess
from mlassess.experiment.recognising import _p_value_of_overlap


def narrow(random, rows):
    return pd.DataFrame({"a": random.integers(0, 4, rows), "b": random.integers(0, 2, rows)})


def correlated(random, rows):
    """Many columns, all of which follow from one of 150 products."""
    product = random.integers(0, 150, rows)
    columns = {f"c{prime}": product * 7 % prime for prime in (11, 13, 17, 19, 23)}
    return pd.DataFrame({"a": product % 4, **columns})


def discrete(random, rows):
    return pd.DataFrame(random.integers(0, 4, (rows, 6)), columns=list("abcdef"))


def continuous(random, rows):
    return pd.DataFrame(random.normal(1.5, 1, (rows, 4)).round(3), columns=list("abcd"))


def labelled(random, features, task="classification"):
    signal = 1.5 * (features["a"] - 1.5)
    if task == "regression":
        return features.assign(y=(signal + random.normal(0, 0.7, len(features))).round(1))
    return features.assign(y=(random.random(len(features)) < expit(signal)).astype(int))


@pytest.fixture
def train(tmp_path):
    def train(table, depth=5, **split):
        config = {
            "task": "regression" if table["y"].dtype.kind == "f" else "classification",
            "dataset": {"target": "y", **({"id": "id"} if "id" in table else {})},
            "model": {"type": "tree", "max_depth": depth},
            "split": {"type": "random", **split},
            "metrics": ["mse" if table["y"].dtype.kind == "f" else "roc_auc"],
            "refit": True,
            "repeats": 1,
        }
        return mlassess.train(config, data=table, runs_dir=tmp_path, jobs=1)

    return train


def assert_scores_just(run, table, fresh):
    evaluated = run.evaluate(table, jobs=1)
    [(metric, score)] = evaluated.metrics["validation"].items()
    predicted = run.predict(fresh, jobs=1)
    if metric == "mse":
        expected = mean_squared_error(fresh["y"], predicted["y"])
    else:
        expected = roc_auc_score(fresh["y"], predicted["probability_1"])
    assert evaluated["rows"]["validation"] == len(fresh)
    assert score["value"] == pytest.approx(expected)
    return evaluated


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("kind", [narrow, correlated, discrete])
@pytest.mark.parametrize("seed", range(2))
def test_fresh_rows_all_count_and_old_rows_never_do(train, kind, task, seed):
    random = np.random.default_rng(seed)
    old, fresh = (labelled(random, kind(random, n), task) for n in random.integers(300, 1200, 2))
    grown = pd.concat([old, fresh], ignore_index=True)
    if seed % 2:
        grown["id"] = grown.index
        old, fresh = grown[: len(old)], grown[len(old) :]
    run = train(old)
    assert_scores_just(run, fresh, fresh)
    assert_scores_just(run, grown, fresh)
    assert_scores_just(run, grown[len(old) // 2 :], fresh)
    if kind is not narrow or "id" in grown:  # 16 kinds of row, shuffled, look like any sample
        assert_scores_just(run, grown.sample(frac=1, random_state=seed), fresh)


@pytest.mark.parametrize("cells", [3, 100, 3000, 100_000])
def test_two_samples_of_one_population_overlap_no_more_than_the_p_value_says(cells):
    random = np.random.default_rng(cells)
    samples = ((cells * random.random(n) ** 2).astype(np.uint64) for n in [800, 300] * 40)
    p_values = np.array([_p_value_of_overlap(*two) for two in zip(samples, samples, strict=True)])
    assert (p_values < 0.05).mean() <= 0.05


def test_a_few_old_rows_are_found_where_rows_never_repeat(train):
    random = np.random.default_rng(0)
    old, fresh = (labelled(random, continuous(random, 400)) for _ in range(2))
    run = train(old)
    for count in (1, 150):
        assert_scores_just(run, pd.concat([fresh, old[:count]]), fresh)


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize(("kind", "ids"), [(continuous, 0), (correlated, 0), (narrow, 1)])
def test_the_same_customers_with_new_outcomes_are_new_rows(train, kind, ids, task):
    random = np.random.default_rng(0)
    customers = kind(random, 900)
    if ids:
        customers["id"] = customers.index
    old, later = (labelled(random, customers, task) for _ in range(2))
    run = train(old)
    assert_scores_just(run, later.sample(frac=1, random_state=0), later)
    assert_scores_just(run, pd.concat([later, old]), later)


@pytest.mark.parametrize("ids", [False, True])
def test_corrected_labels_and_rounded_targets_are_no_new_outcomes(train, ids):
    random = np.random.default_rng(0)
    grown = labelled(random, continuous(random, 800))
    if ids:
        grown["id"] = grown.index
    corrected = grown.assign(y=grown["y"].mask(grown.index < 12, 1 - grown["y"]))
    evaluated = assert_scores_just(train(grown[:500]), corrected, grown[500:])
    assert "12 training rows have another target" in " ".join(evaluated["warnings"])
    grown["y"] = grown["a"] + random.normal(size=800)
    rounded = grown.round({"y": 2})
    assert_scores_just(train(grown[:500]), rounded, rounded[500:])


def test_the_id_decides(train):
    random = np.random.default_rng(0)
    grown = labelled(random, continuous(random, 800)).assign(id=[f"{n:04}" for n in range(800)])
    run, fresh = train(grown[:500]), grown[500:]
    assert_scores_just(run, grown.assign(id=range(800)), fresh)  # as a spreadsheet saves them
    edited = grown.round(1)
    assert_scores_just(run, edited, edited[500:])
    copies = grown[:200].assign(id=range(1000, 1200))
    assert "their ids are new" in " ".join(assert_scores_just(run, copies, copies)["warnings"])


def test_rows_that_equal_sealed_ones_by_chance_are_no_look(train, tmp_path):
    random = np.random.default_rng(0)
    old, fresh = (labelled(random, correlated(random, 500)) for _ in range(2))
    run = train(old, test=0.2)
    for table, looks in (fresh, 0), (old, 1):
        run.evaluate(table, jobs=1)
        assert mlassess.load_run(run.id, runs_dir=tmp_path)["test_looks"] == looks


def test_a_stump_does_not_beat_a_better_tree_on_rows_that_repeat(train, tmp_path):
    random = np.random.default_rng(0)
    old, fresh = (labelled(random, correlated(random, 1000)) for _ in range(2))
    result = mlassess.compare(train(old, 2), train(old, 1), on=fresh, runs_dir=tmp_path, jobs=1)
    assert result["rows"] == 1000 and result["difference"]["high"] < 0
