"""How often `monitor` alarms on ordinary batches, and how often on harmful shifts.

Run with `python -m benchmarks.monitoring [shifts] [time] [groups]`, with MLASSESS_DATA set. An
alarm on an ordinary batch is any finding; on a shifted one it must be a failed gate.
"""

import os
import sys
import tempfile
import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import mlassess
from mlassess.commands.monitor import Monitor
from mlassess.config.dataset import Reading

SIZES = (100, 300, 1000, 3000)
MODELS = (
    {"type": "linear"},
    {"type": "gradient_boosting"},
    {"type": "random_forest", "n_estimators": 30, "min_samples_leaf": 5},
)
ORDINARY, SHIFTED = 25, 2  # batches for each model and size
HARMFUL = 0.03  # of AUC
RUNS = tempfile.TemporaryDirectory()


def real(name):
    return pd.read_csv(Path(os.environ["MLASSESS_DATA"], "tables", name))


def trained(table, target, model, split, task="classification", drop=()):
    config = {
        "task": task,
        "dataset": {"target": target, "drop": list(drop)},
        "split": split,
        "model": model,
        "metrics": ["roc_auc" if task == "classification" else "rmse"],
        "repeats": 1,
        "refit": True,
    }
    run = mlassess.train(config, data=table, runs_dir=RUNS.name, jobs=1)
    monitor = Monitor(run, jobs=1)
    return run, lambda rows: monitor.check(rows.drop(columns=target), Reading())


def shop(rows, random, per_store=1):
    """Made-up orders. Stores of several rows have their own prices, customers and region."""
    store = np.arange(rows) // per_store
    level, youth = random.normal(size=(2, store[-1] + 1))[:, store]
    price = 0.6 * level + 0.8 * random.normal(size=rows)
    age = 0.4 * youth + 0.9 * random.normal(size=rows)
    plan = random.choice(3, rows, p=[0.55, 0.3, 0.15])
    # Buyers like a middling price, so that a rise changes the ranking.
    odds = 1 - 0.9 * price**2 + 0.8 * age + np.array([-0.8, 0.4, 1.6])[plan]
    table = {
        "store": np.char.add(f"s{random.integers(1e9)}-", store.astype(str)),
        "price": (40 * np.exp(0.3 * price)).round(2),
        "age": (45 + 10 * age).round(),
        "plan": np.array(["basic", "plus", "gold"])[plan],
        "region": random.choice(list("abcdefgh"), store[-1] + 1)[store],
        **{f"other{i}": random.exponential(size=rows).round(3) for i in range(5)},
        "bought": (random.logistic(size=rows) < odds).astype(int),
    }
    return pd.DataFrame(table).drop(columns=["store"] * (per_store == 1))


def churn():
    table = real("Telco-Customer-Churn.csv").drop(columns="customerID")
    totals = pd.to_numeric(table["TotalCharges"], errors="coerce")
    return table.assign(TotalCharges=totals, Churn=(table["Churn"] == "Yes").astype(int))


def shifted(pool, prices, number, category, score, random):
    """Each kind of shift, and the pool after it. Some reach only a share of the rows."""
    yield "prices up 30%", pool.assign(**{name: pool[name] * 1.3 for name in prices})
    levels = pool[category].value_counts().index
    for share in (0.15, 0.3, 1):
        hit = random.random(len(pool)) < share
        for name in (prices[0], number):
            values = pool[name].astype(float)
            noise = random.uniform(values.min(), values.max(), len(pool))
            yield "a unit change", pool.assign(**{name: values.mask(hit, values * 100)})
            yield "a column missing", pool.assign(**{name: values.mask(hit)})
            yield "a column of noise", pool.assign(**{name: values.mask(hit, noise)})
        for renamed in (np.roll(levels, 1), levels + " (new)"):
            remapped = pool[category].map(dict(zip(levels, renamed, strict=True)))
            yield (
                "a category remapped",
                pool.assign(**{category: pool[category].mask(hit, remapped)}),
            )
    yield "a narrower population", pool[pool[category] == levels[0]]
    yield "a narrower population", pool[pool[number] < pool[number].median()]
    yield (
        "a narrower population",
        pool[pd.Series(score, pool.index).rank(pct=True).between(0.1, 0.9)],
    )


