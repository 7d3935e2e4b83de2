"""Made-up tables of each structure, as the reader gives them. The target is `y`."""

import numpy as np
import pandas as pd

from mlassess.config.dataset import DatasetConfig
from mlassess.config.split import SplitConfig
from mlassess.datasets.loading import load_dataset
from mlassess.splits.plan import plan_split

START = pd.Timestamp("2021-01-01")


def read(folder, table, target="y", split=None, **keys):
    table.to_csv(folder / "t.csv", index=False)
    split = split or SplitConfig()
    return load_dataset(
        DatasetConfig(path=str(folder / "t.csv"), target=target, **keys),
        task="regression" if table[target].dtype.kind == "f" else "classification",
        time_column=split.time_column,
        group_column=split.group,
    )


def planned(folder, table, dataset=None, **split):
    config = SplitConfig(**{"type": "auto", **split})
    return plan_split(config, read(folder, table, split=config, **dataset or {}))


def plain(rows=1000, seed=0):
    """Independent rows."""
    random = np.random.RandomState(seed)
    table = pd.DataFrame(
        {
            "size": random.normal(size=rows).round(4),
            "age": random.randint(18, 80, rows),
            "kind": random.choice(list("abc"), rows),
            "spent": random.gamma(2, 50, rows).round(2),
        }
    )
    return table.assign(y=table["size"] + table["age"] / 20 + random.normal(size=rows)).round(4)


def visits(people=300, name="customer_id", fixed=True, seed=0):
    """About five shuffled rows for each person, whose target is `fixed`, or else only alike."""
    random = np.random.RandomState(seed)
    who = random.randint(0, people, 5 * people)
    table = pd.DataFrame(
        {
            name: 1000 + who,
            "age": random.randint(20, 90, people)[who],
            "income": random.randint(10, 200, people)[who],
            "spent": random.normal(size=len(who)).round(3),
        }
    )
    if fixed:
        return table.assign(y=random.choice(["yes", "no"], people)[who])
    return table.assign(y=(2 * random.normal(size=people)[who] + random.normal(size=len(who))))


def days(rows, span=400, seed=0):
    return START + pd.to_timedelta(np.random.RandomState(seed + 99).randint(0, span, rows), "D")


def shared(plan, values):
    """How many of the scored rows have a value that their model's training rows have."""
    values, split = np.asarray(values), plan.split
    pairs = [(fold.validation, fold.train) for fold in split.folds] + [(split.test, plan.refit)]
    return sum(np.isin(values[scored], values[train]).sum() for scored, train in pairs)
