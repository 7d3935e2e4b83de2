"""One peer on one table, for accuracy.py. Usage: accuracy_peers.py TOOL TABLE NEW_ROWS OUTPUT

It needs `pip install torch "autogluon.tabular[lightgbm,catboost,xgboost]"`, best in an environment
of its own. For RMSLE a peer learns the target's logs.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

SECONDS = 60
DATE_PARTS = ("year", "month", "day", "day_of_week", "day_of_year")


def read(path: Path, about: dict[str, Any]) -> pd.DataFrame:
    table = pd.read_csv(
        path,
        low_memory=False,
        keep_default_na=False,
        na_values=["", " ", "NA"],
        parse_dates=[about["time"]] if about["time"] else None,
        dtype={about["target"]: str if about["metric"] == "log_loss" else float},
    )
    return table.drop(columns=[about["id"]] if about["id"] else [])


def with_catboost(train: pd.DataFrame, y: pd.Series, new: pd.DataFrame, classify: bool) -> Any:
    """At its defaults, with each date in parts."""
    import catboost

    categories = list(train.select_dtypes(exclude=["number", "datetime"]))
    for table in (train, new):
        table[categories] = table[categories].astype(object).fillna("").astype(str)
        for name in table.select_dtypes("datetime"):
            dates = table.pop(name)
            table[f"{name}_days"] = (dates - pd.Timestamp(0)).dt.days
            for part in DATE_PARTS:
                table[f"{name}_{part}"] = getattr(dates.dt, part)
    kind = catboost.CatBoostClassifier if classify else catboost.CatBoostRegressor
    model = kind(cat_features=categories, verbose=False, allow_writing_files=False).fit(train, y)
    if classify:
        return pd.DataFrame(model.predict_proba(new), columns=model.classes_)
    return model.predict(new)


def with_autogluon(
    train: pd.DataFrame, y: pd.Series, new: pd.DataFrame, classify: bool, preset: str
) -> Any:
    from autogluon.tabular import TabularPredictor

    classes = "binary" if y.nunique() == 2 else "multiclass"
    predictor = TabularPredictor(
        label=y.name,
        problem_type=classes if classify else "regression",
        eval_metric="log_loss" if classify else "rmse",
        verbosity=0,
    )
    predictor.fit(train.join(y), presets=f"{preset}_quality", time_limit=SECONDS)
    return predictor.predict_proba(new) if classify else predictor.predict(new).to_numpy()


def main(tool: str, table: Path, new_rows: Path, output: Path) -> None:
    about = json.loads((table / "about.json").read_text())
    classify, in_logs = about["metric"] == "log_loss", about["metric"] == "rmsle"
    train, new = read(table / "train.csv", about), read(new_rows, about)
    y = train.pop(about["target"])
    y = np.log1p(y) if in_logs else y
    if tool == "catboost":
        predicted = with_catboost(train, y, new, classify)
    else:
        predicted = with_autogluon(train, y, new, classify, tool.removeprefix("autogluon_"))
    if classify:
        predicted = predicted.add_prefix("probability_")
    else:
        predicted = pd.DataFrame({y.name: np.expm1(predicted) if in_logs else predicted})
    predicted.to_csv(output, index=False)


if __name__ == "__main__":
    main(sys.argv[1], *map(Path, sys.argv[2:]))
