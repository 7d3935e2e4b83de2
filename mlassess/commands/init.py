"""A first config for a table: what `init` takes each column for, and the text it writes."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlassess.config.dataset import DatasetConfig
from mlassess.datasets import Dataset, label_key
from mlassess.datasets.dataset import Task
from mlassess.datasets.survey import Survey, looks_like_id, survey_table
from mlassess.errors import UserError, listing, quote, suggest
from mlassess.findings.data_findings import dates_the_rows
from mlassess.progress import SILENT, Progress

_FEWEST_DATES = 5
_YES = ("1", "true", "yes", "y", "t", "positive")
_GAP_CODES = (-9999, -999, -200, -99)
_YAML_WORDS = {"null", "true", "false", "yes", "no", "on", "off", "y", "n"}
_COMMENT_COLUMN = 30


@dataclass(frozen=True)
class ColumnUse:
    name: str
    role: str  # target, id, time, feature or dropped
    kind: str  # number, date, category or text
    missing: int
    distinct: int


@dataclass(frozen=True)
class Scaffold:
    text: str
    task: Task
    rows: int
    without_target: int
    columns: list[ColumnUse]
    warnings: list[str]


def scaffold(
    given: DatasetConfig, task: Task | None, destination: Path, progress: Progress = SILENT
) -> Scaffold:
    """`given` has the file's absolute path, the target, and whatever keys the user has set."""
    found = survey_table(given, task, progress)
    data = found.dataset
    if found.task == "classification" and len(data.classes) < 2:
        raise UserError(
            f"{Path(data.source).name}: every row of {quote(found.target)} is "
            f"{quote(data.classes[0])}, so there is nothing to learn. Check --target."
        )
    if found.task == "regression" and given.positive is not None:
        raise UserError("dataset.positive is for classification. Remove it, or change --task.")
    if given.log_target and (found.task == "classification" or data.target.min() < 0):
        raise UserError("dataset.log_target is for a target of amounts from 0 up. Remove it.")
    dates = [name for name in data.features if data.columns[name].dtype.kind == "M"]
    time_column = _time_column(data, dates)
    warnings = [*data.warnings, *_gap_code_warning(data)]
    if dates and not time_column:
        warnings.append(
            f"The split is random, since none of {listing(dates)} dates every row over a span of "
            "time. If the model is to predict later rows, set split.type: time and split.column."
        )
    settings = _dataset_settings(given, found, dates, destination)
    lines = [
        "# Run this with `mlassess train`. Any key can be overridden there, as in seed=1.",
        _line("task", found.task, "regression or classification", indent=0),
        "",
        "dataset:",
        *(_line(key, value, _COMMENTS.get(key, "")) for key, value in settings.items()),
        "",
        "split:",
        *_split_lines(data, time_column),
        "",
        "model:",
        *_model_lines(found.task),
        "",
        _line("metrics", _metrics(data, settings), "the first is the primary one", indent=0),
    ]
    uses = _uses(found, time_column)
    text = "\n".join(lines) + "\n"
    return Scaffold(text, found.task, len(data.target), data.without_target, uses, warnings)


_COMMENTS = {
    "path": "a relative path starts at this file",
    "positive": "the class that precision and recall are about",
    "log_target": "fit on log1p, so that errors count in proportion",
    "id": "names rows in predictions; never a feature",
    "drop": "not features",
    "dates": "expanded into year, month, weekday and so on",
    "categorical": "codes, even where they look like numbers",
    "na_values": "these also mean missing",
}


def _dataset_settings(
    given: DatasetConfig, found: Survey, dates: list[str], destination: Path
) -> dict[str, Any]:
    data, chosen = found.dataset, given.model_dump(include=given.model_fields_set)
    formats = {one["name"]: one["format"] for one in data.layout["features"] if "format" in one}
    separator = data.layout["separator"]
    guessed = {
        "separator": {",": None, "\t": "tab"}.get(separator, separator),
        "decimal": "," if data.layout["decimal"] == "," else None,
        "date_format": formats,
        "sheet": found.sheet,
        "target": found.target,
        "positive": _positive(given, data),
        "log_target": found.task == "regression" and _long_tailed(data.target),
        "id": found.id,
        "dates": list(dict.fromkeys([*given.dates, *dates])),
        "drop": found.drop,
    }
    settings: dict[str, Any] = {"path": _path_from(destination, data.source)}
    settings |= {key: value for key, value in guessed.items() if value}
    merged = {"path", "type", "target", "positive", "dates", "drop"}
    return settings | {key: value for key, value in chosen.items() if key not in merged}


def _path_from(destination: Path, source: str) -> str:
    """Relative where the two lie close, so that they can be moved together."""
    table, folder = Path(source), destination.absolute().parent
    if folder != folder.resolve() or not table.is_relative_to(folder.parent):
        return source
    relative = os.path.relpath(table, folder)
    return f"./{relative}" if relative.startswith("~") else relative