def study_shifts():
    alarms, errors = defaultdict(list), defaultdict(list)
    for seed, model in enumerate(MODELS):
        random = np.random.default_rng(seed)
        for name, table, target, columns in (
            ("shop", shop(23_500, random), "bought", (["price"], "age", "plan")),
            ("churn", churn(), "Churn", (["MonthlyCharges", "TotalCharges"], "tenure", "Contract")),
        ):
            table = table.sample(frac=1, random_state=random)
            run, check = trained(table[:3500], target, model, {"type": "random"})
            pool = table[3500:]
            score = run.predict(pool)["probability_1"].to_numpy()
            for size in np.repeat(SIZES, ORDINARY):
                lines = random.choice(len(pool), size, replace=False)
                result = check(pool.iloc[lines])
                alarms["ordinary", name, size].append(bool(result["findings"]))
                actual = roc_auc_score(pool[target].iloc[lines], score[lines])
                expected = result["expected"]["roc_auc"]
                errors[size].append(expected["low"] <= actual <= expected["high"])
            for kind, rows in shifted(pool, *columns, score, random):
                after = roc_auc_score(rows[target], run.predict(rows)["probability_1"])
                if roc_auc_score(pool[target], score) - after < HARMFUL:
                    continue
                for size in np.repeat([size for size in SIZES if size <= len(rows)], SHIFTED):
                    result = check(rows.sample(size, random_state=random))
                    for label in (kind, "every harmful shift"):
                        alarms[label, name, size].append(not result["passed"])
    show(alarms)
    print("The expected AUC's interval holds the batch's own:")
    print({int(size): f"{np.mean(held):.0%}" for size, held in errors.items()})


def study_time():
    """Trained on a year of bike rentals, and checked on stretches of the next."""
    bikes = real("bike_hour.csv").drop(columns=["instant", "casual", "registered"])
    days = pd.to_datetime(bikes["dteday"])
    later, alarms = bikes[days >= "2012"], defaultdict(list)
    for model in MODELS[:2]:
        split = {"type": "time", "column": "dteday"}
        _, check = trained(bikes[days < "2012"], "cnt", model, split, "regression")
        for length, step in (("D", 7), ("W", 1), ("M", 1)):
            for _, rows in list(later.groupby(days.dt.to_period(length)))[::step]:
                alarms["ordinary", "bikes", length].append(bool(check(rows)["findings"]))
                broken = rows.assign(temp=rows["temp"] * 41)
                alarms["a unit change", "bikes", length].append(not check(broken)["passed"])
    show(alarms)


def study_groups():
    alarms = defaultdict(list)
    for seed, model in enumerate(MODELS):
        random = np.random.default_rng(seed)
        split = {"type": "random", "group": "store"}
        _, check = trained(shop(4000, random, 100), "bought", model, split)
        for stores in np.repeat((1, 3, 10, 30), ORDINARY):
            rows = shop(100 * stores, random, 100)
            alarms["ordinary", "stores", stores].append(bool(check(rows)["findings"]))
            dearer = rows.assign(price=rows["price"] * 1.3)
            alarms["prices up 30%", "stores", stores].append(not check(dearer)["passed"])
    show(alarms)


def show(alarms):
    cells = {key: f"{np.mean(raised):.0%} of {len(raised)}" for key, raised in alarms.items()}
    print(pd.Series(cells).unstack(fill_value="").to_string(), flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    STUDIES = {"shifts": study_shifts, "time": study_time, "groups": study_groups}
    for chosen in sys.argv[1:] or STUDIES:
        STUDIES[chosen]()
