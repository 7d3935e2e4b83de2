"""The peer of whole_run.py: the tuned Blue Book forest as one would write it without mlassess.

Run with `python plain_script.py CSV JOBS [MAX_SAMPLES]`. Prints JSON.
"""

import json
import sys
import time

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor

path, jobs, *max_samples = sys.argv[1:]
start = time.perf_counter()
sales = pd.read_csv(path, low_memory=False, index_col="SalesID")
y = np.log1p(sales.pop("SalePrice"))
dates = pd.to_datetime(sales.pop("saledate"), format="%m/%d/%Y %H:%M")
train = dates < "2012-01-01"
for name in list(sales):
    column = sales[name]
    if not pd.api.types.is_numeric_dtype(column):
        sales[name] = column.astype("category").cat.codes + 1
    elif column.isna().any():
        sales[f"{name}_na"] = column.isna()
        sales[name] = column.fillna(column[train].median())
edges = [f"is_{period}_{e}" for period in ("month", "quarter", "year") for e in ("start", "end")]
for part in ["year", "month", "day", "day_of_week", "day_of_year", *edges]:
    sales[part] = getattr(dates.dt, part)
sales["week"] = dates.dt.isocalendar().week.astype(int)
sales["elapsed"] = (dates - pd.Timestamp(0)).dt.days
parts = {"train": (sales[train], y[train]), "validation": (sales[~train], y[~train])}
result = {"preparing": time.perf_counter() - start}

forest = RandomForestRegressor(
    40,
    min_samples_leaf=3,
    max_features=0.5,
    max_samples=int(*max_samples) if max_samples else None,
    n_jobs=int(jobs),
    random_state=0,
).fit(*parts["train"])
for part, (X, truth) in parts.items():
    result[part] = float(np.sqrt(np.mean((forest.predict(X) - truth) ** 2)))
print(json.dumps(result))