def _time_column(data: Dataset, dates: list[str]) -> str | None:
    """The dates that the file is sorted by, or else the first that could order a split."""
    usable = [
        name
        for name in dates
        if dates_the_rows(data.columns[name])
        and data.columns[name].notna().all()
        and data.columns[name].nunique() >= _FEWEST_DATES
    ]
    in_order = (name for name in usable if data.columns[name].is_monotonic_increasing)
    return next(in_order, usable[0] if usable else None)


def _positive(given: DatasetConfig, data: Dataset) -> str | None:
    by_key = {label_key(label): label for label in data.classes}
    if given.positive is not None:
        if label_key(given.positive) not in by_key:
            raise UserError(
                f"dataset.positive: there is no class {quote(given.positive)}. "
                + suggest(given.positive, data.classes)
            )
        return given.positive
    if len(data.classes) != 2:
        return None
    rarer = data.classes[-1 - int(np.bincount(data.target)[::-1].argmin())]
    return next((label for key, label in by_key.items() if key.lower() in _YES), rarer)


def _long_tailed(target: Any) -> bool:
    return bool(target.min() > 0 and pd.Series(target).skew() > 1)


def _metrics(data: Dataset, settings: dict[str, Any]) -> list[str]:
    if "positive" in settings:
        return ["roc_auc", "log_loss", "accuracy", "f1"]
    if data.classes:
        return ["accuracy", "f1", "log_loss"]
    if settings.get("log_target"):
        return ["rmsle", "rmse", "mae", "r2"]
    return ["rmse", "mae", "r2"]


def _split_lines(data: Dataset, time_column: str | None) -> list[str]:
    if time_column:
        return [
            _line("type", "time", "train on earlier rows, validate on later ones"),
            _line("column", time_column),
            _line("validation", 0.2, "a fraction, a row count or the first date"),
        ]
    lines = [_line("type", "random"), _line("validation", 0.2, "a fraction or a row count")]
    shared = next(filter(looks_like_id, data.features), None)
    if shared:
        lines.append("  # " + _line("group", shared, "keeps rows that share it on one side", 0))
    return lines


def _model_lines(task: Task) -> list[str]:
    classifying = task == "classification"
    return [
        _line("type", "scratch_forest", "or random_forest, extra_trees, gradient_boosting"),
        _line("n_estimators", 100),
        _line("min_samples_leaf", 5 if classifying else 3),
        _line("max_features", "sqrt" if classifying else 0.5),
        _line("oob_score", True, "also score each row by the trees that never saw it"),
    ]


def _gap_code_warning(data: Dataset) -> list[str]:
    """Old instruments and surveys write a gap as a large negative number."""
    amounts = [data.columns[name].to_numpy() for name in data.features]
    amounts = [values for values in (data.target, *amounts) if values.dtype == np.float64]
    for code in _GAP_CODES:
        for values in amounts:
            coded = values == code
            if 1 < coded.sum() < len(values) and not (values[~coded] < code / 4).any():
                return [
                    f"{code} lies far below the other numbers. If it means missing, run init "
                    f"again with 'dataset.na_values=[{code}]'."
                ]
    return []


def _uses(found: Survey, time_column: str | None) -> list[ColumnUse]:
    data = found.dataset
    kind = "category" if data.classes else "number"
    uses = [ColumnUse(found.target, "target", kind, data.without_target, len(set(data.target)))]
    if found.id:
        uses.append(ColumnUse(found.id, "id", "text", 0, len(data.target)))
    features = set(data.features)
    for name, column in data.columns.items():
        role = "time" if name == time_column else "feature" if name in features else "dropped"
        kind = {"f": "number", "M": "date"}.get(column.dtype.kind, "category")
        uses.append(ColumnUse(name, role, kind, int(column.isna().sum()), column.nunique()))
    return uses


def _line(key: str, value: object, comment: str = "", indent: int = 2) -> str:
    text = f"{' ' * indent}{key}: {_yaml(value)}"
    return f"{text:<{_COMMENT_COLUMN}}  # {comment}" if comment else text


def _yaml(value: object) -> str:
    """On one line, and read back unchanged by YAML 1.1 and 1.2 alike."""
    if isinstance(value, list):
        return f"[{', '.join(map(_yaml, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_yaml(key)}: {_yaml(item)}" for key, item in value.items()) + "}"
    if not isinstance(value, str):
        return "null" if value is None else str(value).lower()
    if re.fullmatch(r"(\.*/|[A-Za-z_])[\w./-]*", value, re.A) and value.lower() not in _YAML_WORDS:
        return value
    escaped = (c if c.isprintable() and c not in '"\\' else _escape(c) for c in value)
    return f'"{"".join(escaped)}"'


def _escape(character: str) -> str:
    short = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\t": "\\t"}
    return short.get(character, f"\\U{ord(character):08x}")
