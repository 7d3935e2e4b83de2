"""`init`: a first config for a table, and what it takes each column for."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlassess.commands.init_forecast import propose_forecast
from mlassess.commands.init_joins import with_joins
from mlassess.commands.init_text import config_text
from mlassess.config.dataset import DatasetConfig
from mlassess.config.document import COMMAND_LINE, Document, parse_overrides
from mlassess.config.loading import resolve
from mlassess.config.schema import FORECAST_METRICS, ForecastConfig
from mlassess.config.split import GROUP_KEYS, SplitConfig
from mlassess.config.validation import validate
from mlassess.datasets.dataset import Dataset
from mlassess.datasets.survey import Survey, survey_table
from mlassess.datasets.target import amount_metrics
from mlassess.errors import UserError, listing, quote, suggest
from mlassess.experiment.personal_ids import personal_id_warning
from mlassess.locations import S3, STDIN, locate
from mlassess.metrics import METRICS, Task
from mlassess.progress import SILENT, Progress
from mlassess.reading.labels import label_key
from mlassess.splits.plan import SplitPlan
from mlassess.splits.proposing import propose_split
from mlassess.store.files import write_whole
from mlassess.store.outputs import OutputGuard

_PACKAGE = Path(__file__).parents[1]
# A wheel carries configs/ and data/ inside the package; a checkout has them beside it.
_ROOT = _PACKAGE / "examples" if (_PACKAGE / "examples").is_dir() else _PACKAGE.parent
_TABLE = "made-up-auctions.csv"
_YES = ("1", "true", "yes", "y", "t", "positive")
_SPLIT_KEYS = ("type", "column", "file_order", *GROUP_KEYS, "gap", "validation", "test", "folds")


@dataclass(frozen=True)
class ColumnUse:
    name: str
    role: str  # target, id, weight, exposure, time, group, feature or dropped
    kind: str  # number, date, category or text
    missing: int
    distinct: int


@dataclass(frozen=True)
class Draft:
    """What `init` wrote, and what it found in the table."""

    config: str
    task: Task
    rows: int
    without_target: int
    split: str
    reason: str | None
    columns: list[ColumnUse]
    warnings: list[str]


def init(
    table: Path,
    target: str,
    overrides: Iterable[str] = (),
    *,
    task: Task | None = None,
    destination: Path | None = None,
    joins: Sequence[Path] = (),
    force: bool = False,
    progress: Progress = SILENT,
) -> Draft:
    """Write a config for `table`. The `key=value` overrides go into it, and steer the rest."""
    destination = destination or Path(f"{_stem(table)}.yaml")
    OutputGuard(force, [table, *joins]).check(destination, "config")
    changes = list(parse_overrides(overrides))
    stated = Document(COMMAND_LINE).with_overrides(changes)
    reading, split = _stated_sections(stated)
    reading = reading.model_copy(update={"path": locate(table), "target": target})
    if joins or reading.join:
        reading = with_joins(reading, split, joins, task)

    forecast = None
    if "forecast" in stated.values:
        forecast, task = validate(ForecastConfig, stated, ("forecast",)), task or "regression"
        reading = reading.model_copy(update={"id": reading.id})  # or a counter is taken for one

    task = task or ("regression" if "quantile" in stated.values else None)
    found = survey_table(reading, task, progress, split)
    _check_target(reading, found)
    if forecast:
        section, plan, roles = propose_forecast(forecast, split, found.dataset, reading)
        metrics = FORECAST_METRICS
    else:
        section, plan, roles = {}, propose_split(split, found.dataset), {}
        metrics = stated.values.get("metrics", [])
    dataset = _dataset_settings(reading, found, destination, metrics)
    settings = {
        "task": found.task,
        "dataset": dataset,
        "split": _split_settings(plan.config),
        **({"forecast": section} if forecast else {}),
        "model": "auto",
        "metrics": metrics if forecast else _metrics(found.dataset, dataset),
        "refit": True,
    }
    if "quantile" in stated.values:
        settings["metrics"] = ["pinball"]
    others = [change for change in changes if change[0].split(".")[0] not in ("dataset", "split")]
    document = Document(str(destination), values=settings).with_overrides(others)
    resolve(document)  # refuses what `train` would

    destination.parent.mkdir(parents=True, exist_ok=True)
    write_whole(destination, config_text(document.values, plan.reason).encode())
    return Draft(
        config=str(destination),
        task=found.task,
        rows=len(found.dataset.target),
        without_target=found.dataset.without_target,
        split=plan.description,
        reason=plan.reason,
        columns=_uses(found, plan, roles),
        warnings=_warnings(found, plan),
    )


def example_names() -> list[str]:
    return sorted(path.stem for path in (_ROOT / "configs").glob("*.yaml"))


def init_example(name: str, destination: Path | None = None, force: bool = False) -> Path:
    """Write one of the shipped configs and, if it reads the made-up table, that table beside it."""
    if name not in example_names():
        raise UserError(f"--example: there is no {quote(name)}. Try {', '.join(example_names())}.")
    destination = destination or Path(f"{name}.yaml")
    OutputGuard(force, []).check(destination, "config")
    destination.parent.mkdir(parents=True, exist_ok=True)
    text = (_ROOT / "configs" / f"{name}.yaml").read_text(encoding="utf-8")
    table = destination.with_name(_TABLE)
    if _TABLE in text and not table.exists():
        table.write_bytes((_ROOT / "data" / _TABLE).read_bytes())
    destination.write_text(text.replace(f"../data/{_TABLE}", _TABLE), encoding="utf-8")
    return destination


def _stem(table: Path) -> str:
    """Of the last part of its path that is no wildcard or partition."""
    name = next(part for part in Path(locate(table)).parts[::-1] if not re.search(r"[*?[=]", part))
    return Path(name.removesuffix(".gz").removesuffix(".zip")).stem or "table"


def _stated_sections(stated: Document) -> tuple[DatasetConfig, SplitConfig]:
    """The overrides that bear on reading the table and on splitting it."""
    if "task" in stated.values:
        raise UserError("task: init takes this from --task. Remove it.")
    for name in ("dataset", "split"):
        section = stated.values.setdefault(name, {})
        stated.values[name] = {"type": section} if isinstance(section, str) else section
    reading = validate(DatasetConfig, stated, ("dataset",))
    for key in reading.model_fields_set & {"type", "path", "target"}:
        raise UserError(f"dataset.{key}: init takes this from FILE and --target. Remove it.")
    split = validate(SplitConfig, stated, ("split",))
    for place, problem in split.with_defaults(reading.dates).problems():
        raise stated.error(place, problem)
    if split.column is None:
        split = split.model_copy(update={"column": split.with_defaults(reading.dates).column})
    return reading, split


def _check_target(given: DatasetConfig, found: Survey) -> None:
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


def _dataset_settings(
    given: DatasetConfig, found: Survey, destination: Path, metrics: object
) -> dict[str, Any]:
    """What was worked out from the file is written down, so that a later file is read alike."""
    data, chosen = found.dataset, given.model_dump(include=given.model_fields_set)
    formats = {one.name: one.format for one in data.layout.features if one.kind == "date"}
    separator = data.layout.separator
    guessed = {
        "separator": "tab" if separator == "\t" else separator if separator != "," else None,
        "decimal": "," if data.layout.decimal == "," else None,
        "date_format": {name: form for name, form in formats.items() if form},
        "sheet": found.sheet,
        "target": found.target,
        "positive": _positive(given, data),
        "log_target": not (data.classes or given.exposure) and _wants_logs(data.target, metrics),
        "id": found.id,
        "dates": list(dict.fromkeys([*given.dates, *_dates(data)])),
        "text": list(dict.fromkeys([*given.text, *data.text])),
        "drop": found.drop,
        "na_values": found.na_values,
    }
    settings: dict[str, Any] = {"path": _path_from(destination, data.source)}
    settings |= {key: value for key, value in guessed.items() if value}
    merged = {"path", "type", "target", "positive", "dates", "text", "drop", "na_values"}
    if given.join:  # with the windows that were chosen, so that they last as the tables grow
        joins = [join.config.model_dump(exclude_defaults=True) for join in data.layout.joins]
        for join in joins:
            join["path"] = _path_from(destination, join["path"])
            if join.get("as_of") == given.as_of:
                join.pop("as_of", None)
        chosen["join"] = joins
    return settings | {key: value for key, value in chosen.items() if key not in merged}


def _dates(data: Dataset) -> list[str]:
    return [name for name in data.features if data.columns[name].dtype.kind == "M"]


def _path_from(destination: Path, source: str) -> str:
    """Relative where the two lie close, so that they can be moved together."""
    if source == STDIN or source.startswith(S3):
        return source
    table, folder = Path(source), destination.absolute().parent
    if folder != folder.resolve() or not table.is_relative_to(folder.parent):
        return source
    relative = os.path.relpath(table, folder)
    return f"./{relative}" if relative.startswith("~") else relative


def _positive(given: DatasetConfig, data: Dataset) -> str | None:
    """Of two classes, the one that reads as yes, or else the rarer."""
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


def _wants_logs(target: Any, metrics: object) -> bool:
    """A stated primary metric decides. Otherwise logs suit positive amounts with a long tail."""
    primary = str(metrics[0]) if isinstance(metrics, list) and metrics else None
    if primary in METRICS:
        return bool(METRICS[primary].takes_logs and target.min() >= 0)
    # log1p is no logarithm for amounts far below 1.
    return bool(target.min() > 0 and np.median(target) >= 1 and pd.Series(target).skew() > 1)


def _metrics(data: Dataset, dataset: dict[str, Any]) -> list[str]:
    if "positive" in dataset:
        return ["roc_auc", "log_loss", "accuracy", "f1"]
    if data.classes:
        return ["accuracy", "f1", "log_loss"]
    if dataset.get("log_target"):
        return ["rmsle", "rmse", "mae", "r2"]
    return amount_metrics(data.target, bool(data.layout.exposure)) or ["rmse", "mae", "r2"]


def _split_settings(split: SplitConfig) -> dict[str, Any]:
    settings = {key: getattr(split, key) for key in _SPLIT_KEYS if getattr(split, key) is not None}
    return settings | {"stable": split.stable} | ({"seed": split.seed} if split.seed else {})


def _warnings(found: Survey, plan: SplitPlan) -> list[str]:
    warnings = [*found.dataset.warnings, *plan.warnings]
    warnings += personal_id_warning(found.id, found.dataset.ids)
    for code in dict.fromkeys(code for own in found.missing_codes.values() for code in own):
        columns = listing(name for name, own in found.missing_codes.items() if code in own)
        warnings.append(
            f"{code} lies far from the other values of {columns}, and is taken as missing. If it "
            "is an amount, run init again with that column in dataset.numeric."
        )
    dates = _dates(found.dataset)
    if dates and plan.reason and plan.times is None and plan.groups is None:
        warnings.append(
            f"The split is random, since none of {listing(dates)} seems to say when each row "
            "arose. If the model is to predict later rows, set split.type: time and split.column."
        )
    return warnings


def _uses(found: Survey, plan: SplitPlan, in_forecast: dict[str, str]) -> list[ColumnUse]:
    data = found.dataset
    kind = "category" if data.classes else "number"
    distinct = len(np.unique(data.target))
    uses = [ColumnUse(found.target, "target", kind, data.without_target, distinct)]
    if found.id:
        uses.append(ColumnUse(found.id, "id", "text", 0, len(data.target)))
    roles = dict.fromkeys(plan.features, "feature") | in_forecast
    roles |= dict.fromkeys(plan.config.time_columns, "time")
    roles |= {data.layout.exposure: "exposure"} if data.layout.exposure else {}
    roles |= {found.weight: "weight"} if found.weight else {}
    roles |= {plan.config.group: "group"} if plan.config.group else {}
    for name, column in data.columns.items():
        kind = {"f": "number", "M": "date"}.get(column.dtype.kind, "category")
        kind = "text" if name in data.text else kind
        missing = int(column.isna().sum())
        uses.append(ColumnUse(name, roles.get(name, "dropped"), kind, missing, column.nunique()))
    return uses
